//! Why a schedule is wrong.

use std::fmt;

use crate::schedule::{Schedule, StepId};

/// One step of one rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub struct Site {
    /// The rank.
    pub rank: usize,
    /// The step in its schedule.
    pub step: StepId,
}

impl Site {
    pub(crate) fn new(rank: usize, step: usize) -> Self {
        Self { rank, step: StepId(step) }
    }

    /// The site and what its step does, as in `rank 1 step 0 (send output[0..8] to rank 2)`.
    pub(crate) fn describe(self, schedule: &Schedule) -> String {
        format!("{self} ({})", schedule.steps()[self.step.0].action)
    }
}

impl fmt::Display for Site {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rank {} step {}", self.rank, self.step)
    }
}

/// The rule that a schedule breaks.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum FaultKind {
    /// The ranks, element size or buffer lengths do not fit each other or the problem.
    Shape,
    /// A step makes no sense by itself, or names a step or rank that it cannot.
    InvalidStep,
    /// A region leaves its buffer, or a step writes a buffer that is only to be read.
    OutOfBounds,
    /// Two steps touch one byte, one of them writes it, and neither waits for the other.
    Race,
    /// A send has no receive, or a receive no send.
    Unmatched,
    /// A message does not have the length that its receiver expects.
    Length,
    /// Steps wait for each other when no send is buffered.
    Deadlock,
    /// A step reads bytes that nothing has written.
    Unwritten,
    /// The schedules run, but do not compute the collective.
    WrongResult,
    /// Checking would take more work than the verifier's limit allows.
    TooComplex,
}

/// The first thing found wrong with a schedule. Its message names the ranks and steps.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Fault {
    kind: FaultKind,
    sites: Vec<Site>,
    message: String,
}

impl Fault {
    pub(crate) fn new(kind: FaultKind, message: String) -> Self {
        Self { kind, sites: Vec::new(), message }
    }

    /// A fault of one step. `complaint` continues a sentence whose subject is that step.
    pub(crate) fn at(
        kind: FaultKind,
        schedule: &Schedule,
        step: usize,
        complaint: impl fmt::Display,
    ) -> Self {
        let site = Site::new(schedule.shape().rank, step);
        Self::new(kind, format!("{} {complaint}", site.describe(schedule))).involving([site])
    }

    pub(crate) fn involving(mut self, sites: impl IntoIterator<Item = Site>) -> Self {
        self.sites.extend(sites);
        self
    }

    /// The rule that is broken.
    pub fn kind(&self) -> FaultKind {
        self.kind
    }

    /// The steps to blame, if any. For a deadlock, the cycle: each waits for the next.
    pub fn sites(&self) -> &[Site] {
        &self.sites
    }
}
