//! Picks shared memory or the network for each peer.

use std::sync::Arc;

use super::shm::Lanes;
use super::{Handoff, Header, Network, ProcessId, Token};
use crate::Error;

/// How messages travel to one peer. Lengths are in bytes.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Link {
    /// The shared-memory lane, if the peer has one.
    pub lane: Option<u32>,
    /// The longest payload of a frame, a multiple of 64.
    pub frame: usize,
    /// Messages shorter than this are sent without asking.
    pub eager_below: usize,
    /// The least and the most that may be allowed on its way.
    pub window: (usize, usize),
    /// Messages from this length up travel in bulk.
    pub bulk_from: usize,
    /// The same, where ranks swap their callers' data. Each then has both copies of a frame to make,
    /// and nothing to overlap them with.
    pub swap_bulk_from: usize,
    /// The same, for a message that can be reduced straight from its frames.
    pub fused_bulk_from: usize,
}

/// The link to any process.
pub(crate) type Links = Arc<dyn Fn(ProcessId) -> Link + Send + Sync>;

/// The transports of one engine.
pub(crate) struct Wire {
    pub lanes: Lanes,
    pub network: Box<dyn Network>,
    /// Whether frames may arrive on the network. If not, it is polled only for bulk transfers.
    pub uses_network: bool,
}

impl Wire {
    #[inline(always)]
    pub fn send_frame(
        &mut self,
        to: ProcessId,
        link: &Link,
        header: &Header,
        payload: &[u8],
        token: Option<Token>,
        burst: usize,
    ) -> Result<Handoff, Error> {
        if let Some(lane) = link.lane {
            return Ok(if self.lanes.try_push(lane, header, payload) {
                Handoff::Done
            } else {
                Handoff::Full
            });
        }
        self.uses_network = true;
        self.network.send_frame(to, header, payload, token, burst)
    }

    #[inline(always)]
    pub fn flush(&mut self) {
        if self.uses_network {
            self.network.flush();
        }
    }
}
