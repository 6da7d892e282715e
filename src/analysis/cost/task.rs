//! The units of work that the model times.

/// A step uses its rank's processor. A send then uses a link, and a receive uses one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Phase {
    Processor,
    Link,
}

/// One phase of one step, as an index. Tasks sort as their steps do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Task(u32);

impl Task {
    pub(super) fn new(step: usize, phase: Phase) -> Self {
        Self(2 * step as u32 + phase as u32)
    }

    pub(super) fn step(self) -> usize {
        self.index() / 2
    }

    pub(super) fn phase(self) -> Phase {
        if self.0.is_multiple_of(2) { Phase::Processor } else { Phase::Link }
    }

    pub(super) fn index(self) -> usize {
        self.0 as usize
    }
}

/// A time in seconds, and the task that it had to wait for.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Moment {
    pub(super) time: f64,
    pub(super) cause: Option<Task>,
}

impl Moment {
    pub(super) fn or_later(self, other: Self) -> Self {
        if other.time > self.time || self.cause.is_none() && other.time == self.time {
            other
        } else {
            self
        }
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Slot {
    /// The earliest start known so far, and in the end the true one.
    pub(super) start: Moment,
    pub(super) end: f64,
    /// The events that must still come before the task can start.
    pub(super) awaited: u32,
}
