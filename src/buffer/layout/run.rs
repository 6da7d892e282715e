//! The shape from which layouts are made: a block repeated along some axes.

use std::ops::Range;

/// `count` repetitions, `stride` elements apart.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Axis {
    pub count: usize,
    /// Never `isize::MIN`, so that it can be turned round.
    pub stride: isize,
}

impl Axis {
    /// The distance between the first repetition and the last.
    pub fn reach(self) -> usize {
        (self.count - 1) * self.stride.unsigned_abs()
    }

    /// The position `steps` repetitions after `start`. Wrapping is exact, since the result fits.
    pub fn step(self, start: usize, steps: usize) -> usize {
        start.wrapping_add(steps.wrapping_mul(self.stride as usize))
    }
}

/// Equal blocks, at least one and none empty, whose positions and total length fit a `usize`.
///
/// Blocks and axes are as long as they can be, so two runs that differ select different sequences.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Run {
    /// The first element, which is the lowest only if no stride is negative.
    pub start: usize,
    pub block_len: usize,
    /// The fastest comes first. Each count is at least 2, so there are fewer than 64.
    pub axes: Box<[Axis]>,
}

impl Run {
    /// Takes a count and a stride for each axis. Returns `None` if there are no elements.
    pub fn new(
        start: usize,
        block_len: usize,
        axes: &[(usize, i128)],
    ) -> Result<Option<Self>, String> {
        if block_len == 0 || axes.iter().any(|&(count, _)| count == 0) {
            return Ok(None);
        }
        axes.iter()
            .try_fold(block_len, |len, &(count, _)| len.checked_mul(count))
            .ok_or_else(too_many_elements)?;

        let too_high = "the end of the layout's last block overflows usize";
        let (mut low, mut end) = (start, start.checked_add(block_len).ok_or(too_high)?);
        let axes = axes.iter().filter(|&&(count, _)| count > 1);
        for &(count, stride) in axes.clone() {
            let distance = usize::try_from(stride.unsigned_abs()).ok();
            let reach = distance.and_then(|distance| distance.checked_mul(count - 1));
            if stride < 0 {
                let too_low = "the layout's negative strides reach below element 0";
                low = reach.and_then(|reach| low.checked_sub(reach)).ok_or(too_low)?;
            } else {
                end = reach.and_then(|reach| end.checked_add(reach)).ok_or(too_high)?;
            }
            if isize::try_from(stride.unsigned_abs()).is_err() {
                return Err(format!("the length of the layout's stride {stride} overflows isize"));
            }
        }
        let axes = axes.map(|&(count, stride)| Axis { count, stride: stride as isize });
        Ok(Some(Self::merged(start, block_len, axes)))
    }

    /// The elements of a range that is not empty.
    pub fn of_block(block: Range<usize>) -> Self {
        Self { start: block.start, block_len: block.len(), axes: Box::default() }
    }

    fn merged(start: usize, mut block_len: usize, axes: impl IntoIterator<Item = Axis>) -> Self {
        let mut kept: Vec<Axis> = Vec::new();
        for axis in axes {
            match kept.last_mut() {
                None if axis.stride as i128 == block_len as i128 => block_len *= axis.count,
                Some(last) if axis.stride as i128 == last.stride as i128 * last.count as i128 => {
                    last.count *= axis.count;
                }
                _ => kept.push(axis),
            }
        }
        Self { start, block_len, axes: kept.into() }
    }

    /// The same elements, each as often, with no negative stride and the shortest stride first.
    pub fn sorted(&self) -> Self {
        let mut axes: Vec<_> =
            self.axes.iter().map(|&axis| Axis { stride: axis.stride.abs(), ..axis }).collect();
        axes.sort_unstable_by_key(|axis| axis.stride);
        Self::merged(self.hull().start, self.block_len, axes)
    }

    pub fn len(&self) -> usize {
        self.block_count() * self.block_len
    }

    pub fn block_count(&self) -> usize {
        self.axes.iter().map(|axis| axis.count).product()
    }

    /// The shortest range that holds every element.
    pub fn hull(&self) -> Range<usize> {
        let mut hull = self.start..self.start + self.block_len;
        for axis in &self.axes {
            if axis.stride < 0 {
                hull.start -= axis.reach();
            } else {
                hull.end += axis.reach();
            }
        }
        hull
    }

    /// The element at `position` in the run's packed form, and the rest of its block.
    pub fn block_at(&self, position: usize) -> Range<usize> {
        let (mut index, skipped) = (position / self.block_len, position % self.block_len);
        let mut start = self.start;
        for axis in &self.axes {
            start = axis.step(start, index % axis.count);
            index /= axis.count;
        }
        start + skipped..start + self.block_len
    }

    /// Grows to cover `next` too, if together they are a single block.
    pub fn absorb(&mut self, next: &Self) -> bool {
        let adjoins = self.axes.is_empty() && next.axes.is_empty() && self.hull().end == next.start;
        if adjoins {
            self.block_len += next.block_len;
        }
        adjoins
    }
}

pub(super) fn too_many_elements() -> String {
    "the layout's number of elements overflows usize".into()
}
