//! The choices that an exchange offers.

use std::fmt;

use mpi::Rank;

use crate::algorithms::is_spelling_of;

/// How the messages of an exchange travel. All ranks must use the same mode.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Mode {
    /// Each message goes from its own vector into one of its own.
    #[default]
    PointToPoint,
    /// An `alltoall` of the sizes, then an `alltoallv` of packed copies.
    Collective,
    /// The ranks add up their messages. They go `Collective` if at least half of all ordered pairs
    /// talk and the mean message is at most 16 KiB, and otherwise `PointToPoint`, as they always do
    /// with [`Sources::Given`].
    Automatic,
}

impl Mode {
    /// The mode of this name, in any letter case and with `-` or `_` between words.
    pub(crate) fn named(name: &str) -> Option<Self> {
        let modes = [Self::PointToPoint, Self::Collective, Self::Automatic];
        modes.into_iter().find(|mode| is_spelling_of(name, &mode.to_string()))
    }
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::PointToPoint => "point-to-point",
            Self::Collective => "collective",
            Self::Automatic => "automatic",
        })
    }
}

/// How a rank knows who sends to it. All ranks must use the same variant.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sources {
    /// It listens to anyone until a barrier, which each rank enters once its messages have been
    /// accepted. With a fixed number of neighbours, messages and memory grow as lg p.
    #[default]
    Nbx,
    /// All ranks gather all lists of destinations, and so also learn how many messages there are.
    Allgather,
    /// Exactly these ranks, in any order, with this one among them if it sends to itself. In
    /// point-to-point mode a rank then waits for its own peers only.
    Given(Vec<Rank>),
}

impl Sources {
    pub(super) fn name(&self) -> &'static str {
        match self {
            Self::Nbx => "nbx",
            Self::Allgather => "allgather",
            Self::Given(_) => "given",
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct Options {
    pub mode: Mode,
    pub sources: Sources,
    pub max_pending: usize,
    pub size_limit: usize,
}
