//! The units of work that the model times.

use std::num::NonZeroU32;

/// A step uses its rank's processor. A send then uses a link, and a receive uses one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum TaskPhase {
    Processor,
    Link,
}

/// One phase of one step. Tasks sort as their steps do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Task(NonZeroU32);

impl Task {
    pub(super) fn new(step: u32, phase: TaskPhase) -> Self {
        Self(NonZeroU32::MIN.saturating_add(2 * step + phase as u32))
    }

    pub(super) fn step(self) -> u32 {
        (self.0.get() - 1) / 2
    }

    pub(super) fn phase(self) -> TaskPhase {
        if self.0.get() % 2 == 1 { TaskPhase::Processor } else { TaskPhase::Link }
    }
}

/// A time in seconds, and the task that it had to wait for.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Moment {
    pub(super) time: f64,
    pub(super) cause: Option<Task>,
}

/// The start of a task.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Start {
    /// The earliest that is known so far, and in the end the true one.
    pub(super) time: f64,
    pub(super) cause: Option<Task>,
    /// The events that must still come first.
    pub(super) awaited: u32,
}

impl Start {
    pub(super) fn delay_until(&mut self, Moment { time, cause }: Moment) {
        if time > self.time || self.cause.is_none() {
            (self.time, self.cause) = (time, cause);
        }
    }
}
