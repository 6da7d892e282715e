//! Virtual time, and whose turn it is. One rank runs at a time, so a seed replays a run exactly.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use rustc_hash::FxHashMap;

use crate::buffer::RawBytes;
use crate::transport::{FrameKind, Header, Link, ProcessId, Tag, Token};
use crate::{Error, ErrorKind};

/// Far enough for any test, and near enough that the clock cannot overflow.
const LONGEST_SLEEP: Duration = Duration::from_secs(1 << 32);

/// After this long with no event, the ranks that only wait look about them less and less often.
const QUIET: Duration = Duration::from_secs(2);
/// The patience that one wait which times out uses up, so that a loop of them still ends.
const COST_OF_TIMEOUT: Duration = Duration::from_millis(1);

/// What one simulated rank has asked of its transport.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// Frames and bulk transfers sent, the engine's own included.
    pub messages: usize,
    /// Their payloads.
    pub bytes: usize,
    /// Sends, posted receives, and polls that found something.
    pub calls: usize,
}

/// Something that a rank's poll will find once its time has come.
pub(super) enum Delivery {
    Frame {
        from: ProcessId,
        header: Header,
        payload: Vec<u8>,
    },
    FrameSent(ProcessId, Token, Result<(), Error>),
    /// The number is the transfer's key in [`Ledger::copies`].
    BulkSent(u64, Token, Result<(), Error>),
    BulkReceived(u64, Tag, Result<usize, Error>),
}

/// A bulk send whose receive has not been posted, with when it is due and how it will end.
pub(super) struct Unmatched {
    pub from: usize,
    pub data: RawBytes,
    pub token: Token,
    pub due: Duration,
    pub result: Result<(), Error>,
}

#[derive(Default)]
pub(super) struct Rank {
    /// By time, then in the order of posting.
    pub inbox: BTreeMap<(Duration, u64), Delivery>,
    /// When the latest frame from each sender arrives, which the next must not precede.
    pub latest_frame: FxHashMap<ProcessId, Duration>,
    pub posted: BTreeMap<u32, RawBytes>,
    pub unmatched: BTreeMap<u32, Unmatched>,
    pub traffic: Traffic,
    /// Whether something besides a delivery has changed for it since it last slept.
    is_nudged: bool,
    /// Its place in the agenda, and whether a delivery brings that forward.
    asleep: Option<(Duration, u32, bool)>,
}

pub(super) struct Ledger {
    pub now: Duration,
    pub random: fastrand::Rng,
    pub ranks: Vec<Rank>,
    /// Matched bulk transfers. The bytes move when the first side learns of it, and no sooner.
    pub copies: FxHashMap<u64, (RawBytes, RawBytes)>,
    pub serial: u64,
    /// The latest time at which something happened, or is due to, that could end a wait.
    active_until: Duration,
    /// The latest such time that was not announced by an alarm.
    last_event: Duration,
    /// When ranks end their sleeps and their timed waits.
    alarms: BTreeSet<Duration>,
    /// Once set, every poll fails with this, so that every rank comes to an end.
    pub halted: Option<Error>,
    agenda: BTreeSet<(Duration, u32, usize)>,
    running: Option<usize>,
    pub arrivals_at_meetings: usize,
}

pub(crate) struct World {
    inner: Mutex<Ledger>,
    turns: Vec<Condvar>,
    patience: Duration,
}

impl Ledger {
    /// Mostly a few microseconds, now and then far more.
    pub fn delay(&mut self) -> Duration {
        let most = if self.random.u8(..16) == 0 { 300_000 } else { 10_000 };
        Duration::from_nanos(self.random.u64(1..most))
    }

    pub fn post(&mut self, rank: usize, at: Duration, delivery: Delivery) {
        self.serial += 1;
        self.ranks[rank].inbox.insert((at, self.serial), delivery);
        self.wake_by(rank, at);
    }

    /// Has a rank look about it soon, for a reason that is no delivery.
    pub fn nudge(&mut self, rank: usize) {
        self.ranks[rank].is_nudged = true;
        let soon = self.now + self.delay();
        self.wake_by(rank, soon);
    }

    fn wake_by(&mut self, rank: usize, at: Duration) {
        if self.ranks[rank].asleep.is_some_and(|(until, _, light)| light && at < until) {
            self.schedule(rank, at, true);
        }
    }

    /// Notes that something happens at this time which could end a wait.
    pub fn count_event(&mut self, at: Duration) {
        self.active_until = self.active_until.max(at);
        self.last_event = self.last_event.max(at);
    }

    pub fn count_frame(&mut self, from: usize, header: &Header, bytes: usize, due: Duration) {
        self.count_sent(from, bytes);
        // The watchdog's questions go on in a deadlock too.
        if !matches!(header.kind, FrameKind::QUERY | FrameKind::ANSWER) {
            self.count_event(due);
        }
    }

    pub fn count_sent(&mut self, from: usize, bytes: usize) {
        let traffic = &mut self.ranks[from].traffic;
        traffic.messages += 1;
        traffic.bytes += bytes;
    }

    /// The next time at which a rank that only waits needs to look, if it wants to at `wanted`.
    /// Nothing can change before the next alarm, so idle time costs a few turns however long it is.
    fn postponed(&mut self, wanted: Duration) -> Duration {
        while let Some(rung) = self.alarms.first().copied().filter(|&alarm| alarm <= self.now) {
            self.last_event = self.last_event.max(rung);
            self.alarms.pop_first();
        }
        let quiet = self.now.saturating_sub(self.last_event);
        let next_alarm = self.alarms.first().copied().unwrap_or(Duration::MAX);
        if quiet > QUIET { wanted.max(next_alarm.min(self.now + quiet / 4)) } else { wanted }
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
            for send in std::mem::take(&mut self.ranks[rank].unmatched).into_values() {
                self.post(
                    send.from,
                    self.now,
                    Delivery::BulkSent(0, send.token, Err(error.clone())),
                );
            }
            self.nudge(rank);
        }
        self.count_event(self.now);
        self.halted.get_or_insert(error);
    }
}

impl World {
    pub fn new(ranks: usize, seed: u64, patience: Duration) -> Self {
        let mut inner = Ledger {
            now: Duration::ZERO,
            random: fastrand::Rng::with_seed(seed),
            ranks: std::iter::repeat_with(Rank::default).take(ranks).collect(),
            copies: FxHashMap::default(),
            serial: 0,
            active_until: Duration::ZERO,
            last_event: Duration::ZERO,
            alarms: BTreeSet::new(),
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

    pub(super) fn lock(&self) -> MutexGuard<'_, Ledger> {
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
            wire: 0,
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

    /// A number from 1 up to `most`.
    pub fn draw(&self, most: usize) -> usize {
        self.lock().random.usize(1..=most)
    }

    /// Gives the turn to the rank that is due first.
    pub fn pass_turn(&self) {
        self.hand_over(&mut self.lock());
    }

    fn hand_over(&self, inner: &mut Ledger) {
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

    /// Lets the others run for `duration`, whatever comes for this rank meanwhile.
    pub fn sleep(&self, rank: usize, duration: Duration) {
        let mut inner = self.lock();
        let until = inner.now + duration.min(LONGEST_SLEEP);
        inner.active_until = inner.active_until.max(until);
        inner.alarms.insert(until);
        inner.postponed(until);
        self.yield_turn(inner, rank, until, false);
    }

    /// Lets the others run until something comes for this rank, or else for about `duration`. If it
    /// `only_waits`, that may be stretched.
    pub fn doze(&self, rank: usize, duration: Duration, only_waits: bool) {
        let mut inner = self.lock();
        let mut until = inner.now + duration.min(LONGEST_SLEEP);
        if std::mem::take(&mut inner.ranks[rank].is_nudged) {
            until = until.min(inner.now + inner.delay());
        } else if only_waits {
            until = inner.postponed(until);
        } else {
            until = inner
                .alarms
                .range(inner.now..)
                .find(|&&alarm| alarm > inner.now)
                .map_or(until, |&alarm| alarm.min(until));
        }
        // A poll may leave a delivery until its next round, which comes only if time passes.
        let next_delivery = inner.ranks[rank].inbox.keys().next().map(|&(due, _)| due);
        let next_delivery = next_delivery.filter(|&due| only_waits || due > inner.now);
        if inner.halted.is_none() && inner.now.saturating_sub(inner.active_until) > self.patience {
            let cause = "deadlock: every simulated rank waits, and nothing is on its way";
            inner.halt(Error::new(ErrorKind::Deadlock, cause));
            until = inner.now;
        }
        self.yield_turn(inner, rank, next_delivery.map_or(until, |due| due.min(until)), true);
    }

    fn yield_turn(
        &self,
        mut inner: MutexGuard<'_, Ledger>,
        rank: usize,
        until: Duration,
        light: bool,
    ) {
        inner.schedule(rank, until, light);
        self.hand_over(&mut inner);
        drop(inner);
        self.await_turn(rank);
    }

    /// Learns that a wait will end at `deadline`, which is so no deadlock.
    pub fn expect_timeout(&self, deadline: Duration) {
        let mut inner = self.lock();
        if deadline < inner.now + LONGEST_SLEEP {
            let patience_used = inner.now.saturating_sub(inner.active_until) + COST_OF_TIMEOUT;
            inner.active_until = inner.active_until.max(deadline.saturating_sub(patience_used));
            inner.alarms.insert(deadline);
            inner.postponed(deadline);
        }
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
