//! Long copies, where the C library's choice of instructions is a poor one.

#![allow(unsafe_code)]

const LONGER_THAN_CACHES: usize = 8 << 20;
/// Pieces this short are copied without the processor's string instruction.
const PIECE: usize = 2 << 10;
pub(crate) const SLOW_LEAD: usize = 32;

/// On AMD the string instruction, which the kernel uses too, takes 15 times as long when the target
/// is just ahead of the source in the page, as the second of two allocations is.
#[inline]
pub(crate) fn is_just_ahead(source: usize, target: usize) -> bool {
    (1..SLOW_LEAD).contains(&(target.wrapping_sub(source) % 4096))
}

/// # Panics
/// If the lengths differ.
#[inline]
pub(crate) fn copy(from: &[u8], to: &mut [u8]) {
    if from.len() >= LONGER_THAN_CACHES {
        stream(from, to);
    } else if from.len() > PIECE && is_just_ahead(from.as_ptr().addr(), to.as_ptr().addr()) {
        from.chunks(PIECE)
            .zip(to.chunks_mut(PIECE))
            .for_each(|(from, to)| to.copy_from_slice(from));
    } else {
        to.copy_from_slice(from);
    }
}

/// Copies past the caches, which saves fetching the target's lines.
///
/// # Panics
/// If the lengths differ.
#[cfg(target_arch = "x86_64")]
pub(crate) fn stream(from: &[u8], to: &mut [u8]) {
    use std::arch::x86_64::{_mm_loadu_si128, _mm_sfence, _mm_stream_si128};
    let unaligned = (to.as_ptr().addr().wrapping_neg() % 64).min(to.len());
    let ((from_head, from), (to_head, to)) = (from.split_at(unaligned), to.split_at_mut(unaligned));
    let ((from_lines, from_tail), (to_lines, to_tail)) =
        (from.as_chunks::<64>(), to.as_chunks_mut::<64>());
    for (from, to) in from_lines.iter().zip(to_lines) {
        for at in [0, 16, 32, 48] {
            // SAFETY: both are 16 bytes of a line, and the target's are aligned.
            unsafe {
                let vector = _mm_loadu_si128(from.as_ptr().add(at).cast());
                _mm_stream_si128(to.as_mut_ptr().add(at).cast(), vector);
            }
        }
    }
    // SAFETY: every x86-64 has it. Streaming stores are not ordered by a later release without it.
    unsafe { _mm_sfence() };
    to_head.copy_from_slice(from_head);
    to_tail.copy_from_slice(from_tail);
}

#[cfg(not(target_arch = "x86_64"))]
pub(crate) fn stream(from: &[u8], to: &mut [u8]) {
    to.copy_from_slice(from);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_length_and_place_is_copied_whole_and_no_further() {
        const APART: usize = 8192;
        for way in [copy, stream] {
            for len in [0, 1, 63, 64, 65, 200, 2048, 2049, 5000] {
                for lead in 0..70 {
                    let mut memory: Vec<u8> = (0..3 * APART).map(|at| (at % 251) as u8).collect();
                    let mut expected = memory.clone();
                    expected.copy_within(..len, APART + lead);
                    let (from, to) = memory.split_at_mut(APART + lead);
                    way(&from[..len], &mut to[..len]);
                    assert!(memory == expected, "{len} bytes, {lead} ahead");
                }
            }
        }
    }
}
