//! The memory that all contenders share, and what it must hold before and after a call.

use std::collections::TryReserveError;
use std::ops::Range;

use collecta::algorithms::Collective::*;

use super::Case;
use super::contender::Form;

/// A prime, so that a block in the wrong place has the wrong values.
const PERIOD: usize = 8191;
/// No input and no sum.
const UNWRITTEN: f64 = -1.0;

/// In place, a scatter and a reduce-scatter use `send` alone, and the others `recv`.
pub struct Buffers {
    pub send: Vec<f64>,
    pub recv: Vec<f64>,
    case: Case,
    rank: usize,
}

/// The sum of these ranks' inputs at `index`. It is a whole number, so exact in any order.
fn sum(ranks: Range<usize>, index: usize) -> f64 {
    let total_of_ranks = (ranks.start + ranks.end - 1) * ranks.len() / 2;
    (ranks.len() * (index % PERIOD + 1) + PERIOD * total_of_ranks) as f64
}

fn input(rank: usize, index: usize) -> f64 {
    sum(rank..rank + 1, index)
}

fn write_input(buffer: &mut [f64], rank: usize) {
    buffer.iter_mut().enumerate().for_each(|(index, value)| *value = input(rank, index));
}

fn compare(found: &[f64], expected: impl Fn(usize) -> f64) -> Result<(), String> {
    match (0..found.len()).find(|&index| found[index] != expected(index)) {
        Some(index) => Err(format!("element {index} is {}, not {}", found[index], expected(index))),
        None => Ok(()),
    }
}

impl Buffers {
    pub fn new(case: Case, rank: usize) -> Result<Self, String> {
        let allocate = |len| {
            let mut buffer = Vec::new();
            buffer.try_reserve_exact(len)?;
            buffer.resize(len, UNWRITTEN);
            Ok(buffer)
        };
        let failed = |error: TryReserveError| format!("{case}: {error}");
        let (send, recv) = case.lengths();
        let (send, recv) = (allocate(send).map_err(failed)?, allocate(recv).map_err(failed)?);
        Ok(Self { send, recv, case, rank })
    }

    /// How many calls may follow [`reset`](Self::reset). A sum in place grows by a factor of up to
    /// the number of ranks in each, and must stay finite.
    pub fn calls_per_reset(&self) -> usize {
        match self.case.collective.reduces() {
            true => (1000.0 / (self.case.ranks as f64).log2()) as usize,
            false => usize::MAX,
        }
    }

    pub fn reset(&mut self) {
        self.send.fill(1.0);
        self.recv.fill(1.0);
    }

    /// Writes the input of one call that [`check`](Self::check) will follow.
    pub fn prepare(&mut self, form: Form, root: usize) {
        let (rank, count) = (self.rank, self.case.count);
        write_input(&mut self.send, rank);
        self.recv.fill(UNWRITTEN);
        match self.case.collective {
            _ if form == Form::OutOfPlace => {}
            Scatter | Scatterv | ReduceScatter | ReduceScatterBlock => {}
            Broadcast if rank != root => {}
            Gather | Gatherv | Allgather | Allgatherv => {
                write_input(&mut self.recv[rank * count..][..count], rank);
            }
            _ => write_input(&mut self.recv, rank),
        }
    }

    pub fn check(&self, form: Form, root: usize) -> Result<(), String> {
        let (rank, Case { collective, count, ranks, .. }) = (self.rank, self.case);
        let (own, in_place) = (rank * count, form == Form::InPlace);
        let result = match collective {
            Scatter | Scatterv if in_place && rank == root => &self.send[own..][..count],
            ReduceScatter | ReduceScatterBlock if in_place => &self.send[..count],
            _ => &self.recv[..],
        };
        match collective {
            Barrier => Ok(()),
            Gather | Gatherv | Reduce if rank != root => Ok(()),
            Exscan if rank == 0 => Ok(()),
            Broadcast => compare(result, |at| input(root, at)),
            Gather | Gatherv | Allgather | Allgatherv => {
                compare(result, |at| input(at / count, at % count))
            }
            Scatter | Scatterv => compare(result, |at| input(root, own + at)),
            Alltoall | Alltoallv | Alltoallw => {
                compare(result, |at| input(at / count, own + at % count))
            }
            Reduce | Allreduce => compare(result, |at| sum(0..ranks, at)),
            ReduceScatter | ReduceScatterBlock => compare(result, |at| sum(0..ranks, own + at)),
            Scan => compare(result, |at| sum(0..rank + 1, at)),
            Exscan => compare(result, |at| sum(0..rank, at)),
            _ => Err(format!("no result of {collective} is known")),
        }
    }
}

#[cfg(test)]
mod tests {
    use collecta::algorithms::Collective;

    use super::*;

    #[test]
    fn a_call_that_does_nothing_fails_the_check() {
        for &collective in Collective::ALL.iter().filter(|&&collective| collective != Barrier) {
            for form in [Form::InPlace, Form::OutOfPlace] {
                let fails = |rank| {
                    let case = Case { collective, size: 16, count: 2, ranks: 3 };
                    let mut buffers = Buffers::new(case, rank).unwrap();
                    buffers.prepare(form, 1);
                    buffers.check(form, 1).is_err()
                };
                assert!((0..3).any(fails), "{collective} {form}");
            }
        }
    }

    #[test]
    fn sums_in_place_stay_finite() {
        for ranks in [2, 3, 1000] {
            let case = Case { collective: Allreduce, size: 8, count: 1, ranks };
            let calls = Buffers::new(case, 0).unwrap().calls_per_reset();
            assert!((ranks as f64).powi(calls as i32).is_normal());
        }
    }
}
