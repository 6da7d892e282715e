//! The counts and buffer lengths that follow from a problem, and whether it makes sense.

use super::Collective::*;
use super::{Counts, PlanError, Problem};

/// No allocation can be larger.
pub(super) const MAX_BYTES: usize = isize::MAX as usize;

fn sum(counts: impl IntoIterator<Item = usize>) -> usize {
    counts.into_iter().fold(0, usize::saturating_add)
}

fn entry(counts: &[usize], index: usize) -> usize {
    counts.get(index).copied().unwrap_or(0)
}

/// None of these panics. Their results mean something only if [`Problem::validate`] passes.
impl Problem {
    /// The most ranks that can be planned for.
    pub const MAX_RANKS: usize = 1 << 24;

    /// The elements in the block of `rank`, or in the whole buffer of a one-buffer collective.
    ///
    /// Where each pair has a block, see `send_count`.
    #[doc(hidden)]
    pub fn block_count(&self, rank: usize) -> usize {
        match &self.counts {
            _ if self.collective == Barrier => 0,
            Counts::Uniform(count) | Counts::Own(count) => *count,
            Counts::PerRank(counts) => entry(counts, rank),
            Counts::PerPeer { .. } | Counts::Matrix(_) => 0,
        }
    }

    /// The elements that `from` has for `to` in an alltoall. [`Counts::PerPeer`] are `from`'s.
    pub(crate) fn send_count(&self, from: usize, to: usize) -> usize {
        match &self.counts {
            Counts::PerPeer { send, .. } => entry(send, to),
            Counts::Matrix(all) => entry(all, from.saturating_mul(self.ranks()).saturating_add(to)),
            _ => self.block_count(to),
        }
    }

    /// The elements that `to` expects of `from` in an alltoall. [`Counts::PerPeer`] are `to`'s.
    pub(crate) fn recv_count(&self, from: usize, to: usize) -> usize {
        match &self.counts {
            Counts::PerPeer { recv, .. } => entry(recv, from),
            _ => self.send_count(from, to),
        }
    }

    /// The bytes in the send buffer of `rank`.
    pub fn input_len(&self, rank: usize) -> usize {
        let is_root = rank == self.root;
        self.bytes(match self.collective {
            Barrier | Broadcast | Reduce | Allreduce | Scan | Exscan => 0,
            Gather | Gatherv if is_root && self.in_place => 0,
            Gather | Gatherv => self.block_count(rank),
            Scatter | Scatterv if is_root => self.total_count(),
            Scatter | Scatterv => 0,
            _ if self.in_place => 0,
            Allgather | Allgatherv => self.block_count(rank),
            Alltoall | Alltoallv | Alltoallw => self.total(|to| self.send_count(rank, to)),
            ReduceScatter | ReduceScatterBlock => self.total_count(),
        })
    }

    /// The bytes in the receive buffer of `rank`, or in its only buffer.
    pub fn output_len(&self, rank: usize) -> usize {
        let is_root = rank == self.root;
        self.bytes(match self.collective {
            Gather | Gatherv if !is_root => 0,
            Scatter | Scatterv if is_root && self.in_place => 0,
            Gather | Gatherv | Allgather | Allgatherv => self.total_count(),
            ReduceScatter | ReduceScatterBlock if self.in_place => self.total_count(),
            Alltoall | Alltoallv | Alltoallw => self.total(|from| self.recv_count(from, rank)),
            _ => self.block_count(rank),
        })
    }

    /// The count that all ranks know alike, and that a rule may therefore test.
    ///
    /// It is one block of `alltoall`, `gather` and `scatter`, all blocks of an allgather or a
    /// reduce-scatter, and otherwise the whole buffer. `gatherv`, `scatterv`, `alltoallv` and
    /// `alltoallw` have none.
    #[doc(hidden)]
    pub fn agreed_count(&self) -> Option<usize> {
        match self.collective {
            Gatherv | Scatterv | Alltoallv | Alltoallw => None,
            Allgather | Allgatherv | ReduceScatter | ReduceScatterBlock => Some(self.total_count()),
            _ => Some(self.block_count(0)),
        }
    }

    /// [`Problem::agreed_count`] in bytes.
    #[doc(hidden)]
    pub fn agreed_size(&self) -> Option<usize> {
        self.agreed_count().map(|count| self.bytes(count))
    }

    /// Whether every rank's block has the same count.
    pub(crate) fn has_equal_blocks(&self) -> bool {
        match &self.counts {
            Counts::PerRank(counts) => counts.windows(2).all(|pair| pair[0] == pair[1]),
            _ => true,
        }
    }

    /// Checks the ranks, the root, the form and length of the counts, and that buffers can exist.
    pub fn validate(&self) -> Result<(), PlanError> {
        let (root, ranks) = (self.root, self.ranks());
        if !(1..=Self::MAX_RANKS).contains(&ranks) {
            return Err(PlanError::Ranks(ranks));
        }
        if root >= ranks {
            return Err(PlanError::Root { root, ranks });
        }
        if self.element_size == 0 {
            return Err(PlanError::EmptyElement);
        }
        self.validate_counts()?;
        let largest = match &self.counts {
            Counts::Matrix(all) => self.bytes(sum(all.iter().copied())),
            Counts::Own(count) => self.bytes(*count),
            _ => self.input_len(root).max(self.output_len(root)),
        };
        if largest > MAX_BYTES { Err(PlanError::TooLarge) } else { Ok(()) }
    }

    /// Checks what depends on whose schedule is wanted.
    pub(super) fn validate_rank(&self, rank: usize) -> Result<(), PlanError> {
        let ranks = self.ranks();
        match self.counts {
            _ if rank >= ranks => Err(PlanError::Rank { rank, ranks }),
            Counts::Own(_) if rank == self.root => {
                Err(self.needs("a count for each rank on the root"))
            }
            Counts::PerPeer { .. } | Counts::Matrix(_) => {
                let shared_blocks = if self.in_place { 0..ranks } else { rank..rank + 1 };
                shared_blocks.into_iter().try_for_each(|peer| {
                    let (send, recv) = (self.send_count(rank, peer), self.recv_count(peer, rank));
                    let unequal = PlanError::UnequalCounts { rank, peer, send, recv };
                    if send == recv { Ok(()) } else { Err(unequal) }
                })
            }
            _ => Ok(()),
        }
    }

    fn validate_counts(&self) -> Result<(), PlanError> {
        let ranks = self.ranks();
        let has_length = |what, counts: &[usize], expected| match counts.len() {
            found if found == expected => Ok(()),
            found => Err(PlanError::CountsLength { what, expected, found }),
        };
        match (self.collective, &self.counts) {
            (_, Counts::Uniform(_)) | (Gatherv | Scatterv, Counts::Own(_)) => Ok(()),
            (Gatherv | Scatterv | Allgatherv | ReduceScatter, Counts::PerRank(counts)) => {
                has_length("counts (one for each rank)", counts, ranks)
            }
            (Gatherv | Scatterv | Allgatherv | ReduceScatter, _) => {
                Err(self.needs("a count for each rank"))
            }
            (Alltoallv | Alltoallw, Counts::PerPeer { send, recv }) => {
                has_length("send counts (one for each rank)", send, ranks)?;
                has_length("receive counts (one for each rank)", recv, ranks)
            }
            (Alltoallv | Alltoallw, Counts::Matrix(all)) => {
                has_length("counts (one for each pair of ranks)", all, ranks.saturating_mul(ranks))
            }
            (Alltoallv | Alltoallw, _) => Err(self.needs("a count for each pair of ranks")),
            _ => Err(self.needs("a single count")),
        }
    }

    pub(super) fn needs(&self, expected: &'static str) -> PlanError {
        PlanError::CountsForm { collective: self.collective, expected }
    }

    fn bytes(&self, count: usize) -> usize {
        count.saturating_mul(self.element_size)
    }

    fn total_count(&self) -> usize {
        self.total(|rank| self.block_count(rank))
    }

    /// Adds up a count over the ranks, in constant time if there is only one count.
    fn total(&self, count: impl Fn(usize) -> usize) -> usize {
        match self.counts {
            Counts::Uniform(count) | Counts::Own(count) => count.saturating_mul(self.ranks()),
            _ => sum((0..self.ranks().min(Self::MAX_RANKS)).map(count)),
        }
    }
}
