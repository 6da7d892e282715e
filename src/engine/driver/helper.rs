//! The thread that advances operations while the program does something else.
//!
//! It keeps clear while a caller waits. Otherwise it polls without pause as long as data is moving
//! and its core is free, and naps when it finds that it shares the core with the computation.

use std::collections::BTreeSet;
use std::thread::{self, JoinHandle, Thread};
use std::time::Duration;

use super::{Driver, Handle, Locked, State};
use crate::Error;
use crate::engine::run::{Chore, OpKey};

/// The first and the longest nap between polls that move nothing. Each doubles the last.
const SHORTEST_NAP: Duration = Duration::from_micros(50);
const LONGEST_NAP: Duration = Duration::from_millis(1);
/// It polls without pause for this long after the last movement.
const LINGER: Duration = Duration::from_millis(2);
/// A yield that takes longer has given the core to other work, which then has it for a while.
const SLOW_YIELD: Duration = Duration::from_micros(500);
const SHARED_CORE: Duration = Duration::from_millis(20);
/// A standby takes over once no caller has come for this long.
const STANDBY_PATIENCE: Duration = Duration::from_millis(10);
/// How often a rank with nothing outstanding answers for the communicators that it has dropped.
const ANSWER_INTERVAL: Duration = Duration::from_millis(200);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Helper {
    /// The progress thread, which also wakes the tasks that await operations.
    Progress,
    /// It only keeps a blocking MPI call from deadlocking against an operation.
    Standby,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Sleep {
    #[default]
    Awake,
    /// It will look again soon by itself.
    Nap,
    Deep,
}

/// What the callers and the helper know of each other.
#[derive(Default)]
pub(super) struct Helping {
    helper: Option<(Helper, Thread)>,
    joinable: Option<JoinHandle<()>>,
    sleep: Sleep,
    /// The callers that are driving in a wait.
    waiters: usize,
    /// The callers that keep the helper from working.
    pauses: usize,
    /// Whether a caller has come since the helper last looked.
    is_attended: bool,
    must_stop: bool,
    /// When the tasks that await timeouts are to be woken.
    timers: BTreeSet<(Duration, OpKey)>,
    /// How many of those there may be before the ones of ended operations are cleared out.
    most_timers: usize,
}

impl Helping {
    #[inline(always)]
    pub fn notice_caller(&mut self) {
        self.is_attended = true;
    }

    #[inline(always)]
    pub fn begin_wait(&mut self) {
        self.waiters += 1;
    }

    #[inline(always)]
    pub fn end_wait(&mut self) {
        self.waiters -= 1;
        self.notice_caller();
    }

    pub fn wakes_tasks(&self) -> bool {
        matches!(self.helper, Some((Helper::Progress, _))) && self.pauses == 0 && !self.must_stop
    }

    /// Tells the helper of new work. Waking it costs a system call, so a nap is cut short only for
    /// work that `is_urgent`.
    #[inline(always)]
    pub fn alert(state: &mut State, is_urgent: bool) {
        let helping = &mut state.helping;
        helping.notice_caller();
        if helping.sleep == Sleep::Deep
            || helping.sleep == Sleep::Nap && is_urgent && helping.wakes_tasks()
        {
            helping.wake();
        }
    }

    fn wake(&mut self) {
        self.sleep = Sleep::Awake;
        self.helper.iter().for_each(|(_, thread)| thread.unpark());
    }

    /// Has the helper drive for a task that goes to sleep, and wake it at its deadline if it has one.
    pub fn take_over(state: &mut State, timer: Option<(Duration, OpKey)>) {
        let (Helping { timers, most_timers, .. }, run) = (&mut state.helping, &state.rooms.run);
        timers.extend(timer);
        if timers.len() > *most_timers {
            timers.retain(|&(_, key)| !run.has_ended(key));
            *most_timers = 2 * timers.len() + 16;
        }
        Self::alert(state, true);
    }
}

/// Keeps the helper from working while it lives.
struct Pause<'a>(&'a Driver);

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        let helping = &mut self.0.lock().helping;
        helping.pauses -= 1;
        helping.wake();
    }
}

/// How the helper has fared lately.
#[derive(Default)]
struct Pace {
    last_movement: Duration,
    nap: Duration,
    shares_core_until: Duration,
}

impl Driver {
    pub fn without_progress_thread<R>(&self, body: impl FnOnce() -> R) -> R {
        self.lock().helping.pauses += 1;
        let _pause = Pause(self);
        body()
    }

    /// Starts the helper, unless there is one. It runs until it is stopped.
    pub fn spawn_helper(driver: &Handle, helper: Helper) -> Result<(), Error> {
        let (helping, own) = (&mut driver.lock().helping, driver.clone());
        if helping.helper.is_none() && !helping.must_stop {
            let builder = thread::Builder::new().name("collecta-progress".to_owned());
            let spawned = builder.spawn(move || own.help(helper));
            let joinable = spawned.map_err(|cause| {
                Error::setting(format_args!("could not start the progress thread: {cause}"))
            })?;
            (helping.helper, helping.joinable) =
                (Some((helper, joinable.thread().clone())), Some(joinable));
        }
        Ok(())
    }

    /// Returns once the helper has ended, for good. The tasks that relied on it then drive themselves.
    pub fn stop_helper(&self) {
        let mut state = self.lock();
        state.helping.must_stop = true;
        state.helping.wake();
        let joinable = state.helping.joinable.take();
        drop(state);
        drop(joinable.map(JoinHandle::join));
        let wakers = self.lock().rooms.run.take_wakers();
        wakers.into_iter().for_each(|waker| self.do_chore(Chore::Wake(waker)));
    }

    fn help(&self, helper: Helper) {
        let mut pace = Pace::default();
        loop {
            // A caller that has the lock is doing the work.
            let Some(mut state) = self.try_lock() else {
                thread::park_timeout(if helper == Helper::Progress {
                    SHORTEST_NAP * 4
                } else {
                    STANDBY_PATIENCE
                });
                continue;
            };
            if state.helping.must_stop {
                return;
            }
            let (sleep, mut rest);
            (state, sleep, rest) = self.help_once(state, helper, &mut pace);
            if let Some(&(deadline, _)) = state.helping.timers.first() {
                rest = rest.min(deadline.saturating_sub(self.now()));
            }
            state.helping.sleep = sleep;
            drop(state);
            if sleep != Sleep::Awake {
                thread::park_timeout(rest);
                continue;
            }
            let before = self.now();
            thread::yield_now();
            if self.now() > before + SLOW_YIELD {
                pace.shares_core_until = self.now() + SHARED_CORE;
            }
        }
    }

    /// Does what there is to do, and returns how and for how long to sleep.
    fn help_once<'a>(
        &'a self,
        mut state: Locked<'a>,
        helper: Helper,
        pace: &mut Pace,
    ) -> (Locked<'a>, Sleep, Duration) {
        state = self.ring_timers(state);
        let was_attended = std::mem::take(&mut state.helping.is_attended);
        let watchful = if helper == Helper::Progress { LONGEST_NAP / 2 } else { STANDBY_PATIENCE };
        if state.helping.pauses > 0 {
            return (state, Sleep::Nap, Duration::MAX);
        }
        if state.helping.waiters > 0
            || was_attended && (helper == Helper::Standby || state.rooms.run.outstanding() == 0)
        {
            return (state, Sleep::Nap, watchful);
        }
        if state.rooms.run.outstanding() == 0 {
            if helper == Helper::Standby || !state.rooms.order.has_dropped() {
                return (state, Sleep::Deep, Duration::MAX);
            }
            // A round may let go of the lock, and an operation may start meanwhile.
            state = self.answer_while_idle(state);
            let rest =
                if state.rooms.run.outstanding() == 0 { ANSWER_INTERVAL } else { Duration::ZERO };
            return (state, Sleep::Deep, rest);
        }
        let moved;
        (state, moved) = self.poll(state, &|rooms| rooms.run.outstanding() == 0);
        let now = self.now();
        if moved || was_attended {
            (pace.last_movement, pace.nap) = (now, Duration::ZERO);
        }
        let is_hot = state.rooms.has_transfers() || now < pace.last_movement + LINGER;
        if moved || is_hot && helper == Helper::Progress && now >= pace.shares_core_until {
            return (state, Sleep::Awake, Duration::ZERO);
        }
        pace.nap = (2 * pace.nap).clamp(SHORTEST_NAP, LONGEST_NAP);
        (state, Sleep::Nap, pace.nap)
    }

    fn ring_timers<'a>(&'a self, mut state: Locked<'a>) -> Locked<'a> {
        while let Some(&(deadline, key)) = state.helping.timers.first()
            && (deadline <= self.now() || state.rooms.run.has_ended(key))
        {
            state.helping.timers.pop_first();
            if let Some(waker) = state.rooms.run.swap_waker(key, None) {
                drop(state);
                self.do_chore(Chore::Wake(waker));
                state = self.lock();
            }
        }
        state
    }
}
