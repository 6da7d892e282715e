//! An alltoallv whose counts are new at each call, and known on both sides.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::mem::take;

use collecta::{Comm, Error, Rank};
use mpi::ffi;

use super::data::{compare, length, message};
use super::race::Pattern;
use super::requests::{Requests, Waiting, element, world};

pub struct Alltoallv {
    comm: Comm,
    send: Vec<u64>,
    /// The hand-written version never shortens it.
    recv: Vec<u64>,
    /// For sending, and for receiving.
    counts: [Vec<usize>; 2],
    int_counts: [Vec<c_int>; 2],
    offsets: [Vec<c_int>; 2],
    requests: Requests,
}

impl Alltoallv {
    pub fn new(comm: &Comm) -> Self {
        let ranks = comm.size() as usize;
        Self {
            comm: comm.clone(),
            send: Vec::new(),
            recv: Vec::new(),
            counts: [vec![0; ranks], vec![0; ranks]],
            int_counts: [vec![0; ranks], vec![0; ranks]],
            offsets: [vec![0; ranks], vec![0; ranks]],
            requests: Requests::default(),
        }
    }

    /// Writes the blocks to send and both lists of counts. Returns how many elements will come.
    fn produce(&mut self, call: usize) -> usize {
        let (rank, [sent, received]) = (self.comm.rank(), &mut self.counts);
        self.send.clear();
        for (peer, (sent, received)) in (0..).zip(sent.iter_mut().zip(&mut *received)) {
            self.send.extend(message(call, rank, peer));
            (*sent, *received) = (length(call, rank, peer), length(call, peer, rank));
        }
        received.iter().sum()
    }
}

impl Pattern for Alltoallv {
    fn form_name(&self, _: usize) -> &'static str {
        "MPI_Ialltoallv"
    }

    fn ours(&mut self, call: usize) -> Result<(), Error> {
        let coming = self.produce(call);
        self.recv.resize(coming, 0);
        let (send, recv, [sent, received]) =
            (take(&mut self.send), take(&mut self.recv), &self.counts);
        (self.send, self.recv) = self.comm.alltoallv(send, recv, sent, received).wait()?;
        Ok(())
    }

    fn by_hand(&mut self, call: usize, _: usize, waiting: Waiting) {
        let coming = self.produce(call);
        self.recv.resize(coming.max(self.recv.len()), 0);
        for ((counts, ints), offsets) in
            self.counts.iter().zip(&mut self.int_counts).zip(&mut self.offsets)
        {
            let mut end = 0;
            for ((&count, int), offset) in counts.iter().zip(ints).zip(offsets) {
                (*int, *offset) = (count as c_int, end);
                end += *int;
            }
        }
        let ([sent, received], [sent_at, received_at]) = (&self.int_counts, &self.offsets);
        // SAFETY: the lists have an entry for each rank, the buffers hold all their blocks, and the
        // request ends before any of them is touched.
        unsafe {
            ffi::MPI_Ialltoallv(
                self.send.as_ptr().cast(),
                sent.as_ptr(),
                sent_at.as_ptr(),
                element(),
                self.recv.as_mut_ptr().cast(),
                received.as_ptr(),
                received_at.as_ptr(),
                element(),
                world(),
                self.requests.slot(),
            );
        }
        self.requests.wait_all(waiting);
    }

    fn check(&self, call: usize) -> Result<(), String> {
        let block = |from: Rank| message(call, from, self.comm.rank());
        let expected = Vec::from_iter((0..self.comm.size()).flat_map(block));
        compare(self.recv.iter().take(expected.len()), &expected)
    }
}
