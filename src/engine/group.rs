//! The ranks of a communicator.

use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use crate::transport::ProcessId;

/// A map from a communicator's ranks to processes, and this process's place in it.
#[derive(Debug)]
pub(crate) struct Group {
    pub rank: usize,
    pub size: usize,
    /// `None` for the world, which so takes no memory.
    members: Option<Box<[ProcessId]>>,
    ranks: OnceLock<FxHashMap<ProcessId, usize>>,
}

impl Group {
    pub fn world(me: ProcessId, size: usize) -> Arc<Self> {
        Arc::new(Self { rank: me.0 as usize, size, members: None, ranks: OnceLock::new() })
    }

    pub fn listed(rank: usize, members: Box<[ProcessId]>) -> Arc<Self> {
        Arc::new(Self { rank, size: members.len(), members: Some(members), ranks: OnceLock::new() })
    }

    pub fn process(&self, rank: usize) -> ProcessId {
        self.members.as_ref().map_or(ProcessId(rank as u32), |members| members[rank])
    }

    pub fn processes(&self) -> impl Iterator<Item = ProcessId> {
        (0..self.size).map(|rank| self.process(rank))
    }

    /// The rank of a member. Only members know the context that leads a frame to this group.
    pub fn rank_of(&self, process: ProcessId) -> usize {
        let listed = self.members.as_ref().and_then(|_| {
            self.ranks.get_or_init(|| self.processes().zip(0..).collect()).get(&process)
        });
        listed.copied().unwrap_or(process.0 as usize)
    }
}
