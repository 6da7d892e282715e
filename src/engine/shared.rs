//! The engine as its handles see it: a lock, and the calls that need no progress.

use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::thread::Thread;

use spin::mutex::{SpinMutex, SpinMutexGuard};

use super::caller::{Nested, ThreadMark};
use super::context::ContextKey;
use super::core::Core;
use super::group::Group;
use super::lifecycle::{Launch, Steps};
use super::operation::OpKey;
use super::plan::Blueprint;
use super::settings::Settings;
use super::status::Status;
use crate::buffer::Ticket;
use crate::transport::{Host, Links, ProcessId, Wire};
use crate::{Error, ErrorKind};

pub(super) struct State {
    pub core: Core,
    /// `None` after shutdown.
    pub wire: Option<Wire>,
}

pub(super) type Locked<'a> = SpinMutexGuard<'a, State>;

pub(crate) struct Shared {
    /// A yielding lock, because releasing it is a plain store: an atomic one would wait until the frame just written has reached the other core.
    state: SpinMutex<State, spin::Yield>,
    pub(super) host: Box<dyn Host>,
    pub(super) spins: bool,
    /// When the latest poll returned, in microseconds, if some peer is reached over the network.
    pub(super) last_poll: Option<AtomicU64>,
    process: ProcessId,
    /// The only thread that may call the transports, if there is such a rule.
    driver: Option<ThreadMark>,
    pub(super) progress_thread: OnceLock<Thread>,
    /// The callers that keep the progress thread parked.
    pub(super) pauses: AtomicUsize,
    /// Threads that are driving in a wait, which the progress thread then keeps clear of.
    pub(super) waiters: AtomicUsize,
    /// Passes in a row that moved nothing.
    pub(super) idle_streak: AtomicU32,
}

impl Shared {
    pub fn new(
        process: ProcessId,
        settings: Settings,
        wire: Wire,
        links: Links,
        host: Box<dyn Host>,
        driver: Option<ThreadMark>,
    ) -> Self {
        Self {
            last_poll: wire.uses_network.then(|| AtomicU64::new(0)),
            state: SpinMutex::new(State { core: Core::new(settings, links), wire: Some(wire) }),
            spins: host.spins(),
            host,
            process,
            driver,
            progress_thread: OnceLock::new(),
            pauses: AtomicUsize::new(0),
            waiters: AtomicUsize::new(0),
            idle_streak: AtomicU32::new(0),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn lock(&self) -> Locked<'_> {
        self.state.lock()
    }

    #[inline]
    pub fn check_thread(&self) -> Result<(), Error> {
        if self.driver.is_none_or(ThreadMark::is_current) {
            return Ok(());
        }
        Err(Error::new(
            ErrorKind::WrongThread,
            "only the thread that initialized MPI may start, poll or wait for an operation; to use others, initialize it with \
             `mpi::initialize_with_threading(mpi::Threading::Multiple)`",
        ))
    }

    /// Checks that this thread may drive from here, inside user code no deeper than `allowed`.
    #[inline]
    pub(super) fn check_caller(&self, allowed: Nested) -> Result<(), Error> {
        if Nested::current() > allowed {
            return Err(nested_wait());
        }
        self.check_thread()
    }

    /// For when subscribers may be gone.
    pub fn report_last_words(&self, text: &str) {
        self.host.report(&format!("collecta [rank {}]: {text}", self.process.0));
    }

    pub(super) fn report(&self, text: &str) {
        self.host.report(&format!("collecta [rank {}]: {text}", self.process.0));
        tracing::warn!(target: "collecta", "{text}");
    }

    /// Does the work that had to wait for the lock to be let go, and takes the lock again.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn run_deferred<'a>(&'a self, state: Locked<'a>) -> Locked<'a> {
        if state.core.deferred.is_empty() { state } else { self.run_each_deferred(state) }
    }

    fn run_each_deferred<'a>(&'a self, mut state: Locked<'a>) -> Locked<'a> {
        while let Some(work) = state.core.deferred.pop_front() {
            drop(state);
            let finished = work.run(|text| self.report(text));
            state = self.lock();
            if let (Some((slot, job, result)), State { core, wire: Some(wire) }) =
                (finished, &mut *state)
            {
                core.finish_job(slot, job, result);
                core.settle(wire);
                wire.flush();
            }
        }
        state
    }

    /// Starts an operation. An error means that it has taken no place in the sequence.
    ///
    /// # Safety
    /// The memory of the launch's bindings must stay alive, and be used by nothing else, until the
    /// operation has ended. Their layouts must have been checked against them. The key must tell
    /// apart all launches whose blueprints or packings differ.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub unsafe fn start(
        &self,
        context: ContextKey,
        launch: &mut Launch,
        mut steps: Steps<'_, impl FnOnce() -> Result<Blueprint, Error>>,
    ) -> Result<OpKey, Error> {
        self.check_thread()?;
        for binding in [&mut launch.input, &mut launch.output] {
            if let Some(ticket) = binding.loan
                && let Err(error) = self.check_ticket(ticket)
            {
                (binding.loan, steps) = (None, Steps::Refused(error));
            }
        }
        let mut state = self.lock();
        let State { core: core @ Core { leaving: false, .. }, wire: Some(wire) } = &mut *state
        else {
            drop(state);
            return Err(finalized());
        };
        let key = core.enqueue(context, launch, steps);
        core.settle(wire);
        wire.flush();
        let outstanding = self.run_deferred(state).core.outstanding;
        if let Some(thread) = self.working_thread().filter(|_| outstanding > 0) {
            thread.unpark();
        }
        Ok(key)
    }

    fn check_ticket(&self, ticket: Ticket) -> Result<(), Error> {
        if ticket.engine != std::ptr::from_ref(self).addr() {
            return Err(Error::argument("the buffer was lent by the scope of another engine"));
        }
        ticket.scope.map(drop).ok_or_else(nested_wait)
    }

    /// Lets an operation run on without its `Op`, with `kept` alive until it ends.
    pub fn detach(&self, key: OpKey, kept: Box<dyn Send>) {
        let mut state = self.lock();
        let core = &mut state.core;
        if !core.has_ended(key) {
            let op = &mut core.ops[key.slot];
            (op.detached, op.extras().kept) = (true, Some(kept));
            let waker = op.waker.take();
            drop(state);
            return drop(waker);
        }
        let outcome = core.collect(key.slot);
        drop(state);
        if let Err(error) = outcome.result {
            self.report_unreceived(error);
        }
    }

    /// Reports an error that no `Op` is left to receive, and keeps it for the next drain.
    pub fn report_unreceived(&self, error: Error) {
        let report = self.lock().core.keep_unreceived(error);
        // Only this: other deferred work may need MPI, which this thread may not be allowed to call.
        report.run(|text| self.report(text));
    }

    pub fn open_context(&self, id: u64, group: Arc<Group>) -> ContextKey {
        self.lock().core.contexts.open(id, group)
    }

    pub fn close_context(&self, key: ContextKey) {
        let contexts = &mut self.lock().core.contexts;
        contexts[key].dropped = true;
        contexts.close_if_idle(key);
    }

    pub fn open_scope(&self) -> Ticket {
        let scope = (Nested::current() == Nested::No).then(|| self.lock().core.scopes.insert(0));
        Ticket { engine: std::ptr::from_ref(self).addr(), scope }
    }

    pub fn next_sequence(&self, context: ContextKey) -> u64 {
        self.lock().core.contexts[context].next_sequence
    }

    pub fn status(&self, key: OpKey) -> Status {
        self.lock().core.status(key.slot)
    }

    pub fn pending(&self) -> Vec<Status> {
        let core = &self.lock().core;
        core.contexts
            .running()
            .chain(core.contexts.queued())
            .map(|slot| core.status(slot))
            .collect()
    }

    pub fn now(&self) -> std::time::Duration {
        self.host.now()
    }
}

pub(super) fn finalized() -> Error {
    Error::new(ErrorKind::Finalized, "MPI has been finalized")
}

fn nested_wait() -> Error {
    Error::new(
        ErrorKind::NestedWait,
        "an operator, callback, waker, destructor or subscriber that the engine runs must not wait for an operation",
    )
}
