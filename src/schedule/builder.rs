//! Writing a schedule as a sequential program.

use super::hazards::Hazards;
use super::{
    Action, BufferId, Callback, Region, Schedule, SendMode, Shape, Source, Step, StepId, Target,
};

/// Builds one rank's [`Schedule`] from steps given in program order.
///
/// A step depends on the earlier steps whose bytes it reads or overwrites, and on no others, so
/// independent steps overlap and none race. [`Builder::order`] adds further dependencies.
///
/// ```
/// use collecta::schedule::Builder;
///
/// // Rank 0's half of a two-rank sum of four f64.
/// let mut builder = Builder::new(0, 2).element_size(8);
/// let data = builder.output(32);
/// let theirs = builder.scratch(32);
/// let send = builder.send(1, data);
/// let recv = builder.recv(1, theirs);
/// builder.reduce(data, theirs, data);
/// assert_eq!(builder.finish().steps()[2].after, [send, recv]);
/// ```
#[derive(Clone, Debug)]
pub struct Builder {
    shape: Shape,
    steps: Vec<Step>,
    hazards: Hazards,
}

impl Builder {
    /// An empty schedule for `rank` among `ranks`.
    pub fn new(rank: usize, ranks: usize) -> Self {
        Self { shape: Shape::new(rank, ranks), steps: Vec::new(), hazards: Hazards::default() }
    }

    /// Sets the bytes in one element, which is 1 at first.
    #[must_use]
    pub fn element_size(mut self, bytes: usize) -> Self {
        self.shape.element_size = bytes;
        self
    }

    /// The rank, and the buffers declared so far.
    pub fn shape(&self) -> &Shape {
        &self.shape
    }

    /// Declares a send buffer of `len` bytes, and returns all of it.
    pub fn input(&mut self, len: usize) -> Region {
        self.shape.input_len = len;
        Region::new(BufferId::Input, len)
    }

    /// Declares a receive buffer of `len` bytes, and returns all of it.
    pub fn output(&mut self, len: usize) -> Region {
        self.shape.output_len = len;
        Region::new(BufferId::Output, len)
    }

    /// Reserves `len` more bytes of scratch.
    pub fn scratch(&mut self, len: usize) -> Region {
        let region = Region { buffer: BufferId::Scratch, offset: self.shape.scratch_len, len };
        self.shape.scratch_len = region.end();
        region
    }

    /// Declares the next outgoing message of an exchange.
    pub(crate) fn message(&mut self, len: usize) -> Region {
        self.shape.message_lens.push(len);
        Region::new(BufferId::Message(self.shape.message_lens.len() - 1), len)
    }

    /// Adds any step.
    pub fn push(&mut self, action: Action) -> StepId {
        let id = StepId(self.steps.len());
        let mut after = self.hazards.record(id, &action);
        if let Action::Callback(Callback::CheckLength { receives, .. }) = &action {
            after.extend(receives);
        }
        self.steps.push(Step { action, after });
        id
    }

    /// Sends `data` to a rank. An empty region travels too, as a signal.
    pub fn send(&mut self, to: usize, data: Region) -> StepId {
        self.push(Action::Send { to, data, mode: SendMode::Standard })
    }

    /// Receives exactly the bytes of `into` from a rank.
    pub fn recv(&mut self, from: usize, into: Region) -> StepId {
        self.push(Action::Recv { from: Source::Rank(from), into: Target::Exact(into) })
    }

    /// Copies one region to another.
    pub fn copy(&mut self, from: Region, to: Region) -> StepId {
        self.push(Action::Copy { from, to })
    }

    /// Computes `into = left ⊕ right`.
    pub fn reduce(&mut self, left: Region, right: Region, into: Region) -> StepId {
        self.push(Action::Reduce { left, right, into })
    }

    /// Runs a callback.
    pub fn callback(&mut self, callback: Callback) -> StepId {
        self.push(Action::Callback(callback))
    }

    /// Makes all later steps wait for all earlier ones.
    pub fn barrier(&mut self) -> StepId {
        self.push(Action::Barrier)
    }

    /// Makes `later` wait for `earlier`, which must have been added before it.
    pub fn order(&mut self, earlier: StepId, later: StepId) {
        if let Some(step) = self.steps.get_mut(later.0) {
            step.after.push(earlier);
        }
    }

    /// The finished schedule.
    pub fn finish(self) -> Schedule {
        Schedule::from_steps(self.shape, self.steps)
    }
}
