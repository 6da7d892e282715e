//! The plans of one communicator's recent calls.

use std::sync::Arc;

use lru::LruCache;
use rustc_hash::FxBuildHasher;

use super::Plan;
use crate::buffer::Binding;
use crate::engine::call::hash;
use crate::engine::launch::Gist;
use crate::engine::settings::Limits;

type Words = [usize; 6];

/// Everything that a call's first plan depends on.
#[derive(Clone, Copy)]
pub(crate) struct PlanKey<'a> {
    words: Words,
    lists: [&'a [usize]; 2],
}

impl<'a> PlanKey<'a> {
    #[inline(always)]
    pub fn new(gist: Gist<'a>, buffers: [&Binding; 2]) -> Self {
        let [input, output] = [buffers[0].layout.is_some(), buffers[1].layout.is_some()];
        let flags =
            usize::from(input) << 2 | usize::from(output) << 1 | usize::from(gist.keeps_output);
        let words = [
            (gist.root.unwrap_or(0) as usize) << 11 | usize::from(gist.kind.0) << 3 | flags,
            std::ptr::from_ref(gist.element).addr(),
            gist.operator.map_or(0, |operator| std::ptr::from_ref(operator).addr()),
            buffers[0].len(gist.element.size),
            buffers[1].len(gist.element.size),
            gist.variant,
        ];
        Self { words, lists: gist.lists }
    }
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

/// How many plans are at hand without hashing or counting references. A loop makes a few calls.
const WAYS: usize = 8;

/// Names a plan that is at hand, until the cache is next searched or added to.
#[derive(Clone, Copy, Default)]
pub(crate) struct Way(usize);

#[derive(Default)]
pub(crate) struct PlanCache {
    /// By the hash of their keys.
    all: Option<LruCache<u64, Arc<Entry>, FxBuildHasher>>,
    bytes: usize,
    at_hand: [Option<Arc<Entry>>; WAYS],
    /// The way that was last found, and the one to fill next.
    latest: usize,
    next: usize,
}

impl PlanCache {
    #[inline(always)]
    pub fn find(&mut self, key: &PlanKey<'_>) -> Option<Way> {
        let way = self.latest % WAYS;
        match &self.at_hand[way] {
            Some(entry) if entry.is_for(&key.words, &key.lists) => Some(Way(way)),
            _ => self.search(key),
        }
    }

    #[inline(never)]
    fn search(&mut self, &PlanKey { words, lists }: &PlanKey<'_>) -> Option<Way> {
        let is_it =
            |entry: &&Arc<Entry>| entry.words[0] == words[0] && entry.is_for(&words, &lists);
        if let Some(way) =
            self.at_hand.iter().position(|entry| entry.as_ref().filter(is_it).is_some())
        {
            self.latest = way;
            return Some(Way(way));
        }
        let entry = self.all.as_mut()?.get(&hash((words, lists))).filter(is_it)?.clone();
        Some(self.keep_at_hand(entry))
    }

    fn keep_at_hand(&mut self, entry: Arc<Entry>) -> Way {
        self.latest = self.next;
        self.next = (self.next + 1) % WAYS;
        self.at_hand[self.latest] = Some(entry);
        Way(self.latest)
    }

    #[inline(always)]
    pub fn get(&self, way: Way) -> Option<&Arc<Plan>> {
        self.at_hand[way.0 % WAYS].as_ref().map(|entry| &entry.plan)
    }

    #[cold]
    pub fn insert(
        &mut self,
        PlanKey { words, lists }: PlanKey<'_>,
        plan: Plan,
        limits: &Limits,
    ) -> Way {
        let entry = Arc::new(Entry { words, lists: lists.map(Box::from), plan: Arc::new(plan) });
        let all = self.all.get_or_insert_with(|| LruCache::unbounded_with_hasher(FxBuildHasher));
        self.bytes += entry.bytes();
        self.bytes -= all.put(hash((words, lists)), entry.clone()).map_or(0, |old| old.bytes());
        while (all.len() > limits.plans || all.len() > 1 && self.bytes > limits.plan_bytes)
            && let Some((_, oldest)) = all.pop_lru()
        {
            self.bytes -= oldest.bytes();
            self.at_hand
                .iter_mut()
                .for_each(|way| drop(way.take_if(|it| Arc::ptr_eq(it, &oldest))));
        }
        self.keep_at_hand(entry)
    }
}
