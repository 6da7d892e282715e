//! Virtual time, and whose turn it is. One rank runs at a time, so a seed replays a run exactly.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustc_hash::FxHashMap;

use super::Traffic;
use crate::buffer::RawBytes;
use crate::transport::{Header, Link, ProcessId, Tag, Token};
use crate::{Error, ErrorKind};

/// Far enough for any test, and near enough that the clock cannot overflow.
const LONGEST_SLEEP: Duration = Duration::from_secs(1 << 32);

/// Something that a rank's poll will find once its time has come.
pub(super) enum Delivery {
    Frame {
        from: ProcessId,
        header: Header,
        payload: Vec<u8>,
    },
    FrameSent(ProcessId, Token, Result<(), Error>),
    /// The number is the transfer's key in [`Inner::copies`].
    BulkSent(u64, Token, Result<(), Error>),
    BulkReceived(u64, Tag, Result<(), Error>),
}

#[derive(Default)]
pub(super) struct Rank {
    /// By time, then in the order of posting.
    pub inbox: BTreeMap<(Duration, u64), Delivery>,
    /// When the latest frame from each sender arrives, which the next must not precede.
    pub latest_frame: FxHashMap<ProcessId, Duration>,
    pub posted: BTreeMap<u32, RawBytes>,
    pub traffic: Traffic,
    /// Its place in the agenda, and whether a delivery brings that forward.
    asleep: Option<(Duration, u32, bool)>,
}

pub(super) struct Inner {
    pub now: Duration,
    pub random: fastrand::Rng,
    pub ranks: Vec<Rank>,
    /// Matched bulk transfers. The bytes move when the first side learns of it, and no sooner.
    pub copies: FxHashMap<u64, (RawBytes, RawBytes)>,
    pub serial: u64,
    /// The latest time at which something happened, or is due to, that could end a wait.
    pub active_until: Duration,
    /// Once set, every poll fails with this, so that every rank comes to an end.
    pub halted: Option<Error>,
    agenda: BTreeSet<(Duration, u32, usize)>,
    running: Option<usize>,
    arrivals_at_meetings: usize,
}

pub(crate) struct World {
    inner: Mutex<Inner>,
    turns: Vec<Condvar>,
    patience: Duration,
}

impl Inner {
    /// Mostly a few microseconds, now and then far more.
    pub fn delay(&mut self) -> Duration {
        let most = if self.random.u8(..16) == 0 { 300_000 } else { 10_000 };
        Duration::from_nanos(self.random.u64(1..most))
    }

    pub fn post(&mut self, rank: usize, at: Duration, delivery: Delivery) {
        self.serial += 1;
        self.ranks[rank].inbox.insert((at, self.serial), delivery);
        if self.ranks[rank].asleep.is_some_and(|(until, _, light)| light && at < until) {
            self.schedule(rank, at, true);
        }
    }

    fn schedule(&mut self, rank: usize, at: Duration, light: bool) {
        let order = self.random.u32(..);
        if let Some((old, old_order, _)) = self.ranks[rank].asleep.replace((at, order, light)) {
            self.agenda.remove(&(old, old_order, rank));
        }
        self.agenda.insert((at, order, rank));
    }

    pub fn halt(&mut self, error: Error) {
        for rank in 0..self.ranks.len() {
            for tag in std::mem::take(&mut self.ranks[rank].posted).into_keys() {
                self.post(rank, self.now, Delivery::BulkReceived(0, Tag(tag), Err(error.clone())));
            }
        }
        self.active_until = self.active_until.max(self.now);
        self.halted.get_or_insert(error);
    }
}

impl World {
    pub fn new(ranks: usize, seed: u64, patience: Duration) -> Self {
        let mut inner = Inner {
            now: Duration::ZERO,
            random: fastrand::Rng::with_seed(seed),
            ranks: std::iter::repeat_with(Rank::default).take(ranks).collect(),
            copies: FxHashMap::default(),
            serial: 0,
            active_until: Duration::ZERO,
            halted: None,
            agenda: BTreeSet::new(),
            running: None,
            arrivals_at_meetings: 0,
        };
        for rank in 0..ranks {
            let start = inner.delay();
            inner.schedule(rank, start, false);
        }
        Self {
            inner: Mutex::new(inner),
            turns: std::iter::repeat_with(Condvar::new).take(ranks).collect(),
            patience,
        }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Inner> {
        self.inner.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Limits drawn from the seed, so that small messages take every path that large ones do.
    pub fn draw_link(&self, buffering: bool) -> Link {
        let random = &mut self.lock().random;
        let mut one_of = |choices: &[usize]| choices[random.usize(..choices.len())];
        let frame = one_of(&[64, 1 << 10, 16 << 10]);
        let eager_below = one_of(&[frame / 4, frame + 1, 4 * frame + 1]);
        let mut bulk_from = || one_of(&[1, frame, 16 * frame]);
        Link {
            lane: None,
            frame,
            eager_below: if buffering { eager_below } else { 0 },
            bulk_from: bulk_from(),
            swap_bulk_from: bulk_from(),
            fused_bulk_from: bulk_from(),
            // One width, because adapting it would read the real clock.
            window: [one_of(&[8, 64]) * frame; 2].into(),
        }
    }

    /// Gives the turn to the rank that is due first.
    pub fn pass_turn(&self) {
        self.hand_over(&mut self.lock());
    }

    fn hand_over(&self, inner: &mut Inner) {
        inner.running = inner.agenda.pop_first().map(|(at, _, rank)| {
            inner.now = inner.now.max(at);
            inner.ranks[rank].asleep = None;
            self.turns[rank].notify_one();
            rank
        });
    }

    pub fn await_turn(&self, rank: usize) {
        drop(self.turns[rank].wait_while(self.lock(), |inner| inner.running != Some(rank)));
    }

    /// Lets the others run for `duration`, or in a `light` sleep until a delivery.
    pub fn sleep(&self, rank: usize, duration: Duration, light: bool) {
        let mut inner = self.lock();
        let mut until = inner.now + duration.min(LONGEST_SLEEP);
        if light {
            until = inner.ranks[rank].inbox.keys().next().map_or(until, |&(due, _)| due.min(until));
        } else {
            inner.active_until = inner.active_until.max(until);
        }
        if inner.now.saturating_sub(inner.active_until) > self.patience {
            inner.halt(Error::new(
                ErrorKind::Deadlock,
                "deadlock: every simulated rank waits, and nothing is on its way",
            ));
        }
        inner.schedule(rank, until, light);
        self.hand_over(&mut inner);
        drop(inner);
        self.await_turn(rank);
    }

    /// Joins the next barrier over all ranks, and returns its test.
    pub fn meet(&self) -> impl FnMut() -> bool {
        let mut inner = self.lock();
        inner.arrivals_at_meetings += 1;
        inner.active_until = inner.active_until.max(inner.now);
        let complete = inner.arrivals_at_meetings.next_multiple_of(self.turns.len());
        move || self.lock().arrivals_at_meetings >= complete
    }

    /// Fails every operation from now on.
    pub fn halt(&self, error: Error) {
        self.lock().halt(error);
    }

    /// Lets only the first `ranks` take part, for when no thread could be had for the next.
    pub fn abandon_from(&self, ranks: usize) {
        let mut inner = self.lock();
        inner.agenda.retain(|&(_, _, rank)| rank < ranks);
        inner.ranks[ranks..].iter_mut().for_each(|rank| rank.asleep = None);
    }

    pub fn halted(&self) -> Option<Error> {
        self.lock().halted.clone()
    }

    pub fn now(&self) -> Duration {
        self.lock().now
    }

    pub fn traffic(&self, rank: usize) -> Traffic {
        self.lock().ranks[rank].traffic
    }
}
