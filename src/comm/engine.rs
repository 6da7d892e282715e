//! The handle to the progress engine.

use std::fmt;
use std::sync::Arc;

use super::builder::{Configuration, EngineBuilder};
use super::exchange_mode::Mode;
use crate::Error;
use crate::engine::{Handle, Limits, Status};
use crate::select::Selector;

/// Advances the operations of every communicator of this process. A clone is another handle.
///
/// The engine lives until MPI is finalized, whatever becomes of its handles, and finalizing first
/// completes all that is outstanding.
#[derive(Clone)]
pub struct Engine(Arc<Parts>);

struct Parts {
    driver: Handle,
    configuration: Configuration,
}

/// What [`Engine::progress`] found. A solver loop may ignore it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// How many operations have not ended, or why this call could not advance them.
    pub outstanding: Result<usize, Error>,
}

impl Engine {
    /// For settings in code.
    pub fn builder() -> EngineBuilder {
        EngineBuilder::default()
    }

    pub(super) fn from_parts(driver: Handle, configuration: Configuration) -> Self {
        Self(Arc::new(Parts { driver, configuration }))
    }

    #[inline]
    pub(crate) fn driver(&self) -> &Handle {
        &self.0.driver
    }

    pub(super) fn configuration(&self) -> &Configuration {
        &self.0.configuration
    }

    #[inline]
    pub(crate) fn limits(&self) -> &Limits {
        &self.0.configuration.settings.limits
    }

    pub(crate) fn exchange_mode(&self) -> Mode {
        self.0.configuration.exchange_mode
    }

    /// Advances every outstanding operation by a bounded amount, without blocking.
    ///
    /// With nothing outstanding it makes no MPI call and no system call, unless this rank has dropped
    /// a communicator. Then it looks, every 10 ms at most, for peers that wait on that.
    pub fn progress(&self) -> Progress {
        Progress { outstanding: self.driver().progress() }
    }

    /// Blocks until every operation has ended, those whose [`Op`](super::Op) was dropped too. So drop
    /// first any receive for which nothing will come.
    ///
    /// Below `MPI_THREAD_MULTIPLE`, and except on Open MPI, call it before a blocking MPI call.
    /// Operations stand still meanwhile, and a peer that waits for one would never reach that call.
    ///
    /// # Errors
    /// The first error since the last drain that no `Op` was left to receive. One that no drain
    /// receives either gives the process exit status 1.
    pub fn drain(&self) -> Result<(), Error> {
        self.driver().drain()
    }

    /// Runs `body` with the progress thread parked, if there is one, as for a stretch of work that
    /// needs the core to itself.
    ///
    /// Meanwhile operations advance only inside this crate's calls. A task that is already asleep on
    /// one stays so until such a call completes it, or `body` returns.
    pub fn without_progress_thread<R>(&self, body: impl FnOnce() -> R) -> R {
        self.driver().without_progress_thread(body)
    }

    /// Ends the progress thread, for good, and waits for that. Tasks then drive their own operations.
    ///
    /// MPICH stops locking as `MPI_Finalize` begins. An executable's thread is stopped in time by
    /// itself, but a shared library has to call this.
    pub fn stop_thread(&self) {
        self.driver().stop_helper();
    }

    /// The operations that have not ended.
    pub fn pending(&self) -> Vec<Status> {
        self.driver().pending()
    }

    /// What picks this engine's algorithms, and can say by which rule.
    pub fn selector(&self) -> &Selector {
        &self.0.configuration.selector
    }
}

impl fmt::Debug for Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Engine").finish_non_exhaustive()
    }
}
