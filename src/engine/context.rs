//! The engine's side of each communicator: its sequence of operations.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};
use std::sync::Arc;

use rustc_hash::FxHashMap;
use slab::Slab;

use super::cache::PlanCache;
use super::group::Group;
use crate::Error;
use crate::transport::Header;

/// A context's place in this engine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ContextKey(pub(super) usize);

pub(super) struct Context {
    /// The same on every member, and on no other communicator of any of them.
    pub id: u64,
    pub group: Arc<Group>,
    pub cache: PlanCache,
    pub next_sequence: u64,
    /// The sequence numbers and slots of the admitted operations, ascending.
    pub running: VecDeque<(u64, u32)>,
    /// The slots of the latest operations, which wait for room in the window.
    pub queued: VecDeque<u32>,
    /// Whether the last `Comm` is gone, so that no further operation will start.
    pub dropped: bool,
    failures: VecDeque<(u64, Error)>,
}

impl Context {
    const FAILURES_KEPT: usize = 256;

    pub fn next_admitted(&self) -> u64 {
        self.next_sequence - self.queued.len() as u64
    }

    #[inline]
    pub fn position_of(&self, sequence: u64) -> Option<usize> {
        match self.running.front() {
            Some(&(oldest, _)) if oldest == sequence => Some(0),
            _ => self.running.binary_search_by_key(&sequence, |&(running, _)| running).ok(),
        }
    }

    pub fn remember_failure(&mut self, sequence: u64, error: Error) {
        if self.failures.len() == Self::FAILURES_KEPT {
            self.failures.pop_front();
        }
        self.failures.push_back((sequence, error));
    }

    pub fn failure_of(&self, sequence: u64) -> Option<&Error> {
        self.failures.iter().find(|(failed, _)| *failed == sequence).map(|(_, error)| error)
    }
}

/// Where the operation that a frame names has got to on this rank.
#[derive(Clone, Copy)]
pub(super) enum Whereabouts {
    Future,
    Running(u32),
    Past(ContextKey),
}

#[derive(Default)]
pub(super) struct Contexts {
    slab: Slab<Context>,
    by_id: FxHashMap<u64, ContextKey>,
    /// Dropped and idle, but kept for a while to answer late frames.
    closed: VecDeque<ContextKey>,
    /// The context, sequence number and slot of the operation last admitted, while it runs. Most frames are for it.
    pub newest: Option<(u64, u64, u32)>,
}

impl Contexts {
    const CLOSED_KEPT: usize = 1024;

    pub fn open(&mut self, id: u64, group: Arc<Group>) -> ContextKey {
        let key = ContextKey(self.slab.insert(Context {
            id,
            group,
            cache: PlanCache::default(),
            next_sequence: 0,
            running: VecDeque::new(),
            queued: VecDeque::new(),
            dropped: false,
            failures: VecDeque::new(),
        }));
        self.by_id.insert(id, key);
        key
    }

    /// Call when the context is dropped, and after each of its operations ends from then on.
    pub fn close_if_idle(&mut self, key: ContextKey) {
        let context = &mut self[key];
        if !context.running.is_empty() || !context.queued.is_empty() {
            return;
        }
        context.cache = PlanCache::default();
        self.closed.push_back(key);
        if self.closed.len() > Self::CLOSED_KEPT
            && let Some(oldest) = self.closed.pop_front()
        {
            self.by_id.remove(&self.slab.remove(oldest.0).id);
        }
    }

    pub fn find(&self, id: u64) -> Option<&Context> {
        self.by_id.get(&id).map(|&key| &self[key])
    }

    #[inline(always)]
    pub fn locate(&self, header: &Header) -> Whereabouts {
        match self.newest {
            Some((context, sequence, slot))
                if (context, sequence) == (header.context, header.sequence) =>
            {
                Whereabouts::Running(slot)
            }
            _ => self.search(header),
        }
    }

    fn search(&self, header: &Header) -> Whereabouts {
        let Some(&key) = self.by_id.get(&header.context) else { return Whereabouts::Future };
        let context = &self[key];
        match context.position_of(header.sequence) {
            Some(position) => Whereabouts::Running(context.running[position].1),
            None if header.sequence >= context.next_admitted() => Whereabouts::Future,
            None => Whereabouts::Past(key),
        }
    }

    /// The slots of the admitted operations, oldest first within each communicator.
    pub fn running(&self) -> impl Iterator<Item = u32> {
        self.slab.iter().flat_map(|(_, context)| context.running.iter().map(|&(_, slot)| slot))
    }

    pub fn queued(&self) -> impl Iterator<Item = u32> {
        self.slab.iter().flat_map(|(_, context)| context.queued.iter().copied())
    }
}

impl Index<ContextKey> for Contexts {
    type Output = Context;

    #[inline]
    fn index(&self, key: ContextKey) -> &Context {
        &self.slab[key.0]
    }
}

impl IndexMut<ContextKey> for Contexts {
    #[inline]
    fn index_mut(&mut self, key: ContextKey) -> &mut Context {
        &mut self.slab[key.0]
    }
}
