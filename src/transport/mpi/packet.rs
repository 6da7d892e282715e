//! A frame as one MPI message.

use bytemuck::{Pod, Zeroable, bytes_of, pod_read_unaligned};

use crate::transport::Header;

/// All frames share this tag. A bulk transfer has its own, counted from the next.
pub(super) const FRAME_TAG: std::ffi::c_int = 0;

/// What comes before the payload.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Prefix {
    /// Counts the packets from this sender to this receiver, and wraps.
    pub number: u32,
    /// The payload's, which spares a call of MPI.
    len: u32,
    header: Header,
}

impl Prefix {
    /// The length that marks a packet with no frame, which only uses a receive up.
    const NO_FRAME: u32 = u32::MAX;

    pub fn of(packet: &[u8]) -> Self {
        pod_read_unaligned(&packet[..size_of::<Self>()])
    }

    /// The frame in the packet that this came from.
    pub fn frame<'a>(&'a self, packet: &'a [u8]) -> Option<(&'a Header, &'a [u8])> {
        Some((&self.header, packet[size_of::<Self>()..].get(..self.len as usize)?))
    }
}

/// Fills `packet` with a frame, or with none.
pub(super) fn write(packet: &mut Vec<u8>, number: u32, frame: Option<(&Header, &[u8])>) {
    let (len, header, payload) = match frame {
        Some((header, payload)) => (payload.len() as u32, *header, payload),
        None => (Prefix::NO_FRAME, Header::default(), &[][..]),
    };
    packet.clear();
    packet.extend_from_slice(bytes_of(&Prefix { number, len, header }));
    packet.extend_from_slice(payload);
}
