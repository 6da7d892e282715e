//! Finds the receives that need never be stored, because one reduce step alone reads them.

use super::step::Fused;
use crate::schedule::{Action, BufferId, Hazards, Region, Schedule, StepId, Target};

/// For each step, the reduction that it can be poured into.
pub(super) fn find_fusions(schedule: &Schedule) -> Vec<Option<Fused>> {
    let steps = schedule.steps();
    let has = |test: fn(&Action) -> bool| steps.iter().any(|step| test(&step.action));
    // Frames are cut at multiples of 64 bytes, which must not split an element. And a receive that
    // may be short leaves earlier bytes for later steps, which the hazards would not show.
    if 64 % schedule.shape().element_size != 0
        || !has(|action| matches!(action, Action::Reduce { .. }))
        || has(|action| matches!(action, Action::Recv { into: Target::AtMost(_), .. }))
    {
        return vec![None; steps.len()];
    }
    let mut readers = vec![Vec::new(); steps.len()];
    let mut hazards = Hazards::default();
    for (id, step) in steps.iter().enumerate() {
        for earlier in hazards.record(StepId(id), &step.action) {
            let reads = |written: Region| step.action.reads().any(|read| read.overlaps(written));
            if steps[earlier.0].action.writes().is_some_and(reads) {
                readers[earlier.0].push(id);
            }
        }
    }
    let fusion_of =
        |id: usize| {
            let Action::Recv { into: Target::Exact(region), .. } = steps[id].action else {
                return None;
            };
            let [reader] = readers[id][..] else { return None };
            let Action::Reduce { left, right, into } = steps[reader].action else { return None };
            let (is_left, other) = if left == region { (true, right) } else { (false, left) };
            let is_operand = (is_left || right == region) && !other.overlaps(region);
            let is_not_kept = region.buffer == BufferId::Scratch || region == into;
            (is_operand && is_not_kept && steps[reader].after.contains(&StepId(id))).then(|| {
                Fused { step: reader as u32, is_left, other: other.into(), into: into.into() }
            })
        };
    (0..steps.len()).map(fusion_of).collect()
}
