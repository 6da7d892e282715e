//! The global transpose of a parallel FFT: a square matrix goes from a block of rows on each rank to
//! a block of columns. Both blocks are row-major.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::mem::take;

use collecta::{Comm, Error, Layout};
use mpi::ffi::{self, MPI_Datatype};

use super::data::{compare, stamp};
use super::race::Pattern;
use super::requests::{Requests, Waiting, element, world};

/// The order of the matrix, before it is rounded up to a multiple of the ranks.
const ORDER: usize = 1024;

pub struct Transpose {
    comm: Comm,
    /// The rows, or the columns, of one rank.
    width: usize,
    rows: Vec<u64>,
    columns: Vec<u64>,
    /// Each peer's square within the rows, and within the columns.
    layouts: [Vec<Layout>; 2],
    types: [Vec<MPI_Datatype>; 2],
    ones: Vec<c_int>,
    zeros: Vec<c_int>,
    requests: Requests,
}

fn subarray(shape: [usize; 2], corner: [usize; 2], width: usize) -> MPI_Datatype {
    let [shape, square, corner] = [shape, [width; 2], corner].map(|pair| pair.map(|n| n as c_int));
    let (mut made, order) = (element(), ffi::MPI_ORDER_C as c_int);
    // SAFETY: each list has an entry for both axes, and MPI writes only the handle.
    unsafe {
        ffi::MPI_Type_create_subarray(
            2,
            shape.as_ptr(),
            square.as_ptr(),
            corner.as_ptr(),
            order,
            element(),
            &mut made,
        );
        ffi::MPI_Type_commit(&mut made);
    }
    made
}

impl Transpose {
    /// Both versions describe their squares once, here.
    pub fn new(comm: &Comm) -> Self {
        let ranks = comm.size() as usize;
        let width = ORDER.div_ceil(ranks);
        // The axis that is dealt out: the columns of the input, and the rows of the output.
        let squares = [1, 0].map(|axis| {
            Vec::from_iter((0..ranks).map(|peer| {
                let (mut shape, mut corner) = ([width; 2], [0; 2]);
                (shape[axis], corner[axis]) = (ranks * width, peer * width);
                (shape, corner)
            }))
        });
        let layout = |&(shape, corner): &([usize; 2], [usize; 2])| {
            Layout::subarray(&shape, &corner.map(|start| start..start + width))
        };
        let datatype = |&(shape, corner): &_| subarray(shape, corner, width);
        Self {
            comm: comm.clone(),
            width,
            rows: vec![0; ranks * width * width],
            columns: vec![0; ranks * width * width],
            layouts: squares.each_ref().map(|side| side.iter().map(layout).collect()),
            types: squares.each_ref().map(|side| side.iter().map(datatype).collect()),
            ones: vec![1; ranks],
            zeros: vec![0; ranks],
            requests: Requests::default(),
        }
    }

    fn entry(&self, call: usize, row: usize, column: usize) -> u64 {
        stamp(call, 0, 0) + (row * self.order() + column) as u64
    }

    fn order(&self) -> usize {
        self.comm.size() as usize * self.width
    }

    /// This rank's first row, and its first column.
    fn first(&self) -> usize {
        self.comm.rank() as usize * self.width
    }
}

impl Pattern for Transpose {
    fn form_name(&self, _: usize) -> &'static str {
        "MPI_Ialltoallw with subarray types"
    }

    fn prepare(&mut self, call: usize) {
        let first = self.entry(call, self.first(), 0);
        self.rows.iter_mut().zip(first..).for_each(|(cell, value)| *cell = value);
    }

    fn ours(&mut self, _: usize) -> Result<(), Error> {
        let (rows, columns, [sent, received]) =
            (take(&mut self.rows), take(&mut self.columns), &self.layouts);
        (self.rows, self.columns) = self.comm.alltoallw(rows, columns, sent, received).wait()?;
        Ok(())
    }

    fn by_hand(&mut self, _: usize, _: usize, waiting: Waiting) {
        let (ones, zeros, [sent, received]) =
            (self.ones.as_ptr(), self.zeros.as_ptr(), &self.types);
        // SAFETY: the lists have an entry for each rank, each type spans exactly its buffer, and the
        // request ends before any of them is touched.
        unsafe {
            ffi::MPI_Ialltoallw(
                self.rows.as_ptr().cast(),
                ones,
                zeros,
                sent.as_ptr(),
                self.columns.as_mut_ptr().cast(),
                ones,
                zeros,
                received.as_ptr(),
                world(),
                self.requests.slot(),
            );
        }
        self.requests.wait_all(waiting);
    }

    fn check(&self, call: usize) -> Result<(), String> {
        let entry = |at| self.entry(call, at / self.width, self.first() + at % self.width);
        compare(self.columns.iter().copied(), (0..self.order() * self.width).map(entry))
    }
}

impl Drop for Transpose {
    fn drop(&mut self) {
        for datatype in self.types.iter_mut().flatten() {
            // SAFETY: `new` made the type, and a pattern ends before its job finalizes MPI.
            unsafe { ffi::MPI_Type_free(datatype) };
        }
    }
}
