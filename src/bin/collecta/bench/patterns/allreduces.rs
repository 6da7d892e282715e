//! Three sums of one `f64` in flight at once, as a pipelined solver has its dot products.
#![allow(unsafe_code)]

use std::mem::take;

use collecta::op::Sum;
use collecta::{Comm, Error, Rank};
use mpi::ffi;

use super::data::{compare, stamp};
use super::race::Pattern;
use super::requests::{Requests, Waiting, world};
use crate::bench::library::IN_PLACE;

const SUMS: usize = 3;
const FORM_NAMES: [&str; 2] = ["MPI_Iallreduce out of place", "MPI_Iallreduce in place"];

pub struct Allreduces {
    comm: Comm,
    sums: [Vec<f64>; SUMS],
    requests: Requests,
}

/// Whole and small, so that a sum is exact in any order.
fn operands(call: usize, rank: Rank) -> [f64; SUMS] {
    std::array::from_fn(|sum| f64::from(stamp(call, rank, sum as Rank) as u32))
}

impl Allreduces {
    pub fn new(comm: &Comm) -> Self {
        let sums = [(); SUMS].map(|()| vec![0.0]);
        Self { comm: comm.clone(), sums, requests: Requests::default() }
    }
}

impl Pattern for Allreduces {
    const FORMS: usize = FORM_NAMES.len();

    fn form_name(&self, form: usize) -> &'static str {
        FORM_NAMES[form]
    }

    fn ours(&mut self, call: usize) -> Result<(), Error> {
        let operands = operands(call, self.comm.rank());
        let running: [_; SUMS] = std::array::from_fn(|at| {
            self.sums[at][0] = operands[at];
            self.comm.allreduce(take(&mut self.sums[at]), Sum)
        });
        for (sum, op) in self.sums.iter_mut().zip(running) {
            *sum = op.wait()?;
        }
        Ok(())
    }

    fn by_hand(&mut self, call: usize, form: usize, waiting: Waiting) {
        let operands = operands(call, self.comm.rank());
        for (operand, sum) in operands.iter().zip(&mut self.sums) {
            let result = &mut sum[0];
            let input = if form == 0 {
                std::ptr::from_ref(operand).cast()
            } else {
                *result = *operand;
                IN_PLACE.cast_const()
            };
            // SAFETY: the operand and the result are one `f64` each, and stay untouched until the wait.
            unsafe {
                let (result, request) = (std::ptr::from_mut(result).cast(), self.requests.slot());
                ffi::MPI_Iallreduce(
                    input,
                    result,
                    1,
                    ffi::RSMPI_DOUBLE,
                    ffi::RSMPI_SUM,
                    world(),
                    request,
                );
            }
        }
        self.requests.wait_all(waiting);
    }

    fn check(&self, call: usize) -> Result<(), String> {
        let total = |at: usize| (0..self.comm.size()).map(|rank| operands(call, rank)[at]).sum();
        compare(self.sums.concat(), (0..SUMS).map(total))
    }
}
