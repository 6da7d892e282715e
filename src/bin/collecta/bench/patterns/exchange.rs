//! A sparse exchange: each rank has a message of a new length for its neighbours on a ring.
#![allow(unsafe_code)]

use std::ffi::c_int;

use collecta::exchange::{Exchanger, Sources};
use collecta::{Comm, Error, Rank};
use mpi::ffi::{self, MPI_Status};

use super::data::{compare, message};
use super::race::Pattern;
use super::requests::{Requests, Waiting, blank_status, count_of, element, world};

/// Whether a rank knows who sends to it. It never knows how much.
#[derive(Clone, Copy, PartialEq)]
pub enum Senders {
    Unknown,
    Known,
}

pub struct Exchange {
    exchanger: Exchanger,
    senders: Senders,
    rank: Rank,
    /// Ascending.
    peers: Vec<Rank>,
    /// One for each peer. The hand-written version keeps its buffers, and so allocates nothing.
    outgoing: Vec<Vec<u64>>,
    inbox: Received,
    requests: Requests,
}

#[derive(Default)]
struct Received {
    /// Those past `arrived` are spare buffers.
    messages: Vec<(Rank, Vec<u64>)>,
    arrived: usize,
}

impl Received {
    /// Receives a message from `source` if one has come.
    fn try_take(&mut self, source: Rank, tag: c_int) -> bool {
        let (mut found, mut status) = (0, blank_status());
        // SAFETY: MPI writes only the flag and the status.
        unsafe { ffi::MPI_Iprobe(source, tag, world(), &mut found, &mut status) };
        if found != 0 {
            self.receive(&status);
        }
        found != 0
    }

    fn take(&mut self, source: Rank, tag: c_int, waiting: Waiting) {
        if waiting == Waiting::InMpi {
            let mut status = blank_status();
            // SAFETY: MPI writes only the status.
            unsafe { ffi::MPI_Probe(source, tag, world(), &mut status) };
            return self.receive(&status);
        }
        while !self.try_take(source, tag) {
            waiting.pause();
        }
    }

    fn receive(&mut self, probed: &MPI_Status) {
        if self.arrived == self.messages.len() {
            self.messages.push(Default::default());
        }
        let (source, values) = &mut self.messages[self.arrived];
        let (count, tag) = (count_of(probed), probed.MPI_TAG);
        *source = probed.MPI_SOURCE;
        values.clear();
        values.reserve(count);
        // SAFETY: no other thread receives on the world, so this is the message that was probed. Its
        // `count` elements fit the reserve, and fill the new length.
        unsafe {
            let (start, ignore) = (values.as_mut_ptr().cast(), ffi::RSMPI_STATUS_IGNORE);
            ffi::MPI_Recv(start, count as c_int, element(), *source, tag, world(), ignore);
            values.set_len(count);
        }
        self.arrived += 1;
    }
}

impl Exchange {
    pub fn new(comm: &Comm, senders: Senders) -> Self {
        let (rank, ranks) = (comm.rank(), comm.size());
        let mut peers = vec![(rank + ranks - 1) % ranks, (rank + 1) % ranks];
        peers.sort_unstable();
        peers.dedup();
        let exchanger = match senders {
            Senders::Unknown => comm.exchanger(),
            Senders::Known => comm.exchanger().sources(Sources::Given(peers.clone())),
        };
        let outgoing = vec![Vec::new(); peers.len()];
        let (inbox, requests) = Default::default();
        Self { exchanger, senders, rank, peers, outgoing, inbox, requests }
    }

    /// NBX: listens until a barrier ends, which a rank enters once its own messages have been taken.
    fn listen(&mut self, tag: c_int, waiting: Waiting) {
        // SAFETY: a constant of the library.
        let anyone = unsafe { ffi::RSMPI_ANY_SOURCE };
        let mut in_barrier = false;
        loop {
            let has_news = self.inbox.try_take(anyone, tag);
            match (self.requests.test_all(), in_barrier) {
                (true, true) => return,
                (true, false) => {
                    // SAFETY: a barrier has no buffers.
                    unsafe { ffi::MPI_Ibarrier(world(), self.requests.slot()) };
                    in_barrier = true;
                }
                (false, _) if has_news => {}
                (false, _) => waiting.pause(),
            }
        }
    }
}

impl Pattern for Exchange {
    fn form_name(&self, _: usize) -> &'static str {
        match self.senders {
            Senders::Unknown => "MPI_Issend, MPI_Iprobe and MPI_Ibarrier",
            Senders::Known => "MPI_Isend, a probe and MPI_Recv",
        }
    }

    fn ours(&mut self, call: usize) -> Result<(), Error> {
        let outgoing = self.peers.iter().map(|&to| (to, message(call, self.rank, to).collect()));
        let messages = self.exchanger.exchange(outgoing.collect()).wait()?.messages;
        self.inbox = Received { arrived: messages.len(), messages };
        Ok(())
    }

    fn by_hand(&mut self, call: usize, _: usize, waiting: Waiting) {
        // A neighbour can be one call ahead, and its next message must not count as this call's.
        let tag = (call % 2) as c_int;
        for (&to, values) in self.peers.iter().zip(&mut self.outgoing) {
            values.clear();
            values.extend(message(call, self.rank, to));
            // SAFETY: the values are next touched in the next call, and the sends end in this one.
            unsafe {
                match self.senders {
                    Senders::Unknown => self.requests.send_synchronously(values, to, tag),
                    Senders::Known => self.requests.send(values, to, tag),
                }
            }
        }
        self.inbox.arrived = 0;
        if self.senders == Senders::Unknown {
            return self.listen(tag, waiting);
        }
        self.peers.iter().for_each(|&from| self.inbox.take(from, tag, waiting));
        self.requests.wait_all(waiting);
    }

    fn check(&self, call: usize) -> Result<(), String> {
        let mut arrived = self.inbox.messages[..self.inbox.arrived].to_vec();
        arrived.sort_unstable();
        compare(arrived.iter().map(|(source, _)| source), &self.peers)
            .map_err(|difference| format!("among the sources, {difference}"))?;
        arrived.into_iter().try_for_each(|(from, values)| {
            compare(values, message(call, from, self.rank))
                .map_err(|difference| format!("from rank {from}, {difference}"))
        })
    }
}
