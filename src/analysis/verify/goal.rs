//! What each collective starts from and must end with.
//!
//! This is written from the definitions and shares no block arithmetic with the algorithms, so
//! that a slip there cannot prove itself right.

use std::ops::Range;

use crate::algorithms::{Collective, Counts, Problem};
use crate::analysis::{Fault, FaultKind};
use crate::schedule::{BufferId, Region, Schedule};

/// A part of an output: the combination of these ranks' inputs, from `origin` bytes into each.
#[derive(Clone, Debug)]
pub(super) struct Want {
    pub ranks: Range<usize>,
    pub origin: usize,
    pub len: usize,
}

pub(super) struct Goal<'a> {
    pub problem: &'a Problem,
    blocks: BlockBounds,
}

/// Blocks that lie back to back, in bytes. Those of an alltoall are numbered `from * ranks + to`.
enum BlockBounds {
    Equal(usize),
    StartingAt(Vec<usize>),
}

fn misfit(message: String) -> Fault {
    Fault::new(FaultKind::Shape, message)
}

impl<'a> Goal<'a> {
    /// Checks that the problem makes sense, and that the schedules have its buffers.
    pub fn new(problem: &'a Problem, schedules: &[Schedule]) -> Result<Self, Fault> {
        let (ranks, given) = (problem.ranks(), schedules.len());
        if ranks != given {
            return Err(misfit(format!("the problem has {ranks} ranks, the schedules {given}")));
        }
        problem.validate().map_err(|error| misfit(error.to_string()))?;
        let goal = Self { problem, blocks: blocks(problem).map_err(misfit)? };
        schedules.iter().try_for_each(|schedule| goal.check_shape(schedule))?;
        Ok(goal)
    }

    fn check_shape(&self, schedule: &Schedule) -> Result<(), Fault> {
        let (shape, collective) = (schedule.shape(), self.problem.collective);
        let rank = shape.rank;
        let own = self.contribution(rank);
        let input_len = if own.buffer == BufferId::Input { own.len } else { 0 };
        let element_size =
            if collective.reduces() { self.problem.element_size } else { shape.element_size };
        for (what, actual, needed) in [
            ("an element size", shape.element_size, element_size),
            ("an input", shape.input_len, input_len),
            ("an output", shape.output_len, self.output_len(rank)),
        ] {
            if actual != needed {
                return Err(misfit(format!(
                    "rank {rank} has {what} of {actual} bytes, but this {collective} needs {needed}"
                )));
            }
        }
        Ok(())
    }

    /// Where a rank's own data lies at the start.
    pub fn contribution(&self, rank: usize) -> Region {
        use Collective::*;
        let Problem { collective, root, in_place, .. } = *self.problem;
        let ranks = self.problem.ranks();
        let input = |blocks| Region::new(BufferId::Input, self.bytes(blocks).len());
        let output = |blocks| Region::new(BufferId::Output, self.bytes(blocks).len());
        let either = |blocks| if in_place { output(blocks) } else { input(blocks) };
        match collective {
            Barrier => input(0..0),
            Broadcast | Scatter | Scatterv if rank != root => input(0..0),
            Broadcast | Reduce | Allreduce | Scan | Exscan => output(0..1),
            Scatter | Scatterv => input(0..ranks),
            Gather | Gatherv if rank != root => input(rank..rank + 1),
            Gather | Gatherv | Allgather | Allgatherv if in_place => {
                output(0..ranks).slice(self.bytes(rank..rank + 1))
            }
            Gather | Gatherv | Allgather | Allgatherv => input(rank..rank + 1),
            Alltoall | Alltoallv | Alltoallw => either(rank * ranks..(rank + 1) * ranks),
            ReduceScatter | ReduceScatterBlock => either(0..ranks),
        }
    }

    /// The number of blocks that a rank's output must hold at the end.
    fn parts(&self, rank: usize) -> usize {
        use Collective::*;
        let Problem { collective, root, in_place, .. } = *self.problem;
        match collective {
            Barrier => 0,
            _ if matches!(self.blocks, BlockBounds::Equal(0)) => 0,
            Gather | Gatherv if rank != root => 0,
            Scatter | Scatterv if rank == root && in_place => 0,
            Gather | Gatherv | Allgather | Allgatherv | Alltoall | Alltoallv | Alltoallw => {
                self.problem.ranks()
            }
            _ => 1,
        }
    }

    /// Those blocks, from the output's first byte on.
    pub fn wants(&self, rank: usize) -> impl Iterator<Item = Want> {
        use Collective::*;
        let Problem { collective, root, .. } = *self.problem;
        let ranks = self.problem.ranks();
        (0..self.parts(rank)).map(move |part| {
            let only = |rank| rank..rank + 1;
            // The ranks to combine, the block that their inputs start with, and the block wanted.
            let (ranks, first, block) = match collective {
                Barrier | Broadcast => (only(root), 0, 0),
                Reduce if rank != root => (only(rank), 0, 0),
                Reduce | Allreduce => (0..ranks, 0, 0),
                Scan => (0..rank + 1, 0, 0),
                Exscan => (0..rank.max(1), 0, 0),
                Gather | Gatherv | Allgather | Allgatherv => (only(part), part, part),
                Scatter | Scatterv => (only(root), 0, rank),
                Alltoall | Alltoallv | Alltoallw => (only(part), part * ranks, part * ranks + rank),
                ReduceScatter | ReduceScatterBlock => (0..ranks, 0, rank),
            };
            Want {
                ranks,
                origin: self.bytes(first..block).len(),
                len: self.bytes(only(block)).len(),
            }
        })
    }

    fn output_len(&self, rank: usize) -> usize {
        let own = self.contribution(rank);
        let parts = self.parts(rank);
        let result = if parts <= 1 || matches!(self.problem.counts, Counts::Matrix(_)) {
            self.wants(rank).map(|want| want.len).sum()
        } else {
            self.bytes(0..parts).len()
        };
        if own.buffer == BufferId::Output { own.end().max(result) } else { result }
    }

    fn bytes(&self, blocks: Range<usize>) -> Range<usize> {
        match &self.blocks {
            BlockBounds::Equal(len) => blocks.start * len..blocks.end * len,
            BlockBounds::StartingAt(starts) => starts[blocks.start]..starts[blocks.end],
        }
    }
}

fn blocks(problem: &Problem) -> Result<BlockBounds, String> {
    use Collective::*;
    let (ranks, size) = (problem.ranks(), problem.element_size);
    match &problem.counts {
        Counts::Uniform(_) if problem.collective == Barrier => Ok(BlockBounds::Equal(0)),
        Counts::Uniform(count) => {
            // A valid problem bounds one rank's buffer, but not all pairs' blocks together.
            let is_pairwise = matches!(problem.collective, Alltoall | Alltoallv | Alltoallw);
            if is_pairwise && (count * size * ranks).checked_mul(ranks).is_none() {
                return Err("the buffers of all ranks together are too long to exist".into());
            }
            Ok(BlockBounds::Equal(count * size))
        }
        Counts::PerRank(counts) | Counts::Matrix(counts) => {
            let ends = counts.iter().scan(0, |end, count| {
                *end += count * size;
                Some(*end)
            });
            Ok(BlockBounds::StartingAt([0].into_iter().chain(ends).collect()))
        }
        Counts::Own(_) | Counts::PerPeer { .. } => {
            Err("the problem has one rank's counts, but those of all are needed".into())
        }
    }
}
