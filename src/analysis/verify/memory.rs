//! What one rank's buffers hold, by intervals of bytes.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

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

/// Each buffer's pieces, by their first byte. Neighbours that continue each other are always
/// joined, so a boundary that cuts an element is a real one.
#[derive(Clone, Debug, Default)]
pub(super) struct BufferTerms(FxHashMap<BufferId, BTreeMap<usize, Piece>>);

impl BufferTerms {
    /// The pieces that fill `region`, or a part of it that has never been written.
    pub fn read(&self, region: Region) -> Result<Vec<Piece>, Region> {
        // Walking backwards takes one search of the tree, and the searches are most of the cost.
        let stored = self.0.get(&region.buffer).map(|pieces| pieces.range(..region.end()));
        let mut stored = stored.unwrap_or_default();
        let (mut pieces, mut end) = (Vec::new(), region.end());
        while end > region.offset {
            match stored.next_back() {
                Some((&start, piece)) if start + piece.len >= end => {
                    pieces.push(piece.take(end - start).skip(region.offset.saturating_sub(start)));
                    end = start;
                }
                before => {
                    let written_to = before.map_or(0, |(start, piece)| start + piece.len);
                    let offset = written_to.max(region.offset);
                    return Err(Region { offset, len: end - offset, ..region });
                }
            }
        }
        pieces.reverse();
        Ok(pieces)
    }

    /// Replaces `region` with pieces that are as long in all.
    pub fn write(&mut self, region: Region, pieces: &[Piece]) {
        if region.is_empty() {
            return;
        }
        let stored = self.0.entry(region.buffer).or_default();
        // The pieces that overlap the region or border on it, last first.
        let touched: Vec<_> = stored
            .range(..=region.end())
            .rev()
            .map(|(&start, &piece)| (start, piece))
            .take_while(|(start, piece)| start + piece.len >= region.offset)
            .collect();
        let head = touched.last().filter(|(start, _)| *start < region.offset);
        let mut at = head.map_or(region.offset, |(start, _)| *start);
        let head = head.map(|(start, piece)| piece.take(region.offset - start));
        let tail = touched.first().filter(|(start, piece)| start + piece.len > region.end());
        let tail = tail.map(|(start, piece)| piece.skip(region.end() - start));
        for (start, _) in touched.iter().filter(|(start, _)| *start != at) {
            stored.remove(start);
        }
        let mut new = head.into_iter().chain(pieces.iter().copied()).chain(tail).peekable();
        while let Some(mut piece) = new.next() {
            while let Some(next) = new.next_if(|&next| piece.runs_into(next)) {
                piece.len += next.len;
            }
            stored.insert(at, piece);
            at += piece.len;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::terms::{Term, TermTable};
    use super::*;

    #[test]
    fn intervals_agree_with_a_model_of_each_byte() {
        let mut random = fastrand::Rng::with_seed(1);
        let mut terms = TermTable::default();
        let any_region = |random: &mut fastrand::Rng| {
            let offset = random.usize(..24);
            Region { buffer: BufferId::Scratch, offset, len: random.usize(..=8) }
        };
        for _ in 0..500 {
            let (mut memory, mut bytes) = (BufferTerms::default(), [None; 32]);
            for _ in 0..20 {
                let written = any_region(&mut random);
                let term = terms.intern(Term::Input(random.usize(..2)));
                let origin = written.offset + random.usize(..2);
                memory.write(written, &[Piece { term, origin, len: written.len }]);
                (0..written.len)
                    .for_each(|at| bytes[written.offset + at] = Some((term, origin + at)));

                let read = any_region(&mut random);
                match memory.read(read) {
                    Ok(pieces) => {
                        let bytes_of =
                            |p: Piece| (0..p.len).map(move |at| Some((p.term, p.origin + at)));
                        let found: Vec<_> = pieces.iter().copied().flat_map(bytes_of).collect();
                        assert_eq!(found, bytes[read.offset..read.end()]);
                        assert!(pieces.windows(2).all(|pair| !pair[0].runs_into(pair[1])));
                    }
                    Err(hole) => {
                        assert!(hole.overlaps(read));
                        assert!(bytes[hole.offset..hole.end()].iter().all(Option::is_none));
                    }
                }
            }
        }
    }
}
