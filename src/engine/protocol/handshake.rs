//! The payloads by which two sides agree how a long message travels.

use bytemuck::{Pod, Zeroable};

use crate::transport::Token;
use crate::transport::shm::Origin;

/// The payload of an offer.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Offer {
    pub send: Token,
    /// Counts the sender's offers from 1.
    pub number: u64,
    /// Where the message lies. It is zero for a peer with no lane.
    pub origin: Origin,
}

/// The payload of an accept, an invitation and a decline.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Grant {
    /// Unknown in an invitation.
    pub send: Token,
    pub receive: Token,
    pub way: Way,
}

/// A tag for a bulk transfer, or one of the constants.
#[derive(Clone, Copy, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Way(pub u32);

impl Way {
    pub const FRAMES: Self = Self(u32::MAX);
    /// The receiver has read the message from the sender's memory.
    pub const PULLED: Self = Self(u32::MAX - 1);

    pub fn is_bulk(self) -> bool {
        self.0 < Self::PULLED.0
    }
}
