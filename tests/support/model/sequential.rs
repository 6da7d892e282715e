//! What each rank brings to a case and what it must get, with blocks back to back.

use std::ops::Range;

use collecta::algorithms::Collective::*;

use super::{Case, Operator};

/// Composes two maps x → ax + b on `u32`, `first` first. Each has a in its high half and b in its low.
pub fn compose(first: u64, second: u64) -> u64 {
    let [[a, b], [c, d]] = [first, second].map(|map| [(map >> 32) as u32, map as u32]);
    u64::from(c.wrapping_mul(a)) << 32 | u64::from(c.wrapping_mul(b).wrapping_add(d))
}

/// Where block `index` lies.
pub(super) fn span(counts: &[usize], index: usize) -> Range<usize> {
    let start = counts[..index].iter().sum();
    start..start + counts[index]
}

impl Case {
    fn varied_count(&self, key: usize) -> usize {
        let may_vary = matches!(
            self.collective,
            Gatherv | Scatterv | Allgatherv | Alltoallv | Alltoallw | ReduceScatter
        );
        let choices = [self.count, 0, self.count + 1, self.count / 2, self.count];
        choices[if self.uneven && may_vary { (key + self.salt as u8 as usize) % 5 } else { 0 }]
    }

    /// In place, a pair exchanges equal blocks.
    fn pair_count(&self, from: usize, to: usize) -> usize {
        self.varied_count(from + if self.in_place { to } else { 2 * to })
    }

    /// Each rank's block in a gather, scatter or reduce-scatter.
    pub fn counts(&self) -> Vec<usize> {
        (0..self.ranks).map(|rank| self.varied_count(rank)).collect()
    }

    /// The blocks that a rank sends in an alltoall.
    pub fn send_counts(&self, rank: usize) -> Vec<usize> {
        (0..self.ranks).map(|to| self.pair_count(rank, to)).collect()
    }

    /// The blocks that a rank receives in an alltoall.
    pub fn recv_counts(&self, rank: usize) -> Vec<usize> {
        (0..self.ranks).map(|from| self.pair_count(from, rank)).collect()
    }

    fn values(&self, rank: usize, places: Range<usize>) -> impl Iterator<Item = u64> + use<> {
        let start = self.salt.wrapping_add((rank as u64 + 1) << 40);
        places.map(move |place| {
            let mixed = start.wrapping_add(place as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            // An odd factor keeps a composition from losing its earlier maps.
            (mixed ^ mixed >> 29) | 1 << 32
        })
    }

    /// What a rank contributes.
    pub fn input(&self, rank: usize) -> Vec<u64> {
        let len = match self.collective {
            Barrier => 0,
            Broadcast | Reduce | Allreduce | Scan | Exscan => self.count,
            Gather | Gatherv | Allgather | Allgatherv => self.varied_count(rank),
            Scatter | Scatterv if rank != self.root => 0,
            Scatter | Scatterv | ReduceScatter | ReduceScatterBlock => self.counts().iter().sum(),
            Alltoall | Alltoallv | Alltoallw => self.send_counts(rank).iter().sum(),
            other => panic!("the model has no {other}"),
        };
        self.values(rank, 0..len).collect()
    }

    /// What a rank ends up with.
    pub fn result(&self, rank: usize) -> Vec<u64> {
        let (everyone, whole) = (0..self.ranks, 0..self.count);
        match self.collective {
            Barrier => Vec::new(),
            Broadcast => self.input(self.root),
            Gather | Gatherv if rank != self.root => Vec::new(),
            Gather | Gatherv | Allgather | Allgatherv => {
                everyone.flat_map(|from| self.input(from)).collect()
            }
            Scatter | Scatterv => self.values(self.root, span(&self.counts(), rank)).collect(),
            Alltoall | Alltoallv | Alltoallw => everyone
                .flat_map(|from| self.values(from, span(&self.send_counts(from), rank)))
                .collect(),
            Reduce if rank != self.root => self.input(rank),
            Reduce | Allreduce => self.fold(self.ranks, whole),
            ReduceScatter | ReduceScatterBlock => self.fold(self.ranks, span(&self.counts(), rank)),
            Scan => self.fold(rank + 1, whole),
            Exscan => self.fold(rank.max(1), whole),
            other => panic!("the model has no {other}"),
        }
    }

    /// Combines the elements at `places` of the first `ranks` ranks, from left to right.
    fn fold(&self, ranks: usize, places: Range<usize>) -> Vec<u64> {
        let combine = if self.operator == Operator::Ordered { compose } else { u64::wrapping_add };
        let mut folded = Vec::from_iter(self.values(0, places.clone()));
        for rank in 1..ranks {
            for (left, right) in folded.iter_mut().zip(self.values(rank, places.clone())) {
                *left = combine(*left, right);
            }
        }
        folded
    }
}
