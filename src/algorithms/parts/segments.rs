//! How long transfers are cut up, so that a rank forwards one piece while the next arrives.

use crate::schedule::Region;

/// Short enough to fill a pipeline quickly, and long enough to hide the cost of a message.
const SEGMENT_BYTES: usize = 16 * 1024;
/// Segments grow rather than exceed this many per buffer, which bounds a schedule's length.
const MAX_SEGMENTS: usize = 1024;

/// A segment length, which all ranks work out alike.
#[derive(Clone, Copy)]
pub struct Segments {
    len: usize,
}

impl Segments {
    /// No cutting: each region is one segment.
    pub const WHOLE: Self = Self { len: usize::MAX };

    /// Segments of whole elements for a buffer of `total` bytes.
    pub fn for_buffer(total: usize, element_size: usize) -> Self {
        let len = total.div_ceil(MAX_SEGMENTS).max(SEGMENT_BYTES);
        Self { len: len.next_multiple_of(element_size) }
    }

    /// How many segments `len` bytes make.
    pub fn count(self, len: usize) -> usize {
        len.div_ceil(self.len)
    }

    pub fn of(self, region: Region) -> impl Iterator<Item = Region> {
        (0..region.len)
            .step_by(self.len)
            .map(move |start| region.slice(start..start.saturating_add(self.len).min(region.len)))
    }
}
