//! The nodes of the DAG.

use std::fmt;

use super::{Region, Routine};

/// The position of a step in its schedule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct StepId(pub usize);

/// An action, and the earlier steps that must complete before it starts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// What the step does.
    pub action: Action,
    /// Its dependencies.
    pub after: Vec<StepId>,
}

/// What a step does.
///
/// The k-th send from one rank to another meets the k-th receive there from that rank, both
/// counted in schedule order, in whatever order the steps run.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// Sends bytes to a rank.
    Send {
        /// The receiver.
        to: usize,
        /// The bytes.
        data: Region,
        /// When the step completes, and which receive it meets.
        mode: SendMode,
    },
    /// Receives a message, or in an exchange any number of them.
    Recv {
        /// The sender.
        from: Source,
        /// Where the bytes go, and how many may come.
        into: Target,
    },
    /// Copies between two regions of one length that do not overlap.
    Copy {
        /// The source.
        from: Region,
        /// The destination.
        to: Region,
    },
    /// Applies the operator element by element: `into = left ⊕ right`.
    Reduce {
        /// The operand that comes first in rank order.
        left: Region,
        /// The operand that comes second.
        right: Region,
        /// The result: either operand, or a region that overlaps neither.
        into: Region,
    },
    /// Runs code.
    Callback(Callback),
    /// A local fence: later steps wait for all earlier ones.
    Barrier,
}

/// When a send completes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum SendMode {
    /// Once its bytes may be overwritten, which may or may not be before they are received.
    #[default]
    Standard,
    /// Only after the receive has started.
    Synchronous,
    /// As `Synchronous`, but it meets a receive from anyone and has no place in the pair's count.
    /// Only an exchange uses it.
    #[doc(hidden)]
    Unannounced,
}

/// Whom a receive listens to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Source {
    /// One message from this rank.
    Rank(usize),
    /// Every unannounced message, into [`Target::Inbox`], until this earlier step completes. Only
    /// an exchange can run it.
    #[doc(hidden)]
    AnyoneUntil(StepId),
    /// One tagged message, into [`Target::Inbox`]. Only [`Comm::recv_any`](crate::Comm::recv_any)
    /// can run it.
    #[doc(hidden)]
    Anyone,
}

/// Where a receive puts its bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Target {
    /// The message fills this region.
    Exact(Region),
    /// The message fills the start of this region. A callback can read how much.
    AtMost(Region),
    /// The length is unknown: the message is allocated when it arrives. It shows in the status of an
    /// exchange or a `recv_vec`, and [`Comm::run`](crate::Comm::run) refuses it.
    Inbox,
}

impl Target {
    /// The region that may be written.
    pub(crate) fn region(self) -> Option<Region> {
        match self {
            Self::Exact(region) | Self::AtMost(region) => Some(region),
            Self::Inbox => None,
        }
    }
}

/// The code that a callback step runs.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Callback {
    /// Fails the operation unless the receives brought this many bytes in all.
    CheckLength {
        /// The receives to add up.
        receives: Vec<StepId>,
        /// The right total.
        expected: usize,
    },
    /// Calls the closure that was given with the schedule. A stored schedule cannot name one.
    User {
        /// Tells the closure which of its callbacks this is.
        id: usize,
        /// The only bytes that it can read and, in a writable buffer, write.
        data: Region,
    },
    /// Runs code of the library's own, which reads `from` and updates `into`.
    #[doc(hidden)]
    Routine { routine: Routine, from: Region, into: Region },
}

impl Action {
    /// Whether it is an exchange's receive of any number of messages.
    pub(crate) fn listens(&self) -> bool {
        matches!(self, Self::Recv { from: Source::AnyoneUntil(_), .. })
    }

    pub(crate) fn routine([from, into]: [Region; 2], routine: Routine) -> Self {
        Self::Callback(Callback::Routine { routine, from, into })
    }

    /// The regions that the step reads.
    pub fn reads(&self) -> impl Iterator<Item = Region> + use<> {
        let regions = match *self {
            Self::Send { data, .. } | Self::Callback(Callback::User { data, .. }) => {
                [Some(data), None]
            }
            Self::Copy { from, .. } => [Some(from), None],
            Self::Reduce { left, right, .. } => [Some(left), Some(right)],
            Self::Callback(Callback::Routine { from, into, .. }) => [Some(from), Some(into)],
            _ => [None, None],
        };
        regions.into_iter().flatten()
    }

    /// The region that the step writes.
    pub fn writes(&self) -> Option<Region> {
        match *self {
            Self::Recv { into, .. } => into.region(),
            Self::Copy { to, .. } => Some(to),
            Self::Reduce { into, .. } | Self::Callback(Callback::Routine { into, .. }) => {
                Some(into)
            }
            Self::Callback(Callback::User { data, .. }) => {
                data.buffer.is_writable().then_some(data)
            }
            _ => None,
        }
    }

    /// The rank that the step sends to or receives from.
    pub fn peer(&self) -> Option<usize> {
        match *self {
            Self::Send { to: peer, .. } | Self::Recv { from: Source::Rank(peer), .. } => Some(peer),
            _ => None,
        }
    }
}

impl fmt::Display for StepId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}
