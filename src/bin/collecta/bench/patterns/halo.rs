//! The halo of a cubic block, on a periodic line of ranks, with one layer of ghosts at either end.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::mem::take;

use collecta::{Comm, Error, Halo, Rank, Stencil};

use super::data::{compare, stamp};
use super::race::Pattern;
use super::requests::{Requests, Waiting};

/// The tags, which tell the two faces apart when one rank is both neighbours.
const DOWN: c_int = 0;
const UP: c_int = 1;
/// The value of the cells that are never sent or received.
const INTERIOR: u64 = u64::MAX;

#[derive(Clone, Copy, PartialEq)]
pub enum Faces {
    /// The line runs along the first axis, so a face is one range.
    Whole,
    /// It runs along the last axis, so a face has one cell of each row.
    Strided,
}

pub struct HaloExchange {
    halo: Halo,
    edge: usize,
    faces: Faces,
    rank: Rank,
    lower: Rank,
    upper: Rank,
    /// Along the line it has `edge + 2` planes, of which the first and the last are ghosts.
    array: Vec<u64>,
    /// For strided faces by hand: the lower and the upper ghosts, and the faces on their way there.
    packed: [Vec<u64>; 4],
    requests: Requests,
}

impl HaloExchange {
    pub fn new(comm: &Comm, edge: usize, faces: Faces) -> Result<Self, Error> {
        let (rank, ranks, axis) =
            (comm.rank(), comm.size(), if faces == Faces::Whole { 0 } else { 2 });
        let (mut shape, mut widths) = ([1; 3], [0; 3]);
        (shape[axis], widths[axis]) = (ranks as usize, 1);
        Ok(Self {
            halo: comm.grid(&shape)?.halo(&[edge; 3], &widths, Stencil::Star),
            edge,
            faces,
            rank,
            lower: (rank + ranks - 1) % ranks,
            upper: (rank + 1) % ranks,
            array: vec![INTERIOR; (edge + 2) * edge * edge],
            packed: [(); 4].map(|()| vec![0; edge * edge]),
            requests: Requests::default(),
        })
    }

    /// As a stencil's step does. Otherwise the faces would stay in the neighbours' caches.
    fn rewrite_faces(&mut self, call: usize) {
        let (edge, area) = (self.edge, self.edge * self.edge);
        let [down, up] = [DOWN, UP].map(|way| stamp(call, self.rank, way));
        match self.faces {
            Faces::Whole => {
                for (plane, first) in [(1, down), (edge, up)] {
                    let cells = self.array[plane * area..][..area].iter_mut();
                    cells.zip(first..).for_each(|(cell, value)| *cell = value);
                }
            }
            Faces::Strided => {
                for (row, at) in self.array.chunks_exact_mut(edge + 2).zip(0..) {
                    (row[1], row[edge]) = (down + at, up + at);
                }
            }
        }
    }

    fn swap_in_place(&mut self, waiting: Waiting) {
        let area = self.edge * self.edge;
        let (lower_ghosts, rest) = self.array.split_at_mut(area);
        let (block, upper_ghosts) = rest.split_at_mut(self.edge * area);
        // SAFETY: the parts are disjoint and of one length, and nothing touches them before the wait.
        unsafe {
            self.requests.recv(lower_ghosts, self.lower, UP);
            self.requests.recv(upper_ghosts, self.upper, DOWN);
            self.requests.send(&block[..area], self.lower, DOWN);
            self.requests.send(&block[block.len() - area..], self.upper, UP);
        }
        self.requests.wait_all(waiting);
    }

    /// One pass over the rows packs both faces, and one unpacks both.
    fn swap_packed(&mut self, waiting: Waiting) {
        let (edge, [lower_ghosts, upper_ghosts, down, up]) = (self.edge, &mut self.packed);
        // SAFETY: all four buffers have one length, and these two are next read after the wait.
        unsafe {
            self.requests.recv(lower_ghosts, self.lower, UP);
            self.requests.recv(upper_ghosts, self.upper, DOWN);
        }
        for (row, (down, up)) in
            self.array.chunks_exact(edge + 2).zip(down.iter_mut().zip(&mut *up))
        {
            (*down, *up) = (row[1], row[edge]);
        }
        // SAFETY: these two are next written after the wait.
        unsafe {
            self.requests.send(down, self.lower, DOWN);
            self.requests.send(up, self.upper, UP);
        }
        self.requests.wait_all(waiting);
        let ghosts = lower_ghosts.iter().zip(&*upper_ghosts);
        for (row, (&lower, &upper)) in self.array.chunks_exact_mut(edge + 2).zip(ghosts) {
            (row[0], row[edge + 1]) = (lower, upper);
        }
    }
}

impl Pattern for HaloExchange {
    fn form_name(&self, _: usize) -> &'static str {
        match self.faces {
            Faces::Whole => "MPI_Irecv and MPI_Isend in place",
            Faces::Strided => "MPI_Irecv and MPI_Isend of packed faces",
        }
    }

    fn ours(&mut self, call: usize) -> Result<(), Error> {
        self.rewrite_faces(call);
        self.array = self.halo.exchange(take(&mut self.array)).wait()?;
        Ok(())
    }

    fn by_hand(&mut self, call: usize, _: usize, waiting: Waiting) {
        self.rewrite_faces(call);
        match self.faces {
            Faces::Whole => self.swap_in_place(waiting),
            Faces::Strided => self.swap_packed(waiting),
        }
    }

    fn check(&self, call: usize) -> Result<(), String> {
        let (edge, area) = (self.edge, self.edge * self.edge);
        let expected = (0..(edge + 2) * area).map(|index| {
            let (plane, at) = match self.faces {
                Faces::Whole => (index / area, index % area),
                Faces::Strided => (index % (edge + 2), index / (edge + 2)),
            };
            let (owner, way) = match plane {
                0 => (self.lower, UP),
                1 => (self.rank, DOWN),
                _ if plane < edge => return INTERIOR,
                _ if plane == edge => (self.rank, UP),
                _ => (self.upper, DOWN),
            };
            stamp(call, owner, way) + at as u64
        });
        compare(self.array.iter().copied(), expected)
    }
}
