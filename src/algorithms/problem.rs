//! What an algorithm is asked to solve.

use std::sync::Arc;

use super::{Collective, Topology};

/// How many elements a collective moves.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Counts {
    /// The whole buffer of a one-buffer collective, or each block of the others.
    Uniform(usize),
    /// Each rank's block in `gatherv`, `scatterv`, `allgatherv` and `reduce_scatter`.
    PerRank(Arc<[usize]>),
    /// All that a rank other than the root knows in `gatherv` and `scatterv`: its own block.
    Own(usize),
    /// All that one rank knows in `alltoallv` and `alltoallw`.
    PerPeer {
        /// The block for each rank.
        send: Arc<[usize]>,
        /// The block from each rank.
        recv: Arc<[usize]>,
    },
    /// Every block of `alltoallv` and `alltoallw`, at `from * ranks + to`.
    Matrix(Arc<[usize]>),
}

/// One call of a collective, without its data.
///
/// Blocks lie back to back in rank order. A one-buffer collective has only an output, which starts
/// as the rank's input; `reduce` leaves it unchanged off the root, and `exscan` on rank 0. Off the
/// root, `gather` has no output and `scatter` no input.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// The collective.
    pub collective: Collective,
    /// The ranks and their nodes.
    pub topology: Topology,
    /// The root, or 0 if the collective has none.
    pub root: usize,
    /// The bytes in one element.
    pub element_size: usize,
    /// The elements to move.
    pub counts: Counts,
    /// Whether the operator may be applied in any order.
    pub commutative: bool,
    /// Whether a two-buffer collective does without one, as with `MPI_IN_PLACE`.
    ///
    /// In `allgather`, and on the root of `gather`, the rank's block is already in the output. In
    /// `alltoall` the output starts as the input. So it does in `reduce_scatter`, which leaves the
    /// rank's block at its start. The root of `scatter` has no output.
    pub in_place: bool,
}

impl Problem {
    /// `collective` on one node, with root 0, no elements, elements of one byte and a commutative
    /// operator.
    pub fn new(collective: Collective, ranks: usize) -> Self {
        Self {
            collective,
            topology: Topology::one_node(ranks),
            root: 0,
            element_size: 1,
            counts: Counts::Uniform(0),
            commutative: true,
            in_place: false,
        }
    }

    /// Sets the same count for every rank or pair, which suits every collective.
    #[must_use]
    pub fn count(self, count: usize) -> Self {
        self.counts(Counts::Uniform(count))
    }

    /// Sets the counts.
    #[must_use]
    pub fn counts(self, counts: Counts) -> Self {
        Self { counts, ..self }
    }

    /// Sets the bytes in one element.
    #[must_use]
    pub fn element_size(self, element_size: usize) -> Self {
        Self { element_size, ..self }
    }

    /// Sets the root.
    #[must_use]
    pub fn root(self, root: usize) -> Self {
        Self { root, ..self }
    }

    /// Sets the ranks and their nodes.
    #[must_use]
    pub fn topology(self, topology: Topology) -> Self {
        Self { topology, ..self }
    }

    /// Sets whether the operator may be applied in any order.
    #[must_use]
    pub fn commutative(self, commutative: bool) -> Self {
        Self { commutative, ..self }
    }

    /// Sets whether the call is in place.
    #[must_use]
    pub fn in_place(self, in_place: bool) -> Self {
        Self { in_place, ..self }
    }

    /// The number of ranks.
    pub fn ranks(&self) -> usize {
        self.topology.ranks()
    }
}
