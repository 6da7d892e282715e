//! Copies between a layout's elements and their packed form.

#![allow(unsafe_code)]

use std::ptr;

use super::Layout;
use super::run::Axis;

impl Layout {
    /// Copies the selected elements of the buffer at `base` to `packed`, one after another.
    ///
    /// # Safety
    ///
    /// `base` must be readable for [`extent`](Self::extent) elements and `packed` writable for
    /// [`len`](Self::len) elements, of `element_size` bytes each. The two must not overlap.
    pub(crate) unsafe fn pack(&self, element_size: usize, base: *const u8, packed: *mut u8) {
        // SAFETY: the caller's contract, and packing does not write through `base`.
        unsafe { Copier::<true> { element_size, packed }.layout(self, base.cast_mut()) }
    }

    /// The reverse of [`pack`](Self::pack). Elements that are not selected are not touched.
    ///
    /// # Safety
    ///
    /// As for `pack`, but `packed` must be readable and `base` writable.
    pub(crate) unsafe fn unpack(&self, element_size: usize, packed: *const u8, base: *mut u8) {
        // SAFETY: the caller's contract, and unpacking does not write through `packed`.
        unsafe { Copier::<false> { element_size, packed: packed.cast_mut() }.layout(self, base) }
    }
}

/// Every method requires that the blocks it is given lie within the buffer, and that `packed` has
/// that many bytes left.
struct Copier<const PACK: bool> {
    element_size: usize,
    /// Moves on past each block.
    packed: *mut u8,
}

impl<const PACK: bool> Copier<PACK> {
    unsafe fn layout(mut self, layout: &Layout, base: *mut u8) {
        if self.element_size == 0 {
            return;
        }
        for run in &layout.0.runs {
            let block_bytes = run.block_len * self.element_size;
            // SAFETY: every run lies within the layout's extent.
            unsafe {
                let first = base.add(run.start * self.element_size);
                if run.axes.is_empty() {
                    self.row(first, block_bytes, Axis { count: 1, stride: 0 });
                } else {
                    self.grid(first, block_bytes, &run.axes);
                }
            }
        }
    }

    unsafe fn grid(&mut self, first: *mut u8, block_bytes: usize, axes: &[Axis]) {
        let (&slowest, faster) = axes.split_last().expect("a grid has an axis");
        if faster.is_empty() {
            // SAFETY: the row is the whole grid.
            return unsafe { self.row(first, block_bytes, slowest) };
        }
        for i in 0..slowest.count {
            let offset = i * slowest.stride * self.element_size;
            // SAFETY: a slice of the grid.
            unsafe { self.grid(first.add(offset), block_bytes, faster) };
        }
    }

    /// Where the length is a constant, a block is a move or two instead of a call to `memcpy`.
    #[inline(always)]
    unsafe fn row(&mut self, first: *mut u8, block_bytes: usize, axis: Axis) {
        macro_rules! with_constant_lengths {
            ($($bytes:literal)*) => {
                match block_bytes {
                    $($bytes => self.blocks(first, $bytes, axis),)*
                    _ => self.blocks(first, block_bytes, axis),
                }
            };
        }
        // SAFETY: every arm passes the caller's arguments.
        unsafe { with_constant_lengths!(1 2 4 8 12 16 24 32) }
    }

    #[inline(always)]
    unsafe fn blocks(&mut self, first: *mut u8, block_bytes: usize, axis: Axis) {
        let (mut packed, stride_bytes) = (self.packed, axis.stride * self.element_size);
        for i in 0..axis.count {
            // SAFETY: the block lies in the buffer, and its place in the separate packed form.
            unsafe {
                let block = first.add(i * stride_bytes);
                let (from, to) = if PACK { (block, packed) } else { (packed, block) };
                ptr::copy_nonoverlapping(from, to, block_bytes);
                packed = packed.add(block_bytes);
            }
        }
        self.packed = packed;
    }
}
