//! A failure, as other ranks hear of it.

use std::sync::Arc;

use crate::transport::{Flags, FrameKind, Header, NOTE_LEN, OperationName};
use crate::{Error, ErrorKind};

/// As much of a text as a note holds.
pub(crate) fn note_of(text: &str) -> Arc<[u8]> {
    let end = (0..=text.len().min(NOTE_LEN)).rfind(|&end| text.is_char_boundary(end));
    text.as_bytes()[..end.unwrap_or(0)].into()
}

#[derive(Clone)]
pub(crate) struct Notice {
    /// The rank on which the operation first failed.
    origin: u32,
    is_mismatch: bool,
    cause: Arc<[u8]>,
    /// The rank that sees to it that all ranks hear, if one does.
    pub(super) teller: Option<usize>,
}

impl Notice {
    /// For an error that arose on `rank`, in words that read well elsewhere.
    pub fn of(error: &Error, rank: usize) -> Self {
        let cause = note_of(&error.cause().replace("this rank", &format!("rank {rank}")));
        Self {
            origin: rank as u32,
            is_mismatch: error.kind() == ErrorKind::Mismatch,
            cause,
            teller: None,
        }
    }

    pub(super) fn read(header: &Header, cause: Vec<u8>) -> Self {
        Self {
            origin: header.index,
            is_mismatch: header.flags.contains(Flags::MISMATCH),
            cause: cause.into(),
            teller: header.flags.contains(Flags::ALL_TOLD).then_some(header.value as usize),
        }
    }

    pub fn to_note(&self, (context, sequence): OperationName) -> (Header, Option<Arc<[u8]>>) {
        let (index, value) = (self.origin, self.teller.unwrap_or(0) as u64);
        let mut header =
            Header { context, sequence, index, value, ..Header::of(FrameKind::FAILURE) };
        header.flags.set(Flags::MISMATCH, self.is_mismatch);
        header.flags.set(Flags::ALL_TOLD, self.teller.is_some());
        (header, Some(self.cause.clone()))
    }

    pub(super) fn to_error(&self) -> Error {
        let kind = if self.is_mismatch { ErrorKind::Mismatch } else { ErrorKind::PeerFailed };
        Error::new(
            kind,
            format_args!(
                "failed on rank {}: {}",
                self.origin,
                String::from_utf8_lossy(&self.cause)
            ),
        )
    }
}
