//! Turns barrier steps into plain dependencies, so that no reader needs a second rule.

use super::{Action, Step, StepId};

/// Makes each barrier depend on the loose ends before it, and each loose start after it on it.
pub(super) fn make_explicit(steps: &mut [Step]) {
    let mut has_successor = vec![false; steps.len()];
    let mut last_barrier = None;
    for (index, step) in steps.iter_mut().enumerate() {
        let phase = last_barrier.unwrap_or(0)..index;
        let mut follows_phase = false;
        for dependency in step.after.iter().filter(|dependency| phase.contains(&dependency.0)) {
            has_successor[dependency.0] = true;
            follows_phase = true;
        }
        if step.action == Action::Barrier {
            step.after.extend(phase.filter(|&earlier| !has_successor[earlier]).map(StepId));
            last_barrier = Some(index);
        } else if let (false, Some(barrier)) = (follows_phase, last_barrier) {
            step.after.push(StepId(barrier));
            has_successor[barrier] = true;
        }
        step.after.sort_unstable();
        step.after.dedup();
    }
}
