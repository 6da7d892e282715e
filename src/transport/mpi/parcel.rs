//! Frames for one peer that travel as one MPI message.
//!
//! A message over TCP costs a system call on each side, which on a fast link is as dear as sending
//! tens of kibibytes. Short frames keep a slow link responsive; parcels spare a fast one that cost.

use crate::transport::{Header, Token};

/// The most bytes in a parcel. Open MPI sends this much over TCP without a handshake.
const PARCEL_LEN: usize = 60 << 10;

/// A payload's length, which lies between the header and the payload.
type Length = u32;
const FRAMING: usize = size_of::<Header>() + size_of::<Length>();

pub(super) struct Parcel {
    pub bytes: Vec<u8>,
    /// For each frame on its way out, the step that waits for it, if any.
    pub tokens: Vec<Option<Token>>,
}

impl Parcel {
    fn new() -> Self {
        Self { bytes: Vec::with_capacity(PARCEL_LEN), tokens: Vec::with_capacity(16) }
    }

    /// Whether one more frame with this much payload leaves it within `limit` bytes.
    pub fn has_room(&self, payload_len: usize, limit: usize) -> bool {
        self.bytes.len() + FRAMING + payload_len <= limit.min(PARCEL_LEN)
    }

    pub fn push(&mut self, header: &Header, payload: &[u8], token: Option<Token>) {
        self.bytes.extend_from_slice(bytemuck::bytes_of(header));
        self.bytes.extend_from_slice(&(payload.len() as Length).to_ne_bytes());
        self.bytes.extend_from_slice(payload);
        self.tokens.push(token);
    }

    /// The frame that starts at `offset`, and where the next one does.
    pub fn frame_at(&self, offset: usize) -> Option<(Header, &[u8], usize)> {
        let (header, rest) = self.bytes.get(offset..)?.split_at_checked(size_of::<Header>())?;
        let (len, rest) = rest.split_first_chunk()?;
        let payload = rest.get(..Length::from_ne_bytes(*len) as usize)?;
        Some((bytemuck::pod_read_unaligned(header), payload, offset + FRAMING + payload.len()))
    }
}

/// Empty parcels, kept so that a repeated call allocates nothing.
pub(super) struct ParcelPool(Vec<Parcel>);

impl ParcelPool {
    pub const KEPT: usize = 256;

    pub fn new() -> Self {
        let mut spare = Vec::with_capacity(Self::KEPT);
        spare.resize_with(32, Parcel::new);
        Self(spare)
    }

    pub fn take(&mut self) -> Parcel {
        self.0.pop().unwrap_or_else(Parcel::new)
    }

    pub fn give(&mut self, mut parcel: Parcel) {
        if self.0.len() < Self::KEPT {
            parcel.bytes.clear();
            parcel.tokens.clear();
            self.0.push(parcel);
        }
    }
}
