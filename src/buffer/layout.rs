//! Which elements of a buffer take part in a collective, and in what order.

mod copy;
mod run;
#[cfg(test)]
mod tests;

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use run::{Axis, Run};

/// A selection of a buffer's elements, in the order in which they are sent or received.
///
/// All positions and lengths count elements, not bytes. Cloning is cheap. Two layouts are equal if
/// they select the same elements in the same order.
///
/// Constructors do not fail. One that is given nonsense, such as a reversed range, returns an empty
/// layout that remembers the cause, and the collective that uses it fails with that cause. So does
/// one whose layout reaches outside its buffer, or would write an element twice.
///
/// ```
/// use collecta::buffer::Layout;
///
/// // The second column of a matrix of three rows and four columns, in three ways.
/// let column = Layout::strided(1, 3, 1, 4);
/// assert_eq!(column, Layout::subarray(&[3, 4], &[0..3, 1..2]));
/// assert_eq!(column, Layout::indexed([1..2, 5..6, 9..10]));
/// assert_eq!(column.len(), 3);
/// ```
#[derive(Clone)]
pub struct Layout(Arc<Selection>);

#[derive(Default)]
struct Selection {
    runs: Vec<Run>,
    len: usize,
    extent: usize,
    /// Why the constructor's arguments made no sense. There are then no runs.
    fault: Option<String>,
    /// The lowest element that is selected twice, worked out when the layout is first written.
    first_repeat: OnceLock<Option<usize>>,
}

/// A run, nothing if it would be empty, or the reason why there cannot be one.
type Part = Result<Option<Run>, String>;

impl Layout {
    /// The elements in `range`.
    pub fn contiguous(range: Range<usize>) -> Self {
        Self::indexed([range])
    }

    /// `blocks` blocks of `block_len` elements. The first begins at `start`, and each of the others
    /// `stride` elements after the beginning of the one before.
    pub fn strided(start: usize, blocks: usize, block_len: usize, stride: usize) -> Self {
        Self::from_parts([Run::new(start, block_len, [Axis { count: blocks, stride }])])
    }

    /// The elements of each range in turn. The ranges need not be sorted.
    pub fn indexed(ranges: impl IntoIterator<Item = Range<usize>>) -> Self {
        Self::from_parts(ranges.into_iter().map(|range| Run::new(range.start, width(&range)?, [])))
    }

    /// A box within a row-major array of the given `shape`, with one range for each dimension.
    /// The last dimension varies fastest.
    pub fn subarray(shape: &[usize], ranges: &[Range<usize>]) -> Self {
        Self::from_parts([subarray_run(shape, ranges)])
    }

    /// The elements of each layout in turn.
    pub fn concat<'a>(layouts: impl IntoIterator<Item = &'a Layout>) -> Self {
        Self::from_parts(layouts.into_iter().flat_map(|Layout(selection)| {
            let runs = selection.runs.iter().map(|run| Ok(Some(run.clone())));
            selection.fault.clone().map(Err).into_iter().chain(runs)
        }))
    }

    /// How many elements are selected, counting a repeated one each time.
    pub fn len(&self) -> usize {
        self.0.len
    }

    /// Whether no element is selected.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The length of the shortest buffer that holds every selected element.
    pub(crate) fn extent(&self) -> usize {
        self.0.extent
    }

    /// Says why the layout cannot be read from, or `written` to, a buffer of `buffer_len` elements.
    pub(crate) fn check(&self, buffer_len: usize, written: bool) -> Result<(), String> {
        let Selection { runs, fault, first_repeat, .. } = &*self.0;
        if let Some(fault) = fault {
            return Err(fault.clone());
        }
        if self.extent() > buffer_len {
            let last = self.extent() - 1;
            return Err(format!(
                "the layout reaches element {last}, but the buffer's length is {buffer_len}"
            ));
        }
        if written && let Some(element) = first_repeat.get_or_init(|| run::first_repeat(runs)) {
            return Err(format!(
                "the layout's blocks overlap, so element {element} would be written twice"
            ));
        }
        Ok(())
    }

    /// The selected elements, if they are one ascending range.
    pub(crate) fn as_range(&self) -> Option<Range<usize>> {
        match &self.0.runs[..] {
            [run] if run.len() == run.block_len => Some(run.start..run.end()),
            _ => None,
        }
    }

    /// The elements that this layout picks from those of `outer`, against which it was checked.
    pub(crate) fn within(&self, outer: &Self) -> Self {
        /// Both layouts are listed block by block.
        const MOST_BLOCKS: usize = 1 << 26;
        let block_count = |layout: &Self| {
            layout.0.runs.iter().map(|run| run.len() / run.block_len).sum::<usize>()
        };
        if block_count(self).max(block_count(outer)) > MOST_BLOCKS {
            return Self::from_parts([Err(format!(
                "a layout within a view may have at most {MOST_BLOCKS} blocks, and so may the view"
            ))]);
        }
        let blocks: Vec<_> = outer.0.runs.iter().flat_map(Run::blocks).collect();
        let ends: Vec<_> = blocks
            .iter()
            .scan(0, |end, block| {
                *end += block.len();
                Some(*end)
            })
            .collect();
        Self::indexed(self.0.runs.iter().flat_map(Run::blocks).flat_map(|picked| {
            let first = ends.partition_point(|&end| end <= picked.start);
            blocks[first..].iter().zip(&ends[first..]).map_while(move |(block, &end)| {
                let start = end - block.len();
                let at = |position: usize| block.start + (position.clamp(start, end) - start);
                (start < picked.end).then(|| at(picked.start)..at(picked.end))
            })
        }))
    }

    fn from_parts(parts: impl IntoIterator<Item = Part>) -> Self {
        let mut selection = Selection::default();
        let outcome = parts
            .into_iter()
            .filter_map(Result::transpose)
            .try_for_each(|run| selection.push(run?));
        if let Err(fault) = outcome {
            selection = Selection { fault: Some(fault), ..Selection::default() };
        }
        Self(Arc::new(selection))
    }

    /// The selected elements, as ranges.
    pub(crate) fn blocks(&self) -> impl Iterator<Item = Range<usize>> {
        self.0.runs.iter().flat_map(Run::blocks)
    }

    fn indices(&self) -> impl Iterator<Item = usize> {
        self.blocks().flatten()
    }
}

impl Selection {
    fn push(&mut self, run: Run) -> Result<(), String> {
        self.len = self.len.checked_add(run.len()).ok_or_else(run::too_many_elements)?;
        self.extent = self.extent.max(run.end());
        if !self.runs.last_mut().is_some_and(|last| last.absorb(&run)) {
            self.runs.push(run);
        }
        Ok(())
    }
}

fn width(range: &Range<usize>) -> Result<usize, String> {
    let reversed = || format!("the layout's range {range:?} ends before it starts");
    range.end.checked_sub(range.start).ok_or_else(reversed)
}

fn subarray_run(shape: &[usize], ranges: &[Range<usize>]) -> Part {
    if shape.len() != ranges.len() {
        return Err(format!(
            "a subarray needs one range for each dimension of its shape {shape:?}, but has {ranges:?}"
        ));
    }
    for (dimension, (range, &size)) in ranges.iter().zip(shape).enumerate() {
        width(range)?;
        if range.end > size {
            return Err(format!(
                "the subarray's range {range:?} lies outside dimension {dimension} of its shape {shape:?}"
            ));
        }
    }
    if ranges.iter().any(Range::is_empty) {
        return Ok(None);
    }

    let overflow = || format!("the size of the subarray's shape {shape:?} overflows usize");
    let (mut start, mut stride, mut axes) = (0, 1usize, Vec::new());
    for (range, &size) in ranges.iter().zip(shape).rev() {
        let outer_stride = stride.checked_mul(size).ok_or_else(overflow)?;
        start += range.start * stride;
        axes.push(Axis { count: range.len(), stride });
        stride = outer_stride;
    }
    Run::new(start, 1, axes)
}

impl PartialEq for Layout {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
            || self.len() == other.len()
                && self.extent() == other.extent()
                && self.0.fault == other.0.fault
                && (self.0.runs == other.0.runs || self.indices().eq(other.indices()))
    }
}

impl Eq for Layout {}

impl fmt::Debug for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.0.fault {
            Some(fault) => f.debug_struct("Layout").field("invalid", fault).finish(),
            None => f.debug_tuple("Layout").field(&self.0.runs).finish(),
        }
    }
}
