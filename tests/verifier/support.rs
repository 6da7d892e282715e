//! Short ways to write schedules and to read faults.

use std::ops::Range;

use collecta::algorithms::{Collective, Problem};
use collecta::analysis::{Fault, FaultKind, Proof};
use collecta::schedule::{Action, BufferId, Builder, Region, Schedule, Shape, Step, StepId};

pub const EXAMPLE: &str = include_str!("../../schedules/examples/two-way-chain-allreduce.json");
/// Never edit this file: what version 1 once opened, every later release must open.
pub const FROZEN: &str = include_str!("version1.json");

fn region(buffer: BufferId, range: Range<usize>) -> Region {
    Region { buffer, offset: range.start, len: range.len() }
}

pub fn input(range: Range<usize>) -> Region {
    region(BufferId::Input, range)
}

pub fn output(range: Range<usize>) -> Region {
    region(BufferId::Output, range)
}

pub fn scratch(range: Range<usize>) -> Region {
    region(BufferId::Scratch, range)
}

pub fn copy(from: Region, to: Region) -> Action {
    Action::Copy { from, to }
}

pub fn step(action: Action, after: &[usize]) -> Step {
    Step { action, after: after.iter().copied().map(StepId).collect() }
}

/// The only rank's schedule, with 8-byte elements and buffers of `len` bytes.
pub fn alone(len: usize, steps: impl IntoIterator<Item = Step>) -> Schedule {
    let mut shape = Shape::new(0, 1);
    (shape.element_size, shape.input_len, shape.output_len, shape.scratch_len) = (8, len, len, len);
    Schedule::from_steps(shape, steps.into_iter().collect())
}

/// Every rank's schedule, with the buffers of `problem` and `scratch` bytes of scratch.
pub fn write(
    problem: &Problem,
    scratch: usize,
    program: impl Fn(&mut Builder, usize),
) -> Vec<Schedule> {
    let build = |rank| {
        let mut builder = Builder::new(rank, problem.ranks()).element_size(problem.element_size);
        builder.input(problem.input_len(rank));
        builder.output(problem.output_len(rank));
        builder.scratch(scratch);
        program(&mut builder, rank);
        builder.finish()
    };
    (0..problem.ranks()).map(build).collect()
}

/// A problem with 8-byte elements.
pub fn problem(collective: Collective, ranks: usize, count: usize) -> Problem {
    Problem::new(collective, ranks).element_size(8).count(count)
}

#[track_caller]
pub fn assert_fault(result: Result<Proof, Fault>, kind: FaultKind, words: &str) -> Fault {
    let fault = result.expect_err(words);
    assert!(fault.to_string().contains(words), "{words:?} is not in: {fault}");
    assert_eq!(fault.kind(), kind, "{fault}");
    fault
}
