//! The plans of one communicator's recent calls.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::identity::hash;
use super::plan::Plan;
use crate::Error;

/// Everything that a call's plan depends on. Two calls with equal keys share a plan.
#[derive(Clone, Copy, Hash)]
pub(crate) struct PlanKey<'a> {
    pub words: [usize; 7],
    pub lists: [&'a [usize]; 2],
}

struct Entry {
    words: [usize; 7],
    lists: [Box<[usize]>; 2],
    plan: Arc<Plan>,
}

impl Entry {
    #[inline(always)]
    fn is_for(&self, key: &PlanKey<'_>) -> bool {
        // Most lists are empty, and comparing those as slices would still call `memcmp`.
        let same = |ours: &[usize], theirs: &[usize]| {
            ours.len() == theirs.len() && (ours.is_empty() || ours == theirs)
        };
        // As a whole the arrays would be compared by a call.
        let [a, b, c, d, e, f, m] = self.words;
        let [g, h, i, j, k, l, n] = key.words;
        (a, b, c, d, e, f, m) == (g, h, i, j, k, l, n)
            && same(&self.lists[0], key.lists[0])
            && same(&self.lists[1], key.lists[1])
    }
}

#[derive(Default)]
pub(super) struct PlanCache {
    entries: Vec<Entry>,
    by_hash: FxHashMap<u64, usize>,
    latest: usize,
    weight: usize,
}

impl PlanCache {
    /// Past either of these the cache starts afresh, so ever-changing calls cannot fill memory.
    const MAX_PLANS: usize = 512;
    const MAX_WEIGHT: usize = 1 << 18;

    #[inline(always)]
    pub fn get_or_compile(
        &mut self,
        key: &PlanKey<'_>,
        compile: impl FnOnce() -> Result<Plan, Error>,
    ) -> Result<&Arc<Plan>, Error> {
        if !self.holds(self.latest, key) {
            self.find_or_compile(key, compile)?;
        }
        Ok(&self.entries[self.latest].plan)
    }

    #[inline(always)]
    fn holds(&self, position: usize, key: &PlanKey<'_>) -> bool {
        self.entries.get(position).is_some_and(|entry| entry.is_for(key))
    }

    #[inline(never)]
    fn find_or_compile(
        &mut self,
        key: &PlanKey<'_>,
        compile: impl FnOnce() -> Result<Plan, Error>,
    ) -> Result<(), Error> {
        let hash = hash(key);
        match self.by_hash.get(&hash) {
            Some(&position) if self.holds(position, key) => self.latest = position,
            _ => self.insert(hash, key, compile()?),
        }
        Ok(())
    }

    #[cold]
    fn insert(&mut self, hash: u64, key: &PlanKey<'_>, plan: Plan) {
        if self.entries.len() >= Self::MAX_PLANS || self.weight > Self::MAX_WEIGHT {
            *self = Self::default();
        }
        self.weight += plan.links.len() + (key.lists[0].len() + key.lists[1].len()) / 16;
        self.latest = self.entries.len();
        self.by_hash.insert(hash, self.latest);
        self.entries.push(Entry {
            words: key.words,
            lists: key.lists.map(Box::from),
            plan: Arc::new(plan),
        });
    }
}
