//! The optional progress thread.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::shared::Shared;
use crate::Error;

/// The thread shares its cores with the computation, so it sleeps where a waiter would spin. Each
/// idle poll lengthens the nap by the first of these, up to the second.
const NAP_STEP: Duration = Duration::from_micros(20);
const LONGEST_NAP: Duration = Duration::from_micros(500);

impl Shared {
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
