//! Whether one step of a schedule waits for another, directly or not.

use super::budget::Budget;
use crate::analysis::Fault;
use crate::schedule::{Action, Step, StepId};

/// A claim that step `later` cannot start before step `earlier` has completed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Ordering {
    pub earlier: usize,
    pub later: usize,
}

/// The earlier steps that one sweep traces, one bit each.
type StepMask = u128;

/// Collects claims and settles them together. Dependencies must point backwards.
///
/// A direct dependency or a barrier in between settles nearly all claims at once. The others cost
/// one pass, over the steps that they span, for each 128 distinct earlier steps.
pub(super) struct Reach<'a> {
    steps: &'a [Step],
    barriers: Vec<usize>,
    open: Vec<Ordering>,
}

impl<'a> Reach<'a> {
    pub fn new(steps: &'a [Step]) -> Self {
        let barriers = (0..steps.len()).filter(|&index| steps[index].action == Action::Barrier);
        Self { steps, barriers: barriers.collect(), open: Vec::new() }
    }

    pub fn claim(&mut self, claim: Ordering) {
        let Ordering { earlier, later } = claim;
        if self.steps[later].after.binary_search(&StepId(earlier)).is_ok() {
            return;
        }
        let next_barrier = self.barriers.get(self.barriers.partition_point(|&at| at < earlier));
        if next_barrier.is_none_or(|&barrier| barrier > later) {
            self.open.push(claim);
        }
    }

    /// A claim that does not hold, if there is one.
    pub fn refute(mut self) -> Result<Option<Ordering>, Fault> {
        self.open.sort_unstable();
        let by_earlier: Vec<_> = self.open.chunk_by(|a, b| a.earlier == b.earlier).collect();
        let mut budget = Budget::of_visits(self.steps.len());
        let batches = by_earlier.chunks(StepMask::BITS as usize);
        batches.map(|batch| self.sweep(batch, &mut budget)).find_map(Result::transpose).transpose()
    }

    fn sweep(&self, batch: &[&[Ordering]], budget: &mut Budget) -> Result<Option<Ordering>, Fault> {
        let first = batch[0][0].earlier;
        let last = batch.iter().copied().flatten().map(|claim| claim.later).fold(first, usize::max);
        let mut follows: Vec<StepMask> = vec![0; last + 1 - first];
        for (bit, claims) in batch.iter().enumerate() {
            follows[claims[0].earlier - first] = 1 << bit;
        }
        for (index, step) in self.steps[first..=last].iter().enumerate() {
            budget.spend(1 + step.after.len())?;
            for dependency in step.after.iter().filter_map(|id| id.0.checked_sub(first)) {
                follows[index] |= follows[dependency];
            }
        }
        Ok(batch.iter().enumerate().find_map(|(bit, claims)| {
            claims.iter().copied().find(|claim| follows[claim.later - first] & (1 << bit) == 0)
        }))
    }
}
