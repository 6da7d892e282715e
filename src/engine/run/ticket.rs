//! What a send, a receive or a note leaves with the protocol.

use super::memory::Hold;
use crate::buffer::{Pinned, RawBytes};
use crate::engine::program::Landing;
use crate::engine::protocol::Lease;

/// Owns the room for a message of unknown length, as a pointer so that moves leave its bytes alone.
pub(super) type LandingRoom = Pinned<Box<dyn Landing>>;

pub(crate) struct Ticket {
    pub(super) hold: Hold<1>,
    /// A note has none.
    pub(super) step: Option<u32>,
    /// The reduce step that the message is poured into, with that step's other operand and result.
    pub(super) fused: Option<(u32, Hold<2>)>,
    pub(super) room: Option<LandingRoom>,
}

impl Ticket {
    pub(super) fn new(hold: Hold<1>, step: Option<u32>) -> Self {
        Self { hold, step, fused: None, room: None }
    }
}

// SAFETY: the hold keeps the operation's memory, and the ticket its room. The plan was checked, so
// no step that is unordered with this one writes what it sends, or uses what it receives into.
unsafe impl Lease for Ticket {
    #[inline(always)]
    fn bytes(&self) -> RawBytes {
        self.hold.parts()[0]
    }
}
