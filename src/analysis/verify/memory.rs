//! What one rank's buffers hold, by intervals of bytes.

use std::collections::BTreeMap;

use super::terms::TermId;
use crate::schedule::{BufferId, Region};

/// Consecutive bytes of an expression, starting `origin` bytes into its inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Piece {
    pub term: TermId,
    pub origin: usize,
    pub len: usize,
}

impl Piece {
    /// The piece without its first `count` bytes.
    pub fn skip(self, count: usize) -> Self {
        Self { origin: self.origin + count, len: self.len - count, ..self }
    }

    /// At most the first `count` bytes.
    pub fn take(self, count: usize) -> Self {
        Self { len: self.len.min(count), ..self }
    }

    fn runs_into(self, next: Self) -> bool {
        self.term == next.term && self.origin + self.len == next.origin
    }
}

type Address = (BufferId, usize);

/// Pieces by their first byte. Neighbours that continue each other are always joined, so a
/// boundary that cuts an element is a real one.
#[derive(Clone, Debug, Default)]
pub(super) struct Memory(BTreeMap<Address, Piece>);

impl Memory {
    /// The pieces that fill `region`, or the first part of it that has never been written.
    pub fn read(&self, region: Region) -> Result<Vec<Piece>, Region> {
        let Region { buffer, offset, .. } = region;
        let first = self.holding((buffer, offset)).map_or(offset, |(start, _)| start);
        let mut stored = self.0.range((buffer, first)..(buffer, region.end()));
        let (mut pieces, mut at) = (Vec::new(), offset);
        while at < region.end() {
            match stored.next() {
                Some((&(_, start), piece)) if start <= at => {
                    let piece = piece.skip(at - start).take(region.end() - at);
                    pieces.push(piece);
                    at += piece.len;
                }
                next => {
                    let end = next.map_or(region.end(), |(&(_, start), _)| start);
                    return Err(Region { buffer, offset: at, len: end - at });
                }
            }
        }
        Ok(pieces)
    }

    /// Replaces `region` with pieces that are as long in all, and none of them empty.
    pub fn write(&mut self, region: Region, pieces: &[Piece]) {
        if region.is_empty() {
            return;
        }
        let (start, end) = ((region.buffer, region.offset), (region.buffer, region.end()));
        self.split_at(start);
        self.split_at(end);
        while let Some((&old, _)) = self.0.range(start..end).next() {
            self.0.remove(&old);
        }
        let mut at = region.offset;
        for &piece in pieces {
            self.append((region.buffer, at), piece);
            at += piece.len;
        }
        if let Some(next) = self.0.remove(&end) {
            self.append(end, next);
        }
    }

    /// The piece that holds a byte, and where it starts.
    fn holding(&self, (buffer, offset): Address) -> Option<(usize, Piece)> {
        let (&(_, start), &piece) = self.0.range((buffer, 0)..=(buffer, offset)).next_back()?;
        (offset < start + piece.len).then_some((start, piece))
    }

    fn split_at(&mut self, at: Address) {
        if let Some((start, piece)) = self.holding(at).filter(|&(start, _)| start < at.1) {
            self.0.insert((at.0, start), piece.take(at.1 - start));
            self.0.insert(at, piece.skip(at.1 - start));
        }
    }

    fn append(&mut self, at: Address, piece: Piece) {
        match self.0.range_mut((at.0, 0)..at).next_back() {
            Some((&(_, start), last)) if start + last.len == at.1 && last.runs_into(piece) => {
                last.len += piece.len;
            }
            _ => drop(self.0.insert(at, piece)),
        }
    }
}
