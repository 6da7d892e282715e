//! The ways to make progress: one bounded poll, or a wait.

use std::sync::atomic::Ordering::Relaxed;
use std::task::{Poll, Waker};
use std::time::Duration;

use super::caller::Nested;
use super::core::Core;
use super::lifecycle::Outcome;
use super::operation::OpKey;
use super::shared::{Locked, Shared, State, finalized};
use super::watchdog::next_report_after;
use crate::Error;
use crate::buffer::Ticket;

/// The most passes of one poll, which so returns to its caller however busy the peers are.
const PASSES_PER_POLL: usize = 4;
/// One idle pass in this many also reads the clock, and lets MPI advance the user's own requests.
const IDLE_PASSES_PER_ROUND: u32 = 64;

/// A caller that is away for longer between two polls has other work.
const SHORT_PAUSE: Duration = Duration::from_micros(100);

impl Shared {
    /// One pass, and the user code that it leads to.
    #[inline(always)]
    fn pass<'a>(
        &'a self,
        mut state: Locked<'a>,
        new_round: bool,
        satisfied: &impl Fn(&Core) -> bool,
    ) -> (Locked<'a>, bool) {
        let State { core, wire: Some(wire) } = &mut *state else { return (state, false) };

        let moved = core.pass(wire, new_round, satisfied);
        if new_round && !moved {
            core.inspect(self.host.now());
        }
        let moved = moved || !core.deferred.is_empty();
        (self.run_deferred(state), moved)
    }

    /// A bounded amount of progress. Returns whether anything moved.
    pub(super) fn poll<'a>(
        &'a self,
        mut state: Locked<'a>,
        satisfied: &impl Fn(&Core) -> bool,
    ) -> (Locked<'a>, bool) {
        let (streak, mut passes) = (self.idle_streak.load(Relaxed), 0);
        if let Some(last_poll) = self.last_poll.as_ref().filter(|_| !satisfied(&state.core)) {
            let pause =
                self.host.now().saturating_sub(Duration::from_micros(last_poll.load(Relaxed)));
            state.core.peers.polls_seldom = pause > SHORT_PAUSE;
        }
        while passes < PASSES_PER_POLL && !satisfied(&state.core) {
            let moved;
            // The caller may come only now and then, so each poll is a round of its own.
            (state, moved) = self.pass(state, passes == 0, satisfied);
            if !moved {
                break;
            }
            passes += 1;
        }
        let moved = passes > 0 || satisfied(&state.core);
        self.idle_streak.store(if moved { 0 } else { streak.saturating_add(1) }, Relaxed);
        (state, moved)
    }

    /// Ends a poll, and lets others run if it moved nothing.
    fn rest(&self, moved: bool) {
        if !moved {
            self.host.idle(self.idle_streak.load(Relaxed), false);
        }
        if let Some(last_poll) = &self.last_poll {
            last_poll.store(self.host.now().as_micros() as u64, Relaxed);
        }
    }

    /// Drives until `satisfied`, or until `give_up`, which is asked outside the lock.
    #[inline(always)]
    pub(super) fn drive(
        &self,
        satisfied: impl Fn(&Core) -> bool,
        mut give_up: impl FnMut() -> bool,
    ) -> Locked<'_> {
        let mut state = self.lock();
        let threaded = self.progress_thread.get().is_some();
        if threaded {
            self.waiters.fetch_add(1, Relaxed);
        }
        state.core.peers.polls_seldom = false;
        let mut streak = 0_u32;
        while !satisfied(&state.core) {
            if let Some(wire) = state
                .wire
                .as_ref()
                .filter(|wire| self.spins && !wire.uses_network && state.core.awaits_only_frames())
            {
                wire.lanes.await_frame();
            }
            let moved;
            let new_round = streak % IDLE_PASSES_PER_ROUND == IDLE_PASSES_PER_ROUND - 1;
            (state, moved) = self.pass(state, new_round, &satisfied);
            if satisfied(&state.core) {
                break;
            }
            streak = if moved { 0 } else { streak.checked_add(1).unwrap_or(u32::MAX / 2) };
            drop(state);
            let stop = give_up();
            if !moved && !stop {
                self.host.idle(streak, true);
            }
            state = self.lock();
            if stop {
                break;
            }
        }
        if threaded {
            self.waiters.fetch_sub(1, Relaxed);
        }
        state
    }

    /// Advances all operations a little. Returns how many are left.
    pub fn progress(&self) -> Result<usize, Error> {
        self.check_caller(Nested::Other)?;
        let state = self.lock();
        if state.wire.is_none() {
            return Err(finalized());
        }
        let (state, moved) = self.poll(state, &|core| core.outstanding == 0);
        let outstanding = state.core.outstanding;
        drop(state);
        if outstanding > 0 {
            self.rest(moved);
        }
        Ok(outstanding)
    }

    /// Advances all operations a little, and returns whether a wait for this one would now return.
    pub fn test(&self, key: OpKey) -> bool {
        if self.check_caller(Nested::Other).is_err() {
            return true;
        }
        let (state, moved) = self.poll(self.lock(), &|core| core.has_ended(key));
        let ended = state.core.has_ended(key);
        drop(state);
        self.rest(moved);
        ended
    }

    /// As a future's `poll`. After an error the operation is still the caller's.
    pub fn poll_operation(&self, key: OpKey, waker: &Waker) -> Poll<Result<Outcome, Error>> {
        self.check_caller(Nested::Other)?;
        // With no thread to wake it the task wakes itself: a chosen driver task could stop polling.
        let mut spare_waker = self.working_thread().map(|_| waker.clone());
        let (mut state, moved) = self.poll(self.lock(), &|core| core.has_ended(key));
        let outcome = state.core.has_ended(key).then(|| state.core.collect(key.slot));
        let sleeps = spare_waker.is_some();
        if outcome.is_none() {
            std::mem::swap(&mut state.core.ops[key.slot].waker, &mut spare_waker);
        }
        drop(state);
        if outcome.is_none() && !sleeps {
            self.rest(moved);
            waker.wake_by_ref();
        }
        outcome.map_or(Poll::Pending, |outcome| Poll::Ready(Ok(outcome)))
    }

    /// After an error the operation is still the caller's.
    pub fn wait(&self, key: OpKey) -> Result<Outcome, Error> {
        self.check_caller(Nested::No)?;
        Ok(self.drive(|core| core.has_ended(key), || false).core.collect(key.slot))
    }

    /// Returns whether a wait would now return.
    pub fn wait_timeout(&self, key: OpKey, timeout: Duration) -> bool {
        let deadline = self.now().saturating_add(timeout);
        self.check_caller(Nested::No).is_err()
            || self.drive(|core| core.has_ended(key), || self.now() >= deadline).core.has_ended(key)
    }

    /// Drives, whether or not anything is outstanding, until something outside the engine is `done`.
    pub fn drive_until(&self, done: impl FnMut() -> bool) {
        drop(self.drive(|_| false, done));
    }

    /// As `drive_until`, for a collective `call` that is no operation, and so has no watchdog.
    pub fn drive_until_joined(&self, call: &str, mut joined: impl FnMut() -> bool) {
        let (since, mut patience) = (self.now(), self.lock().core.settings.stall);
        self.drive_until(|| {
            let waited = self.now() - since;
            if waited >= patience {
                patience = next_report_after(waited);
                let seconds = waited.as_secs_f64();
                self.report(&format!(
                    "{call} has waited {seconds:.1} s for the communicator's other ranks to call it"
                ));
            }
            joined()
        });
    }

    /// Checks that this thread may call MPI, and block.
    pub fn check_may_block(&self) -> Result<(), Error> {
        self.check_caller(Nested::No)?;
        if self.lock().core.leaving { Err(finalized()) } else { Ok(()) }
    }

    /// Ends every operation. Returns the first error since the last drain that no `Op` received.
    pub fn drain(&self) -> Result<(), Error> {
        self.check_may_block()?;
        drop(self.drive(|core| core.outstanding == 0, || false));
        // What has come for an operation that has ended is such an error.
        self.drive_while_moving();
        self.lock().core.unreceived.take().map_or(Ok(()), Err)
    }

    pub(super) fn drive_while_moving(&self) {
        while self.pass(self.lock(), true, &|_| false).1 {}
    }

    /// Returns once no operation holds a loan of the scope.
    pub fn close_scope(&self, ticket: Ticket) {
        let Some(scope) = ticket.scope else { return };
        let is_free = |core: &Core| core.scopes[scope] == 0;
        let in_flight = super::caller::NoUnwinding;
        if std::thread::panicking() && !is_free(&self.lock().core) {
            // The peers may never finish their side, and the memory is about to go.
            self.abort("a panic is unwinding a scope with a loan in flight");
        }
        if self.check_thread().is_ok() {
            drop(self.drive(is_free, || false));
        }
        while !is_free(&self.lock().core) {
            std::thread::yield_now();
        }
        self.lock().core.scopes.remove(scope);
        in_flight.end();
    }
}
