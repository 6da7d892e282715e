//! Copies a long message once, straight out of its sender's memory, where the system allows it.

use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use bytemuck::{Pod, Zeroable};

use crate::buffer::RawBytes;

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

    /// Fills `into`, of less than 2 GiB, with the message. Returns whether it could.
    pub(super) fn read(&self, into: &mut [u8]) -> bool {
        let span = |address: u64, iov_len| libc::iovec {
            iov_base: std::ptr::without_provenance_mut(address as usize),
            iov_len,
        };
        let mut token = [0_u8; 8];
        let remote = [span(self.token_address, token.len()), span(self.data, into.len())];
        let local = [&mut token[..], into]
            .map(|bytes| libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: bytes.len() });
        // SAFETY: the call writes only the two local slices, and the kernel checks the rest.
        let read = unsafe {
            libc::process_vm_readv(
                self.process as libc::pid_t,
                local.as_ptr(),
                2,
                remote.as_ptr(),
                2,
                0,
            )
        };
        usize::try_from(read) == Ok(remote[0].iov_len + remote[1].iov_len)
            && u64::from_ne_bytes(token) == self.token
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_only_from_the_process_that_made_the_offer() {
        let (message, mut into) = ([1_u8, 2, 3], [0; 3]);
        let origin = Origin::of(RawBytes::reading(&message));
        assert!(origin.read(&mut into));
        assert_eq!(into, message);
        assert!(!Origin { token: !origin.token, ..origin }.read(&mut into));
        assert!(!Origin { data: 8, ..origin }.read(&mut into));
    }
}
