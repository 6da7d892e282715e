//! Every access that a queue makes to its memory, behind a trait so that a model checker sees them.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::{ptr, slice};

/// Each method requires that the bytes at offset `at` are in bounds. The atomic ones also require
/// that they are aligned and never accessed in another way; `read` and `write`, that no write races
/// with them or with the slice that `read` returns.
pub(crate) trait Memory {
    unsafe fn load_u32(&self, at: usize, order: Ordering) -> u32;
    unsafe fn store_u32(&self, at: usize, value: u32, order: Ordering);
    unsafe fn load_u64(&self, at: usize, order: Ordering) -> u64;
    unsafe fn store_u64(&self, at: usize, value: u64, order: Ordering);
    unsafe fn read(&self, at: usize, len: usize) -> &[u8];
    unsafe fn write(&self, at: usize, bytes: &[u8]);
}

/// Real memory, which another process may have mapped too.
pub(crate) struct Shared {
    base: *mut u8,
}

// SAFETY: the memory belongs to no thread, and the queue's protocol orders every access to it.
unsafe impl Send for Shared {}

impl Shared {
    pub(super) fn new(base: *mut u8) -> Self {
        debug_assert!(base.addr().is_multiple_of(super::geometry::SLOT_BYTES));
        Self { base }
    }
}

impl Memory for Shared {
    #[inline]
    unsafe fn load_u32(&self, at: usize, order: Ordering) -> u32 {
        // SAFETY: the trait's contract.
        unsafe { AtomicU32::from_ptr(self.base.add(at).cast()) }.load(order)
    }

    #[inline]
    unsafe fn store_u32(&self, at: usize, value: u32, order: Ordering) {
        // SAFETY: the trait's contract.
        unsafe { AtomicU32::from_ptr(self.base.add(at).cast()) }.store(value, order);
    }

    #[inline]
    unsafe fn load_u64(&self, at: usize, order: Ordering) -> u64 {
        // SAFETY: the trait's contract.
        unsafe { AtomicU64::from_ptr(self.base.add(at).cast()) }.load(order)
    }

    #[inline]
    unsafe fn store_u64(&self, at: usize, value: u64, order: Ordering) {
        // SAFETY: the trait's contract.
        unsafe { AtomicU64::from_ptr(self.base.add(at).cast()) }.store(value, order);
    }

    #[inline]
    unsafe fn read(&self, at: usize, len: usize) -> &[u8] {
        // SAFETY: the trait's contract.
        unsafe { slice::from_raw_parts(self.base.add(at), len) }
    }

    #[inline]
    unsafe fn write(&self, at: usize, bytes: &[u8]) {
        // SAFETY: the trait's contract, which also rules out that `bytes` borrows the target.
        unsafe { ptr::copy_nonoverlapping(bytes.as_ptr(), self.base.add(at), bytes.len()) }
    }
}
