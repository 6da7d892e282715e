//! The ranks of a communicator.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use crate::transport::{Link, Links, ProcessId};

/// A map from a communicator's ranks to the processes of its wire, and this process's place in it.
pub(crate) struct Group {
    pub rank: usize,
    pub size: usize,
    members: Members,
    links: Links,
}

enum Members {
    /// From this one on. That takes no memory, however large the job.
    Consecutive(ProcessId),
    /// With the reverse map, which only errors and exchanges need.
    Listed(Box<[ProcessId]>, OnceLock<FxHashMap<ProcessId, usize>>),
}

impl Group {
    /// `members` must have the process of `rank`, and `links` must reach them all.
    pub fn new(
        rank: usize,
        members: impl Iterator<Item = ProcessId> + Clone,
        links: Links,
    ) -> Arc<Self> {
        let first = members.clone().next().unwrap_or(ProcessId(0));
        let size = members.clone().count();
        let members = match members.clone().zip(first.0..).all(|(member, next)| member.0 == next) {
            true => Members::Consecutive(first),
            false => Members::Listed(members.collect(), OnceLock::new()),
        };
        Arc::new(Self { rank, size, members, links })
    }

    /// The group of these ranks, in which this process comes at `rank`.
    pub fn part(&self, rank: usize, members: &[usize]) -> Arc<Self> {
        Self::new(rank, members.iter().map(|&member| self.process(member)), self.links.clone())
    }

    pub fn process(&self, rank: usize) -> ProcessId {
        match &self.members {
            Members::Consecutive(first) => ProcessId(first.0 + rank as u32),
            Members::Listed(members, _) => members[rank],
        }
    }

    pub fn processes(&self) -> impl Iterator<Item = ProcessId> {
        (0..self.size).map(|rank| self.process(rank))
    }

    pub fn link(&self, rank: usize) -> Link {
        (self.links)(self.process(rank))
    }

    /// The rank of a member. Only members know the context that leads a frame to this group.
    pub fn rank_of(&self, process: ProcessId) -> usize {
        match &self.members {
            Members::Consecutive(first) => process.0.wrapping_sub(first.0) as usize,
            Members::Listed(_, ranks) => {
                let ranks = ranks.get_or_init(|| self.processes().zip(0..).collect());
                ranks.get(&process).copied().unwrap_or(usize::MAX)
            }
        }
    }
}
