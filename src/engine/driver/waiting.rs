//! The ways to make progress: one bounded poll, or a wait.
//!
//! A *pass* takes what has come. A *round* is a pass that also reads the clock for the watchdog,
//! leaves no lane or network out, and lets MPI advance the program's own requests.

use std::sync::atomic::Ordering::Relaxed;
use std::task::{Poll, Waker};
use std::time::Duration;

use super::caller::{Nested, NoUnwinding};
use super::helper::Helping;
use super::rooms::Rooms;
use super::{Driver, Locked, finalized};
use crate::Error;
use crate::buffer::ScopeTag;
use crate::engine::mail::Mail;
use crate::engine::run::{Awaited, OpKey, Outcome};

/// The most passes of one poll, which so returns to its caller however busy the peers are.
const PASSES_PER_POLL: usize = 8;
/// A wait makes a round after this many passes.
const PASSES_PER_ROUND: u32 = 64;
/// Polls, and waits that leave other operations outstanding, make one this long after the last.
const ROUND_INTERVAL: Duration = Duration::from_micros(20);
/// The same for a rank with nothing outstanding, that peers may be waiting to hear from.
const IDLE_ROUND_INTERVAL: Duration = Duration::from_millis(10);
/// A task polls for this long before it sleeps, which is about what being woken costs.
const SPIN_BEFORE_SLEEP: Duration = Duration::from_micros(20);

impl Driver {
    /// One pass, and the errands that it leads to.
    #[inline(always)]
    fn pass<'a>(
        &'a self,
        mut state: Locked<'a>,
        satisfied: &impl Fn(&Rooms) -> bool,
    ) -> (Locked<'a>, bool) {
        let moved = state.rooms.pass(false, satisfied) || state.rooms.run.has_errands();
        (self.run_errands(state), moved)
    }

    #[inline(never)]
    pub(super) fn round<'a>(&'a self, mut state: Locked<'a>, now: Duration) -> (Locked<'a>, bool) {
        let in_flight = NoUnwinding;
        state.last_round = now;
        let moved = state.rooms.pass(true, &|_| false) | state.rooms.keep_time(now)
            || state.rooms.run.has_errands();
        let state = self.run_errands(state);
        in_flight.end();
        (state, moved)
    }

    /// A bounded amount of progress. Returns whether anything moved.
    pub(super) fn poll<'a>(
        &'a self,
        mut state: Locked<'a>,
        satisfied: &impl Fn(&Rooms) -> bool,
    ) -> (Locked<'a>, bool) {
        if satisfied(&state.rooms) {
            return (state, true);
        }
        let (in_flight, now) = (NoUnwinding, self.host.now());
        let pause = now.saturating_sub(state.last_poll);
        state.rooms.set_pause(pause);
        let (mut passes, mut moved) = (0, true);
        while moved && passes < PASSES_PER_POLL && !satisfied(&state.rooms) {
            (state, moved) = self.pass(state, satisfied);
            passes += usize::from(moved);
        }
        if state.rooms.run.outstanding() > 0 && now >= state.last_round + ROUND_INTERVAL {
            (state, moved) = self.round(state, now);
        }
        moved |= passes > 0;
        state.last_poll =
            if moved && state.rooms.wires().uses_network() { self.host.now() } else { now };
        state.idle_polls = if moved { 0 } else { state.idle_polls.saturating_add(1) };
        in_flight.end();
        (state, moved)
    }

    /// Ends a caller's poll, and lets others run if polls have long moved nothing.
    fn rest(&self, mut state: Locked<'_>, moved: bool) {
        state.helping.notice_caller();
        let (streak, spins) = (state.idle_polls, state.rooms.wires().spins());
        drop(state);
        if !moved && streak > spins {
            self.host.idle(streak, None);
        }
    }

    /// Drives until `satisfied`, or until `give_up`, which is asked outside the lock. A simulated
    /// rank is woken at the `deadline` to ask it.
    #[inline(always)]
    pub(super) fn drive(
        &self,
        satisfied: impl Fn(&Rooms) -> bool,
        deadline: Duration,
        mut give_up: impl FnMut() -> bool,
    ) -> Locked<'_> {
        let (in_flight, mut state) = (NoUnwinding, self.lock());
        state.helping.begin_wait();
        state.rooms.set_pause(Duration::ZERO);
        let (mut passes, mut streak) = (0_u32, 0_u32);
        while !satisfied(&state.rooms) {
            if state.rooms.awaits_only_lanes() && state.rooms.wires().spins() > 0 {
                state.rooms.wires().lanes.await_frame();
            }
            let mut moved;
            (state, moved) = self.pass(state, &satisfied);
            if satisfied(&state.rooms) {
                break;
            }
            passes = passes.wrapping_add(1);
            if passes.is_multiple_of(PASSES_PER_ROUND) || self.is_simulated && !moved {
                let also_moved;
                (state, also_moved) = self.round(state, self.host.now());
                moved |= also_moved;
            }
            streak = if moved { 0 } else { streak.saturating_add(1) };
            let wake_at = (streak > state.rooms.wires().spins())
                .then(|| state.rooms.next_due().min(deadline));
            drop(state);
            let gives_up = give_up();
            if wake_at.is_some() {
                self.host.idle(streak, wake_at.filter(|_| !gives_up));
            }
            state = self.lock();
            if gives_up {
                break;
            }
        }
        if state.rooms.run.outstanding() > 0 || self.owes_answers(&state) {
            state = self.serve_the_rest(state);
        }
        state.helping.end_wait();
        in_flight.end();
        state
    }

    /// Whether it is time to look for peers that wait on a communicator which this rank has dropped.
    #[inline(always)]
    fn owes_answers(&self, state: &Locked<'_>) -> bool {
        state.rooms.order.has_dropped() && self.host.now() >= state.last_round + IDLE_ROUND_INTERVAL
    }

    /// Runs the operation to its end if it is a sprint, its peers are prompt, and nothing stands in
    /// the way. If it has so succeeded, which spends its key, returns its mail. If not, wait or poll
    /// for it.
    pub fn finish_sprint(&self, key: OpKey) -> Option<Option<Box<Mail>>> {
        if Nested::current() != Nested::No || !self.is_owner() {
            return None;
        }
        let mut state = self.state.lock();
        if state.rooms.sprint() != Some(key) || self.owes_answers(&state) {
            return None;
        }
        let in_flight = NoUnwinding;
        let mail = state.rooms.finish_sprint();
        drop(self.run_errands(state));
        in_flight.end();
        mail
    }

    /// Gives the other operations and the watchdog their turn, however short the caller's waits.
    #[inline(never)]
    fn serve_the_rest<'a>(&'a self, state: Locked<'a>) -> Locked<'a> {
        let now = self.host.now();
        if now >= state.last_round + ROUND_INTERVAL { self.round(state, now).0 } else { state }
    }

    /// Advances all operations a little. Returns how many are left.
    pub fn progress(&self) -> Result<usize, Error> {
        self.check_caller(Nested::Other)?;
        let mut state = self.lock();
        if state.is_unplugged {
            return Err(finalized());
        }
        if state.rooms.run.outstanding() > 0 {
            let (state, moved) = self.poll(state, &|rooms| rooms.run.outstanding() == 0);
            let outstanding = state.rooms.run.outstanding();
            self.rest(state, moved || outstanding == 0);
            return Ok(outstanding);
        }
        if state.rooms.order.has_dropped() {
            state = self.answer_while_idle(state);
            if self.is_simulated {
                state.idle_polls = state.idle_polls.saturating_add(1);
                self.rest(state, false);
            }
        }
        Ok(0)
    }

    /// Lets the peers that wait on a communicator which this rank has dropped find that out.
    pub(super) fn answer_while_idle<'a>(&'a self, state: Locked<'a>) -> Locked<'a> {
        if self.owes_answers(&state) { self.round(state, self.now()).0 } else { state }
    }

    /// Advances all operations a little, from inside a call of the program's own to MPI, if this
    /// thread may and no other is at it.
    pub fn advance_inside_mpi(&self) {
        if !self.may_be_busy.load(Relaxed) || Nested::current() != Nested::No || !self.is_owner() {
            return;
        }
        let Some(state) = self.try_lock() else { return };
        if state.rooms.run.outstanding() == 0 {
            return self.may_be_busy.store(false, Relaxed);
        }
        drop(self.poll(state, &|rooms| rooms.run.outstanding() == 0));
    }

    /// Advances all operations a little, and returns whether a wait for this one would now return.
    pub fn test(&self, key: OpKey) -> bool {
        if self.check_caller(Nested::Other).is_err() {
            return true;
        }
        let (state, moved) = self.poll(self.lock(), &|rooms| rooms.run.has_ended(key));
        let has_ended = state.rooms.run.has_ended(key);
        self.rest(state, moved);
        has_ended
    }

    /// As a future's `poll`, for an operation to end or the `deadline` to pass. After an error the
    /// operation is still the caller's.
    pub fn poll_until(
        &self,
        key: OpKey,
        deadline: Option<Duration>,
        waker: &Waker,
    ) -> Poll<Result<bool, Error>> {
        self.check_caller(Nested::Other)?;
        self.record_wait(Awaited::One(key));
        let has_ended = |rooms: &Rooms| rooms.run.has_ended(key);
        let (mut state, moved) = self.poll(self.lock(), &has_ended);
        let sleeps = state.helping.wakes_tasks();
        if sleeps && state.rooms.run.outstanding() == 1 && !has_ended(&state.rooms) {
            drop(state);
            let spun = self.now() + SPIN_BEFORE_SLEEP;
            state = self.drive(has_ended, spun, || self.now() >= spun);
        }
        if has_ended(&state.rooms) || deadline.is_some_and(|deadline| self.now() >= deadline) {
            let has_ended = has_ended(&state.rooms);
            self.rest(state, moved || has_ended);
            return Poll::Ready(Ok(has_ended));
        }
        if !sleeps {
            // Every task drives and wakes itself. If one drove for all, it could stop being polled.
            self.rest(state, moved);
            waker.wake_by_ref();
            return Poll::Pending;
        }
        drop(state);
        // Cloning and dropping a waker is user code.
        let (kept, mut state) = (waker.clone(), self.lock());
        let _earlier = state.rooms.run.swap_waker(key, Some(kept));
        let (has_ended, still_sleeps) = (has_ended(&state.rooms), state.helping.wakes_tasks());
        Helping::take_over(&mut state, deadline.map(|deadline| (deadline, key)));
        drop(state);
        if !still_sleeps {
            waker.wake_by_ref();
        }
        if has_ended { Poll::Ready(Ok(true)) } else { Poll::Pending }
    }

    /// The outcome of an operation that has ended, unless that has been taken.
    pub fn collect(&self, key: OpKey) -> Option<Outcome> {
        self.lock().rooms.run.collect(key)
    }

    /// After an error the operation is still the caller's.
    pub fn wait(&self, key: OpKey) -> Result<Option<Outcome>, Error> {
        self.check_caller(Nested::No)?;
        self.record_wait(Awaited::One(key));
        Ok(self
            .drive(|rooms| rooms.run.has_ended(key), Duration::MAX, || false)
            .rooms
            .run
            .collect(key))
    }

    /// Blocks until one of the operations has ended, and gives the place of the first that has. Where
    /// this caller may not wait, that is the first of all.
    pub fn wait_for_any(&self, keys: impl Iterator<Item = OpKey> + Clone) -> usize {
        let first_ended = |rooms: &Rooms| keys.clone().position(|key| rooms.run.has_ended(key));
        if self.check_caller(Nested::No).is_err() {
            return 0;
        }
        keys.clone().for_each(|key| self.record_wait(Awaited::One(key)));
        let state = self.drive(|rooms| first_ended(rooms).is_some(), Duration::MAX, || false);
        first_ended(&state.rooms).unwrap_or(0)
    }

    /// The time at which a wait that begins now gives up.
    pub fn deadline_after(&self, timeout: Duration) -> Duration {
        let deadline = self.now().saturating_add(timeout);
        self.host.expect_timeout(deadline);
        deadline
    }

    /// Returns whether a wait would now return.
    pub fn wait_timeout(&self, key: OpKey, timeout: Duration) -> bool {
        if self.check_caller(Nested::No).is_err() {
            return true;
        }
        self.record_wait(Awaited::One(key));
        let (deadline, has_ended) =
            (self.deadline_after(timeout), |rooms: &Rooms| rooms.run.has_ended(key));
        has_ended(&self.drive(has_ended, deadline, || self.now() >= deadline).rooms)
    }

    /// Ends every operation. Returns the first error since the last drain that no `Op` received.
    pub fn drain(&self) -> Result<(), Error> {
        self.check_may_block()?;
        self.record_wait(Awaited::All);
        drop(self.drive(|rooms| rooms.run.outstanding() == 0, Duration::MAX, || false));
        // What has come for an operation that has ended is such an error.
        self.drive_while_moving();
        self.lock().rooms.run.take_unreceived().map_or(Ok(()), Err)
    }

    pub(super) fn drive_while_moving(&self) {
        while self.round(self.lock(), self.now()).1 {}
    }

    /// Returns once no operation holds a loan of the scope.
    pub fn close_scope(&self, ticket: ScopeTag, is_unwinding: bool) {
        let Some(scope) = ticket.scope else { return };
        let (in_flight, is_free) = (NoUnwinding, |rooms: &Rooms| !rooms.run.has_loans(scope));
        if is_unwinding && !is_free(&self.lock().rooms) {
            // The peers may never finish their side, and the memory is about to go.
            self.abort("a panic is unwinding a scope with a loan in flight");
        }
        self.record_wait(Awaited::Loans(scope));
        if self.is_owner() {
            drop(self.drive(is_free, Duration::MAX, || false));
        }
        while !is_free(&self.lock().rooms) {
            std::thread::yield_now();
        }
        self.lock().rooms.run.close_scope(scope);
        in_flight.end();
    }
}
