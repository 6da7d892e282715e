//! The plans of one communicator's recent calls.

use std::sync::Arc;

use lru::LruCache;
use rustc_hash::FxBuildHasher;

use super::Plan;
use crate::engine::call::hash;
use crate::engine::launch::Launch;
use crate::engine::settings::Limits;
use crate::schedule::Packing;

/// With the launch's lists, everything that its plan depends on.
type Words = [usize; 6];

#[inline(always)]
fn words_of(launch: &Launch<'_>) -> Words {
    let (call, Packing { input, output, keeps_output }) = (&launch.call, launch.packing());
    let flags = usize::from(input) << 2 | usize::from(output) << 1 | usize::from(keeps_output);
    [
        (call.root.unwrap_or(0) as usize) << 11 | usize::from(call.kind.0) << 3 | flags,
        std::ptr::from_ref(call.element).addr(),
        call.operator.map_or(0, |operator| std::ptr::from_ref(operator).addr()),
        launch.input.len(call.element.size),
        launch.output.len(call.element.size),
        launch.variant,
    ]
}

struct Entry {
    words: Words,
    lists: [Box<[usize]>; 2],
    plan: Arc<Plan>,
}

impl Entry {
    #[inline(always)]
    fn is_for(&self, words: &Words, lists: &[&[usize]; 2]) -> bool {
        // Compared as slices, these would each cost a call of `memcmp`, though most lists are empty.
        let same = |ours: &[usize], theirs: &[usize]| {
            ours.len() == theirs.len() && (ours.is_empty() || ours == theirs)
        };
        self.words.iter().zip(words).fold(0, |differences, (a, b)| differences | a ^ b) == 0
            && same(&self.lists[0], lists[0])
            && same(&self.lists[1], lists[1])
    }

    fn bytes(&self) -> usize {
        self.plan.bytes() + self.lists.iter().map(|list| size_of_val(&**list)).sum::<usize>()
    }
}

#[derive(Default)]
pub(crate) struct PlanCache {
    /// At hand, so that a repeated call hashes nothing.
    latest: Option<Arc<Entry>>,
    /// By the hash of their keys.
    all: Option<LruCache<u64, Arc<Entry>, FxBuildHasher>>,
    bytes: usize,
}

impl PlanCache {
    /// Makes the launch's plan the latest, and returns whether there is one.
    #[inline(always)]
    pub fn find(&mut self, launch: &Launch<'_>) -> bool {
        let words = words_of(launch);
        self.latest.as_ref().is_some_and(|entry| entry.is_for(&words, &launch.lists))
            || self.find_earlier(words, launch.lists)
    }

    #[inline(never)]
    fn find_earlier(&mut self, words: Words, lists: [&[usize]; 2]) -> bool {
        let key = hash((words, lists));
        let found = self.all.as_mut().and_then(|all| all.get(&key));
        let Some(entry) = found.filter(|entry| entry.is_for(&words, &lists)) else { return false };
        self.latest = Some(entry.clone());
        true
    }

    #[inline(always)]
    pub fn latest(&self) -> Option<&Arc<Plan>> {
        self.latest.as_ref().map(|entry| &entry.plan)
    }

    /// Adds the launch's plan, as the latest.
    #[cold]
    pub fn insert(&mut self, launch: &Launch<'_>, plan: Plan, limits: &Limits) {
        let (words, lists) = (words_of(launch), launch.lists);
        let entry = Arc::new(Entry { words, lists: lists.map(Box::from), plan: Arc::new(plan) });
        let all = self.all.get_or_insert_with(|| LruCache::unbounded_with_hasher(FxBuildHasher));
        self.bytes += entry.bytes();
        self.bytes -= all.put(hash((words, lists)), entry.clone()).map_or(0, |old| old.bytes());
        while all.len() > limits.plans || all.len() > 1 && self.bytes > limits.plan_bytes {
            self.bytes -= all.pop_lru().map_or(0, |(_, old)| old.bytes());
        }
        self.latest = Some(entry);
    }
}
