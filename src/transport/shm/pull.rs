//! Copies a long message once, straight out of its sender's memory, where the system allows it.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use bytemuck::{Pod, Zeroable};

use crate::buffer::RawBytes;
use crate::buffer::copy::{SLOW_LEAD, is_just_ahead};

const SHIFTED_AT_ONCE: usize = 256 << 10;

/// Tells this process from one with the same number in another PID namespace.
static IDENTITY: LazyLock<(u64, u32)> =
    LazyLock::new(|| (RandomState::new().hash_one(0), std::process::id()));

/// Where an offered message lies. It travels as the payload of the offer.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Origin {
    process: u64,
    data: u64,
    token_address: u64,
    token: u64,
}

impl Origin {
    pub fn of(data: RawBytes) -> Self {
        let (token, process) = &*IDENTITY;
        let token_address = std::ptr::from_ref(token).expose_provenance() as u64;
        Self {
            process: (*process).into(),
            data: data.start.expose_provenance() as u64,
            token_address,
            token: *token,
        }
    }

    /// Where the part of the message lies that starts `offset` bytes in.
    pub fn after(self, offset: usize) -> Self {
        Self { data: self.data.wrapping_add(offset as u64), ..self }
    }

    /// Fills the parts, of less than 2 GiB, from `address` on. Returns whether it could.
    fn read<const N: usize>(&self, address: u64, parts: [&mut [u8]; N]) -> bool {
        let local = parts
            .map(|part| libc::iovec { iov_base: part.as_mut_ptr().cast(), iov_len: part.len() });
        let iov_len = local.iter().map(|part| part.iov_len).sum();
        let remote =
            libc::iovec { iov_base: std::ptr::without_provenance_mut(address as usize), iov_len };
        let process = self.process as libc::pid_t;
        // SAFETY: the call writes only the local parts, and the kernel checks the rest.
        let read =
            unsafe { libc::process_vm_readv(process, local.as_ptr(), N as _, &remote, 1, 0) };
        usize::try_from(read) == Ok(iov_len)
    }

    /// Reads to just before where the bytes belong, and moves them up while they are in the cache.
    fn read_shifted(&self, into: &mut [u8]) -> bool {
        into.chunks_mut(SHIFTED_AT_ONCE).enumerate().all(|(place, piece)| {
            let (mut room, shift) = ([0; SLOW_LEAD], SLOW_LEAD.min(piece.len()));
            let (head, rest) = (&mut room[..shift], piece.len() - shift);
            let address = self.after(place * SHIFTED_AT_ONCE).data;
            let is_read = self.read(address, [head, &mut piece[..rest]]);
            piece.copy_within(..rest, shift);
            piece[..shift].copy_from_slice(head);
            is_read
        })
    }
}

/// Reads the messages of one peer.
#[derive(Default)]
pub(super) struct Reader {
    /// The number that has been shown to mean the peer here. It does for as long as the job runs.
    process: Option<u64>,
}

impl Reader {
    /// Fills `into`, of less than 2 GiB, with the message. Returns whether it could.
    pub fn read(&mut self, origin: &Origin, into: &mut [u8]) -> bool {
        if self.process != Some(origin.process) {
            let mut token = [0; 8];
            if !origin.read(origin.token_address, [&mut token])
                || token != origin.token.to_ne_bytes()
            {
                return false;
            }
            self.process = Some(origin.process);
        }
        if is_just_ahead(origin.data as usize, into.as_ptr().addr()) {
            origin.read_shifted(into)
        } else {
            origin.read(origin.data, [into])
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_only_from_the_process_that_made_the_offer() {
        let (message, mut into) = ([1_u8, 2, 3], [0; 3]);
        let origin = Origin::of(RawBytes::reading(&message));
        let mut reader = Reader::default();
        assert!(!reader.read(&Origin { token: !origin.token, ..origin }, &mut into));
        assert_eq!(into, [0; 3]);
        assert!(reader.read(&origin, &mut into));
        assert_eq!(into, message);
        assert!(!reader.read(&Origin { data: 8, ..origin }, &mut into));
    }

    #[test]
    fn a_message_arrives_whole_wherever_it_lies_in_its_page() {
        const APART: usize = 2 * SHIFTED_AT_ONCE;
        for len in [1, SLOW_LEAD, 5000, SHIFTED_AT_ONCE + 7] {
            for lead in [0, 1, 16, SLOW_LEAD - 1, SLOW_LEAD] {
                let mut memory = Vec::from_iter((0..2 * APART).map(|at| (at % 251) as u8));
                let mut expected = memory.clone();
                expected.copy_within(..len, APART + lead);
                let (from, to) = memory.split_at_mut(APART + lead);
                let origin = Origin::of(RawBytes::reading(&from[..len]));
                assert!(Reader::default().read(&origin, &mut to[..len]));
                assert!(memory == expected, "{len} bytes, {lead} ahead");
            }
        }
    }
}
