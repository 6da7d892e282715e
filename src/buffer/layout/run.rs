//! The one shape from which every layout is made: a block repeated along some axes.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::Range;

/// `count` repetitions, `stride` elements apart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Axis {
    pub count: usize,
    pub stride: usize,
}

/// Equal blocks, at least one and none empty, whose positions and total length fit a `usize`.
///
/// Blocks never start before an earlier one. Only subarrays have several axes, so blocks that
/// overlap at all do so from the first two on.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Run {
    pub start: usize,
    pub block_len: usize,
    /// The fastest comes first.
    pub axes: Box<[Axis]>,
}

impl Run {
    /// Makes the blocks as long as they can be. Returns `None` if there are no elements.
    pub fn new(
        start: usize,
        mut block_len: usize,
        axes: impl AsRef<[Axis]>,
    ) -> Result<Option<Self>, String> {
        let axes = axes.as_ref();
        if block_len == 0 || axes.iter().any(|axis| axis.count == 0) {
            return Ok(None);
        }
        axes.iter()
            .try_fold(block_len, |len, axis| len.checked_mul(axis.count))
            .ok_or_else(too_many_elements)?;
        axes.iter()
            .try_fold(start, |last, axis| {
                last.checked_add(axis.stride.checked_mul(axis.count - 1)?)
            })
            .and_then(|last| last.checked_add(block_len))
            .ok_or("the end of the layout's last block overflows usize")?;

        let mut axes = axes.iter().copied().filter(|axis| axis.count > 1).peekable();
        while let Some(gapless) = axes.next_if(|axis| axis.stride == block_len) {
            block_len *= gapless.count;
        }
        Ok(Some(Self { start, block_len, axes: axes.collect() }))
    }

    pub fn len(&self) -> usize {
        self.block_count() * self.block_len
    }

    /// One past the highest element.
    pub fn end(&self) -> usize {
        self.block(self.block_count() - 1).end
    }

    pub fn blocks(&self) -> impl Iterator<Item = Range<usize>> {
        (0..self.block_count()).map(|index| self.block(index))
    }

    /// Grows to cover `next` too, if together they are a single block.
    pub fn absorb(&mut self, next: &Self) -> bool {
        let adjoins = self.axes.is_empty() && next.axes.is_empty() && self.end() == next.start;
        if adjoins {
            self.block_len += next.block_len;
        }
        adjoins
    }

    fn block_count(&self) -> usize {
        self.axes.iter().map(|axis| axis.count).product()
    }

    fn block(&self, mut index: usize) -> Range<usize> {
        let mut start = self.start;
        for axis in &self.axes {
            start += index % axis.count * axis.stride;
            index /= axis.count;
        }
        start..start + self.block_len
    }
}

pub(super) fn too_many_elements() -> String {
    "the layout's number of elements overflows usize".into()
}

/// The lowest element that lies in two blocks. Merges the runs' blocks in ascending order, so that
/// interleaved runs need no list of all their blocks.
pub(super) fn first_repeat(runs: &[Run]) -> Option<usize> {
    let mut upcoming: BinaryHeap<_> =
        runs.iter().enumerate().map(|(run, Run { start, .. })| Reverse((*start, run, 0))).collect();
    let mut covered = 0;
    while let Some(Reverse((start, run, block))) = upcoming.pop() {
        if start < covered {
            return Some(start);
        }
        covered = start + runs[run].block_len;
        let only_run_left_is_clear = upcoming.is_empty() && block > 0;
        if block + 1 < runs[run].block_count() && !only_run_left_is_clear {
            upcoming.push(Reverse((runs[run].block(block + 1).start, run, block + 1)));
        }
    }
    None
}
