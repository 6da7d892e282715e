//! The handle to the progress engine.

use std::fmt;
use std::sync::Arc;

use mpi::environment::Universe;

use super::EngineBuilder;
use super::builder::Configuration;
use crate::Error;
use crate::engine::{Shared, Status};
use crate::select::Selector;
use crate::transport::mpi::RawComm;

/// Advances the operations of every communicator of this process. A clone is another handle.
///
/// The engine lives until MPI is finalized, whatever becomes of its handles, and finalizing first
/// completes all that is outstanding.
#[derive(Clone)]
pub struct Engine(Arc<Parts>);

struct Parts {
    shared: Arc<Shared>,
    configuration: Configuration,
    placement: Placement,
}

/// What an engine runs on.
pub(super) enum Placement {
    Mpi {
        control: RawComm,
        /// For each process, a label of its node.
        nodes: Arc<[u32]>,
    },
    Simulated,
}

/// What [`Engine::progress`] found. A solver loop may ignore it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// How many operations have not ended, or why this call could not advance them.
    pub outstanding: Result<usize, Error>,
}

impl Engine {
    /// The process's engine, with its settings from the environment.
    ///
    /// The first call is collective over the world. Later ones return another handle.
    pub fn new(universe: &Universe) -> Result<Self, Error> {
        Self::builder().build(universe)
    }

    /// For settings in code.
    pub fn builder() -> EngineBuilder {
        EngineBuilder::default()
    }

    pub(super) fn from_parts(
        shared: Arc<Shared>,
        configuration: Configuration,
        placement: Placement,
    ) -> Self {
        Self(Arc::new(Parts { shared, configuration, placement }))
    }

    #[inline]
    pub(super) fn shared(&self) -> &Arc<Shared> {
        &self.0.shared
    }

    pub(super) fn configuration(&self) -> &Configuration {
        &self.0.configuration
    }

    pub(super) fn placement(&self) -> &Placement {
        &self.0.placement
    }

    /// Advances every outstanding operation by a bounded amount, without blocking.
    ///
    /// With nothing outstanding it makes no MPI call and no system call.
    pub fn progress(&self) -> Progress {
        Progress { outstanding: self.shared().progress() }
    }

    /// Blocks until every operation has ended, those whose [`Op`](super::Op) was dropped too.
    ///
    /// Call it before a blocking MPI call: operations stand still meanwhile, and a peer that waits
    /// for one of them would never reach that call.
    ///
    /// # Errors
    /// The first error since the last drain that no `Op` was left to receive.
    pub fn drain(&self) -> Result<(), Error> {
        self.shared().drain()
    }

    /// Runs `body` with the progress thread parked, if there is one, as for a stretch of work that
    /// needs the core to itself.
    ///
    /// Meanwhile operations advance only inside this crate's calls. A task that is already asleep on
    /// one stays so until such a call completes it, or `body` returns.
    pub fn without_progress_thread<R>(&self, body: impl FnOnce() -> R) -> R {
        self.shared().without_progress_thread(body)
    }

    /// The operations that have not ended.
    pub fn pending(&self) -> Vec<Status> {
        self.shared().pending()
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
