//! Exchanges and shuffles that run alike in the simulator and on MPI.

#![allow(dead_code, reason = "each test binary uses a part")]

mod exchange;
mod shuffle;

use collecta::{Comm, Rank};

pub use exchange::*;
pub use shuffle::*;

pub type Messages = Vec<(Rank, Vec<u32>)>;

/// Who sends how much to whom. Every rank can work out all of it.
#[derive(Clone, Copy, Debug)]
pub enum Pattern {
    /// Each pair talks with this chance in 100, a rank to itself too.
    Random {
        percent: u32,
        seed: u64,
    },
    AllTo(Rank),
    AllFrom(Rank),
}

impl Pattern {
    /// From empty to dense.
    pub fn all(seed: u64, ranks: Rank) -> impl Iterator<Item = Self> {
        let random = [0, 15, 50, 100].map(|percent| Self::Random { percent, seed });
        let one = (seed % ranks as u64) as Rank;
        random.into_iter().chain([Self::AllTo(one), Self::AllFrom(one)])
    }

    pub fn message(self, from: Rank, to: Rank) -> Option<Vec<u32>> {
        let pair = (from as u64) << 16 | to as u64;
        let seed = if let Self::Random { seed, .. } = self { seed } else { 0 };
        let mut random = fastrand::Rng::with_seed(seed << 32 | pair);
        let talks = match self {
            Self::Random { percent, .. } => random.u32(..100) < percent,
            Self::AllTo(one) => to == one,
            Self::AllFrom(one) => from == one,
        };
        let len = [0, 1, 2, 7, 8, 40, 300, 1100][random.usize(..8)];
        talks.then(|| (0..len).map(|_| random.u32(..)).collect())
    }

    /// By descending destination, so that no mode can rely on the caller's order.
    pub fn outgoing(self, comm: &Comm) -> Messages {
        (0..comm.size()).rev().filter_map(|to| Some((to, self.message(comm.rank(), to)?))).collect()
    }

    pub fn incoming(self, comm: &Comm) -> Messages {
        (0..comm.size()).filter_map(|from| Some((from, self.message(from, comm.rank())?))).collect()
    }

    pub fn total_messages(self, ranks: Rank) -> usize {
        let pairs = (0..ranks).flat_map(|from| (0..ranks).map(move |to| (from, to)));
        pairs.filter_map(|(from, to)| self.message(from, to)).count()
    }
}

pub fn peers_of<M>(messages: &[(Rank, M)]) -> Vec<Rank> {
    messages.iter().map(|&(peer, _)| peer).collect()
}
