//! A bounded shuffle: each rank streams values to every other, through one buffer for each
//! connection, and sums up what it receives.
#![allow(unsafe_code)]

use std::mem::take;
use std::ops::Range;

use collecta::{Comm, Error, Rank, Shuffle};
use mpi::ffi::MPI_Status;

use super::data::{LONGEST, compare, length, stamp};
use super::race::Pattern;
use super::requests::{Requests, Waiting, count_of};

/// The elements in a buffer.
const CAPACITY: usize = 4096;
/// A stream fills this many buffers, and up to one more.
const PASSES: usize = 32;

pub struct BoundedShuffle {
    shuffle: Shuffle,
    rank: Rank,
    /// By source.
    tallies: Vec<Tally>,
    connections: Vec<Connection>,
    sends: Requests,
    receives: Requests,
    statuses: Vec<MPI_Status>,
}

/// What has come from one source. The sum depends on the order.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Tally {
    count: u64,
    sum: u64,
}

/// Both directions between this rank and another, in the hand-written version.
struct Connection {
    peer: Rank,
    /// What is still to be sent, until the last message has been.
    unsent: Option<Range<u64>>,
    expects_more: bool,
    outgoing: Vec<u64>,
    incoming: Vec<u64>,
}

impl Tally {
    fn add(&mut self, part: &[u64]) {
        let terms = part.iter().zip(self.count..).map(|(value, place)| value ^ place);
        self.sum = terms.fold(self.sum, u64::wrapping_add);
        self.count += part.len() as u64;
    }
}

fn stream(call: usize, from: Rank, to: Rank) -> Range<u64> {
    let len = PASSES * CAPACITY + length(call, from, to) * (CAPACITY / LONGEST);
    let first = stamp(call, from, to);
    first..first + if from == to { 0 } else { len as u64 }
}

impl BoundedShuffle {
    pub fn new(comm: &Comm) -> Result<Self, Error> {
        let (rank, ranks) = (comm.rank(), 0..comm.size());
        let others = Vec::from_iter(ranks.clone().map(|peer| peer != rank));
        let connection = |peer| Connection {
            peer,
            unsent: None,
            expects_more: false,
            outgoing: Vec::with_capacity(CAPACITY),
            incoming: vec![0; CAPACITY],
        };
        Ok(Self {
            shuffle: comm.shuffle(&others, &others).wait()?,
            rank,
            tallies: vec![Tally::default(); others.len()],
            connections: ranks.filter(|&peer| peer != rank).map(connection).collect(),
            sends: Requests::default(),
            receives: Requests::default(),
            statuses: Vec::new(),
        })
    }

    /// One message on each connection that is not finished. One that is not full is the last.
    fn pass(&mut self, waiting: Waiting) {
        for connection in self.connections.iter_mut().filter(|it| it.expects_more) {
            // SAFETY: no message exceeds the capacity, and the buffer is next read after the wait.
            unsafe { self.receives.recv(&mut connection.incoming, connection.peer, 0) };
        }
        for Connection { peer, unsent, outgoing, .. } in &mut self.connections {
            let Some(Range { start, end }) = *unsent else { continue };
            let cut = end.min(start + CAPACITY as u64);
            outgoing.clear();
            outgoing.extend(start..cut);
            *unsent = (outgoing.len() == CAPACITY).then_some(cut..end);
            // SAFETY: the buffer is next written in the next pass, and the send ends in this one.
            unsafe { self.sends.send(outgoing, *peer, 0) };
        }
        self.receives.wait_for_statuses(waiting, &mut self.statuses);
        let receiving = self.connections.iter_mut().filter(|it| it.expects_more);
        for (connection, count) in receiving.zip(self.statuses.iter().map(count_of)) {
            self.tallies[connection.peer as usize].add(&connection.incoming[..count]);
            connection.expects_more = count == CAPACITY;
        }
        self.sends.wait_all(waiting);
    }
}

impl Pattern for BoundedShuffle {
    fn form_name(&self, _: usize) -> &'static str {
        "MPI_Irecv and MPI_Isend in passes"
    }

    fn ours(&mut self, call: usize) -> Result<(), Error> {
        self.tallies.fill(Tally::default());
        let streams = (0..self.tallies.len() as Rank).map(|to| stream(call, self.rank, to));
        let add =
            |tallies: &mut Vec<Tally>, from: Rank, part: &[u64]| tallies[from as usize].add(part);
        self.tallies =
            self.shuffle.passes(CAPACITY, streams, take(&mut self.tallies), add).wait()?;
        Ok(())
    }

    fn by_hand(&mut self, call: usize, _: usize, waiting: Waiting) {
        self.tallies.fill(Tally::default());
        for connection in &mut self.connections {
            connection.unsent = Some(stream(call, self.rank, connection.peer));
            connection.expects_more = true;
        }
        while self.connections.iter().any(|it| it.expects_more || it.unsent.is_some()) {
            self.pass(waiting);
        }
    }

    fn check(&self, call: usize) -> Result<(), String> {
        let expected = (0..=self.connections.len() as Rank).map(|from| {
            let mut tally = Tally::default();
            tally.add(&Vec::from_iter(stream(call, from, self.rank)));
            tally
        });
        compare(self.tallies.iter().copied(), expected)
    }
}
