//! Starts every long buffer of a benchmark on a page.
//!
//! `malloc` puts a buffer 16 bytes further into its page than the one before. On AMD the kernel's copy
//! between two such buffers takes up to six times as long, so a library's time would depend on what
//! earlier cases had left on the heap.
#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

const PAGE: usize = 4096;

static IS_ON: AtomicBool = AtomicBool::new(false);

pub fn turn_on() {
    IS_ON.store(true, Relaxed);
}

struct PageAligning;

#[global_allocator]
static ALLOCATOR: PageAligning = PageAligning;

#[inline]
fn on_page(layout: Layout) -> Option<Layout> {
    if layout.size() >= PAGE && IS_ON.load(Relaxed) { layout.align_to(PAGE).ok() } else { None }
}

// SAFETY: this is `System` with some alignments raised. On Linux that is the C library's allocator,
// which frees and resizes a block whatever its alignment was.
unsafe impl GlobalAlloc for PageAligning {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { System.alloc(on_page(layout).unwrap_or(layout)) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promise.
        unsafe { System.alloc_zeroed(on_page(layout).unwrap_or(layout)) }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, len: usize) -> *mut u8 {
        // SAFETY: the caller's promise. `System` aligns the new block as it is told that the old one is.
        unsafe {
            let wanted = Layout::from_size_align_unchecked(len, layout.align());
            let align = on_page(wanted).unwrap_or(wanted).align();
            System.realloc(block, Layout::from_size_align_unchecked(layout.size(), align), len)
        }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's promise.
        unsafe { System.dealloc(block, layout) }
    }
}

#[test]
fn long_vectors_start_on_a_page_however_they_are_made() {
    turn_on();
    let mut grown = vec![1_u8];
    grown.resize(3 * PAGE, 2);
    assert_eq!(grown[..2], [1, 2]);
    for vector in [vec![0; PAGE], vec![1; 20 * PAGE], grown] {
        assert!(vector.as_ptr().addr().is_multiple_of(PAGE));
    }
}
