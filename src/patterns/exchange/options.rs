//! The choices that an exchange offers.

use mpi::Rank;

use crate::comm::Mode;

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
