//! The choices that an exchange offers.

use mpi::Rank;

use crate::comm::Mode;
use crate::error::check_rank;
use crate::{Comm, Error};

/// How a rank knows who sends to it. All ranks must use the same variant.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sources {
    /// It listens to anyone until a barrier, which each rank enters once its messages have been
    /// accepted. With a fixed number of neighbours, messages and memory grow as lg p. Among at most 8
    /// ranks, each sends every other one its message or a signal instead, which takes one step.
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
    /// Given ones are in ascending order.
    pub sources: Sources,
    pub max_pending: usize,
    pub size_limit: usize,
    pub counts_total: bool,
}

impl Options {
    #[inline]
    pub fn of(comm: &Comm) -> Self {
        let (mode, size_limit) = (comm.engine().exchange_mode(), comm.size_limit());
        Self {
            mode,
            sources: Sources::Nbx,
            max_pending: usize::MAX,
            size_limit,
            counts_total: false,
        }
    }

    /// All that the ranks' options must have in common.
    #[inline]
    pub fn terms(&self) -> u8 {
        let sources = match self.sources {
            Sources::Nbx => 0,
            Sources::Allgather => 1,
            Sources::Given(_) => 2,
        };
        (self.mode as u8) << 3 | sources << 1 | u8::from(self.takes_census())
    }

    /// Whether the ranks add up their messages first.
    #[inline]
    pub fn takes_census(&self) -> bool {
        self.counts_total
            || matches!(
                (&self.sources, self.mode),
                (Sources::Allgather, _) | (Sources::Nbx, Mode::Automatic)
            )
    }
}

/// Checks ranks that are in ascending order.
#[inline]
pub(super) fn check_ranks(
    role: &str,
    ranks: impl Iterator<Item = Rank>,
    size: Rank,
) -> Result<(), Error> {
    let mut previous = None;
    for rank in ranks {
        check_rank(role, rank, size)?;
        if previous.replace(rank) == Some(rank) {
            return Err(Error::argument(format_args!("{role} {rank} is named twice")));
        }
    }
    Ok(())
}
