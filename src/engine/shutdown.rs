//! Leaving without stranding a peer.

use super::shared::{Shared, State};
use crate::Error;

impl Shared {
    /// Finishes all operations and lets go of the transports.
    ///
    /// `meet` starts a nonblocking barrier over all processes, and returns its test. Until all have
    /// met, this one goes on telling those that wait for it that it has left.
    pub fn shut_down<T: FnMut() -> bool>(
        &self,
        thread: Option<std::thread::JoinHandle<()>>,
        mut meet: impl FnMut() -> T,
    ) {
        self.lock().core.leaving = true;
        if let Some(thread) = thread {
            thread.thread().unpark();
            let _ = thread.join();
        }
        drop(self.drive(|core| core.outstanding == 0, || false));
        self.drive_until(meet());

        // No operation is left anywhere, so what is still in the lanes and the network is strays.
        self.drive_while_moving();
        let mut state = self.lock();
        let State { core, wire: Some(wire) } = &mut *state else { return };
        core.peers.mute();
        let closed = wire.network.close().is_ok();
        wire.uses_network = true;
        drop(state);
        let is_quiet =
            || !closed || self.lock().wire.as_ref().is_none_or(|wire| wire.network.is_quiet());
        self.drive_until(is_quiet);
        self.drive_until(meet());
        // Every frame is matched now, but a receive may complete later than its send.
        self.drive_until(is_quiet);
        self.drive_while_moving();

        let mut state = self.lock();
        state.core.report_unclaimed();
        self.run_deferred(state).wire = None;
    }

    /// The first error that neither a caller nor a drain has received.
    pub fn unreceived(&self) -> Option<Error> {
        let core = &self.lock().core;
        core.unreceived.clone().or_else(|| core.ops.uncollected_error())
    }

    /// Ends the job, for a panic after which the peers would wait for ever.
    pub fn abort(&self, why: &str) {
        self.report(&format!("{why}; ending the job"));
        self.host.abort();
    }
}
