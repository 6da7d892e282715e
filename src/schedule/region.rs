//! The bytes that a step names.

use std::fmt;
use std::ops::Range;

/// One of the buffers of an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum BufferId {
    /// The caller's send buffer. No step may write it.
    Input,
    /// The caller's receive buffer, or the only buffer of an in-place call.
    Output,
    /// Working memory that the engine provides. It holds nothing until a step writes it.
    Scratch,
    /// The outgoing message of an exchange with this index. No step may write it.
    Message(usize),
}

impl BufferId {
    /// Whether steps may write this buffer.
    pub(crate) fn is_writable(self) -> bool {
        matches!(self, Self::Output | Self::Scratch)
    }
}

/// A range of bytes in one buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Region {
    /// The buffer that holds the bytes.
    pub buffer: BufferId,
    /// The first byte.
    pub offset: usize,
    /// The number of bytes.
    pub len: usize,
}

impl Region {
    /// The first `len` bytes of `buffer`.
    pub fn new(buffer: BufferId, len: usize) -> Self {
        Self { buffer, offset: 0, len }
    }

    /// The bytes at `range`, counted from the start of this region.
    ///
    /// Bounds are checked against the buffer when the schedule is verified or run.
    #[must_use]
    pub fn slice(self, range: Range<usize>) -> Self {
        Self { offset: self.offset.saturating_add(range.start), len: range.len(), ..self }
    }

    /// One past the last byte.
    pub fn end(self) -> usize {
        self.offset.saturating_add(self.len)
    }

    /// Whether the region has no bytes.
    pub fn is_empty(self) -> bool {
        self.len == 0
    }

    /// Whether the two regions share a byte.
    pub fn overlaps(self, other: Self) -> bool {
        self.buffer == other.buffer && self.offset.max(other.offset) < self.end().min(other.end())
    }
}

impl fmt::Display for BufferId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input => f.write_str("input"),
            Self::Output => f.write_str("output"),
            Self::Scratch => f.write_str("scratch"),
            Self::Message(index) => write!(f, "message{index}"),
        }
    }
}

impl fmt::Display for Region {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}[{}..{}]", self.buffer, self.offset, self.end())
    }
}
