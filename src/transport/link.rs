//! How messages travel to one peer.

use std::sync::Arc;

use super::ProcessId;

/// The route to one peer, and the lengths in bytes at which messages change their way.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Link {
    /// The place of its wire among the engine's.
    pub wire: u32,
    /// The shared-memory lane, if the peer has one.
    pub lane: Option<u32>,
    /// The longest payload of a frame, a multiple of 64.
    pub frame: usize,
    /// Messages shorter than this are sent without asking.
    pub eager_below: usize,
    /// The least and the most that may be allowed on its way.
    pub window: (usize, usize),
    /// Messages from this length up go straight between the buffers.
    pub bulk_from: usize,
    /// The same, where ranks swap their callers' data. Each then has both copies of a frame to make,
    /// and nothing to overlap them with.
    pub swap_bulk_from: usize,
    /// The same, for a message that can be reduced straight from its frames.
    pub fused_bulk_from: usize,
}

impl Link {
    /// The length from which a receiver may be sure that the message will be offered, and would
    /// take it in bulk over the network.
    #[inline]
    pub fn invites_from(&self, fused: bool) -> usize {
        let bulk_from = if fused { self.fused_bulk_from } else { self.bulk_from };
        if self.lane.is_some() { usize::MAX } else { bulk_from.max(self.eager_below).max(1) }
    }
}

/// The network's link to any process of one wire.
pub(crate) type Links = Arc<dyn Fn(ProcessId) -> Link + Send + Sync>;
