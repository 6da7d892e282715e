//! The bounded buffers of a shuffle's passes.

use std::iter::Peekable;
use std::ops::Range;

use bytemuck::{Pod, cast_slice, cast_slice_mut, pod_read_unaligned};

use crate::Error;
use crate::patterns::memory::allocate;

/// Twice the number of elements that follow, plus 1 if they are the connection's last.
type SlotHeader = usize;

/// Equal slots, each a header and then room for `capacity` elements.
pub(super) struct PassSlots<T> {
    elements: Vec<T>,
    capacity: usize,
}

impl<T: Pod> PassSlots<T> {
    /// The header takes the place of whole elements, so that those after it are aligned.
    fn header_len() -> usize {
        size_of::<SlotHeader>().div_ceil(size_of::<T>())
    }

    pub fn new(slots: usize, capacity: usize) -> Result<Self, Error> {
        let count = capacity.saturating_add(Self::header_len()).saturating_mul(slots);
        let blame = |error: Error| error.at(format_args!("a capacity of {capacity}"));
        Ok(Self { elements: allocate(count).map_err(blame)?, capacity })
    }

    pub fn bytes(&self) -> &[u8] {
        cast_slice(&self.elements)
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        cast_slice_mut(&mut self.elements)
    }

    /// The bytes of a full slot.
    pub fn range(&self, slot: usize) -> Range<usize> {
        self.range_with(slot, self.capacity)
    }

    /// Fills a slot from `feed`. Returns the bytes in use, and whether the feed has ended.
    pub fn fill(
        &mut self,
        slot: usize,
        feed: &mut Peekable<impl Iterator<Item = T>>,
    ) -> (Range<usize>, bool) {
        let start = self.start(slot);
        let (header, body) = self.elements[start..].split_at_mut(Self::header_len());
        let mut count = 0;
        for (place, element) in body[..self.capacity].iter_mut().zip(&mut *feed) {
            *place = element;
            count += 1;
        }
        let finished = count < self.capacity || feed.peek().is_none();
        let word: SlotHeader = count << 1 | usize::from(finished);
        cast_slice_mut(header)[..size_of::<SlotHeader>()].copy_from_slice(&word.to_ne_bytes());
        (self.range_with(slot, count), finished)
    }

    /// The elements in a slot, and whether they are the last.
    pub fn read(&self, slot: usize) -> (&[T], bool) {
        let (header, body) = self.elements[self.start(slot)..].split_at(Self::header_len());
        let word: SlotHeader = pod_read_unaligned(&cast_slice(header)[..size_of::<SlotHeader>()]);
        (&body[..word >> 1], word & 1 == 1)
    }

    fn start(&self, slot: usize) -> usize {
        slot * (Self::header_len() + self.capacity)
    }

    fn range_with(&self, slot: usize, count: usize) -> Range<usize> {
        let start = self.start(slot);
        start * size_of::<T>()..(start + Self::header_len() + count) * size_of::<T>()
    }
}
