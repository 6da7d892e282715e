//! The optional progress thread.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle, Thread};
use std::time::Duration;

use super::shared::Shared;
use crate::Error;

/// The thread shares its cores with the computation, so it sleeps where a waiter would spin. Each
/// idle poll lengthens the nap by the first of these, up to the second. A wake-up costs the
/// computation tens of microseconds, and the network's window outlasts the longest nap.
const NAP_STEP: Duration = Duration::from_micros(250);
const LONGEST_NAP: Duration = Duration::from_millis(1);

/// Keeps the progress thread parked while it lives.
struct Pause<'a>(&'a Shared);

impl Drop for Pause<'_> {
    fn drop(&mut self) {
        self.0.pauses.fetch_sub(1, Relaxed);
        if let Some(thread) = self.0.working_thread() {
            thread.unpark();
        }
    }
}

impl Shared {
    /// The progress thread, unless there is none or it is paused.
    #[inline]
    pub(super) fn working_thread(&self) -> Option<&Thread> {
        self.progress_thread.get().filter(|_| self.pauses.load(Relaxed) == 0)
    }

    pub fn without_progress_thread<R>(&self, body: impl FnOnce() -> R) -> R {
        self.pauses.fetch_add(1, Relaxed);
        let _pause = Pause(self);
        body()
    }

    /// The thread ends at shutdown.
    pub fn spawn_progress_thread(self: &Arc<Self>) -> Result<JoinHandle<()>, Error> {
        let shared = self.clone();
        let spawned = thread::Builder::new()
            .name("collecta-progress".to_owned())
            .spawn(move || shared.run_progress_thread());
        let handle = spawned.map_err(|cause| {
            Error::setting(format_args!("could not start the progress thread: {cause}"))
        })?;
        self.progress_thread.get_or_init(|| handle.thread().clone());
        Ok(handle)
    }

    fn run_progress_thread(&self) {
        let mut nap = Duration::ZERO;
        loop {
            if self.waiters.load(Relaxed) > 0 {
                thread::sleep(LONGEST_NAP);
                continue;
            }
            let state = self.lock();
            if state.core.leaving {
                return;
            }
            if self.pauses.load(Relaxed) > 0 {
                drop(state);
                thread::park();
                continue;
            }
            let (state, moved) = self.poll(state, &|core| core.outstanding == 0);
            let outstanding = state.core.outstanding;
            drop(state);
            nap = if moved { Duration::ZERO } else { LONGEST_NAP.min(nap + NAP_STEP) };
            if outstanding == 0 {
                thread::park();
            } else if !moved {
                thread::park_timeout(nap);
            }
        }
    }
}
