//! A layout inside a view's layout.
//!
//! A position in a run's packed form is a number with one digit for each axis. If no step of the
//! inner layout carries from one digit to the next, each of its axes has a fixed stride in the
//! buffer too. Otherwise both layouts are kept, and composed block by block when they are used.

use std::iter;

use super::run::{Axis, Run};
use super::{Layout, StretchShape};

impl Layout {
    /// The elements that this layout picks from those of `outer`. The result is invalid if either
    /// is, or if this one reaches beyond the length of `outer`.
    pub(crate) fn within(&self, outer: &Self) -> Self {
        if let Err(fault) = outer.check(usize::MAX, false).and(self.check(outer.len(), false)) {
            return Self::invalid(fault);
        }
        if self.as_range() == Some(0..outer.len()) {
            return outer.clone();
        }
        let runs = self.0.parts.iter().map(|part| match &part.shape {
            StretchShape::Run(run) => run_within(run, outer),
            StretchShape::Picked { .. } => None,
        });
        let layout = match runs.collect::<Option<Vec<_>>>() {
            Some(runs) => Self::from_shapes(runs.into_iter().map(|run| Ok(StretchShape::Run(run)))),
            None => {
                let shape = StretchShape::Picked { picks: self.clone(), view: outer.clone() };
                let picked = Self::from_shapes([Ok(shape)]);
                picked.range_of(0..picked.len()).map_or(picked, Self::contiguous)
            }
        };
        // Distinct picks from distinct elements are distinct.
        if [self, outer].iter().all(|each| each.0.repeat.get() == Some(&None)) {
            layout.0.repeat.get_or_init(|| None);
        }
        layout
    }
}

/// What `picks` selects from `outer`, if it stays within one run and no step carries.
fn run_within(picks: &Run, outer: &Layout) -> Option<Run> {
    let hull = picks.hull();
    let (begin, parts) = outer.parts_from(hull.start);
    let StretchShape::Run(view) = &parts.first().filter(|part| hull.end <= part.end)?.shape else {
        return None;
    };
    let (first, steps) = (picks.start - begin, split_at_digits(picks, view));
    let mut axes: Vec<_> = steps.iter().map(|step| (step.count, 0)).collect();
    let mut place = 1;
    for axis in all_axes(view) {
        let digit = |position: usize| position / place % axis.count;
        let (mut lowest, mut highest) = (digit(first), digit(first));
        for (step, (_, stride)) in steps.iter().zip(&mut axes) {
            let by = digit(step.stride.unsigned_abs());
            let reach = by * (step.count - 1);
            if step.stride < 0 {
                lowest = lowest.checked_sub(reach)?;
            } else {
                highest = highest.checked_add(reach).filter(|&highest| highest < axis.count)?;
            }
            *stride += step.stride.signum() as i128 * by as i128 * axis.stride as i128;
        }
        place *= axis.count;
    }
    Run::new(view.block_at(first).start, 1, &axes).ok()?
}

/// The axes of `picks`. One that covers several whole rows of `view` would carry at the end of
/// each, so it becomes an axis along a row and an axis across the rows.
fn split_at_digits(picks: &Run, view: &Run) -> Vec<Axis> {
    let mut steps = Vec::new();
    for mut step in all_axes(picks) {
        let mut row = 1;
        for axis in all_axes(view) {
            row *= axis.count;
            let distance = step.stride.unsigned_abs();
            if row.is_multiple_of(distance)
                && let along = row / distance
                && (2..step.count).contains(&along)
                && step.count.is_multiple_of(along)
                && let Ok(across) = isize::try_from(row)
            {
                steps.push(Axis { count: along, ..step });
                step = Axis { count: step.count / along, stride: step.stride.signum() * across };
            }
        }
        steps.push(step);
    }
    steps
}

/// The axes of a run, with its block as the fastest.
fn all_axes(run: &Run) -> impl Iterator<Item = Axis> {
    let block = iter::once(Axis { count: run.block_len, stride: 1 });
    block.filter(|axis| axis.count > 1).chain(run.axes.iter().copied())
}
