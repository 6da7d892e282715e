//! Why a schedule cannot be built.

use super::{Collective, Problem, Restrictions, algorithm_names};

/// Why a problem cannot be planned.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum PlanError {
    /// No collective has this name.
    #[error("unknown collective {0:?}; the valid ones are {valid}", valid = collective_names())]
    UnknownCollective(String),
    /// No link class has this name.
    #[error("unknown link class {0:?}; the classes are fabric, ethernet and slow")]
    UnknownLinkClass(String),
    /// The collective has no algorithm of this name.
    #[error(
        "unknown {collective} algorithm {name:?}; the valid ones are {}",
        algorithm_names(*collective)
    )]
    UnknownAlgorithm {
        /// The collective.
        collective: Collective,
        /// The name asked for.
        name: String,
    },
    /// The algorithm belongs to another collective than the problem.
    #[error("{algorithm} is an algorithm for {solves}, not for {asked}")]
    WrongCollective {
        /// The algorithm's name.
        algorithm: &'static str,
        /// Its collective.
        solves: Collective,
        /// The problem's collective.
        asked: Collective,
    },
    /// The problem lies outside the algorithm's restrictions.
    #[error("the {collective} algorithm {algorithm} needs {unmet}")]
    Restricted {
        /// The collective.
        collective: Collective,
        /// The algorithm's name.
        algorithm: &'static str,
        /// The restrictions that the problem breaks.
        unmet: Restrictions,
    },
    /// There are no ranks, or more than [`Problem::MAX_RANKS`].
    #[error("the number of ranks must be from 1 to {max}, not {0}", max = Problem::MAX_RANKS)]
    Ranks(usize),
    /// The root is not one of the ranks.
    #[error("root {root} is out of range for {ranks} ranks")]
    Root {
        /// The root asked for.
        root: usize,
        /// The number of ranks.
        ranks: usize,
    },
    /// The rank to build for is not one of the ranks.
    #[error("rank {rank} is out of range for {ranks} ranks")]
    Rank {
        /// The rank asked for.
        rank: usize,
        /// The number of ranks.
        ranks: usize,
    },
    /// Elements have no bytes.
    #[error("the element size must be at least 1 byte")]
    EmptyElement,
    /// The counts have a form that does not suit the collective.
    #[error("{collective} needs {expected}")]
    CountsForm {
        /// The collective.
        collective: Collective,
        /// What would suit it.
        expected: &'static str,
    },
    /// A list of counts is too long or too short.
    #[error("expected {expected} {what}, found {found}")]
    CountsLength {
        /// Which list.
        what: &'static str,
        /// Its right length.
        expected: usize,
        /// Its length.
        found: usize,
    },
    /// A rank sends another count than it receives, where the two are one block.
    #[error(
        "rank {rank} has a send count of {send} but a receive count of {recv} for rank {peer}; \
         they must be equal for the rank itself, and for every rank in place"
    )]
    UnequalCounts {
        /// Whose counts they are.
        rank: usize,
        /// The other side of the block.
        peer: usize,
        /// The elements sent.
        send: usize,
        /// The elements received.
        recv: usize,
    },
    /// A buffer would not fit in memory.
    #[error("the counts are too large: a buffer would exceed {} bytes", isize::MAX)]
    TooLarge,
}

fn collective_names() -> String {
    Collective::ALL.iter().map(|collective| collective.name()).collect::<Vec<_>>().join(", ")
}
