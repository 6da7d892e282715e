//! What one rank's schedule must satisfy before the engine may touch memory on its word.

use super::budget::Budget;
use super::reach::{Ordering, Reach};
use crate::analysis::{Fault, FaultKind, Site};
use crate::schedule::{
    Action, BufferId, Callback, Hazards, Region, Schedule, Shape, Source, Step, StepId, Target,
};

/// Checks that a schedule stays inside its buffers, names only steps and ranks that it can, and
/// has no race. It holds for any order of execution, whatever the other ranks do.
pub(crate) fn check_local(schedule: &Schedule) -> Result<(), Fault> {
    check_shape(schedule.shape()).map_err(|message| Fault::new(FaultKind::Shape, message))?;
    for (index, step) in schedule.steps().iter().enumerate() {
        let blame = |kind| move |complaint| Fault::at(kind, schedule, index, complaint);
        check_regions(schedule.shape(), &step.action).map_err(blame(FaultKind::OutOfBounds))?;
        check_references(schedule, index, step).map_err(blame(FaultKind::InvalidStep))?;
        check_operands(schedule.shape(), &step.action).map_err(blame(FaultKind::InvalidStep))?;
    }
    check_one_listener(schedule)?;
    check_totals_wait(schedule)?;
    check_races(schedule)
}

fn check_one_listener(schedule: &Schedule) -> Result<(), Fault> {
    match schedule.steps().iter().enumerate().filter(|(_, step)| step.action.listens()).nth(1) {
        Some((second, _)) => Err(Fault::at(
            FaultKind::InvalidStep,
            schedule,
            second,
            "is a second receive from anyone".to_owned(),
        )),
        None => Ok(()),
    }
}

fn check_shape(shape: &Shape) -> Result<(), String> {
    let Shape { rank, ranks, .. } = *shape;
    if rank >= ranks {
        return Err(format!("there is no rank {rank} among {ranks} ranks"));
    }
    if shape.element_size == 0 {
        return Err(format!("rank {rank} has an element size of 0"));
    }
    for buffer in [BufferId::Input, BufferId::Output, BufferId::Scratch] {
        let len = shape.len_of(buffer);
        if isize::try_from(len).is_err() {
            return Err(format!("rank {rank}'s {buffer} of {len} bytes is too long to exist"));
        }
    }
    Ok(())
}

fn check_regions(shape: &Shape, action: &Action) -> Result<(), String> {
    for Region { buffer, offset, len } in action.reads().chain(action.writes()) {
        if matches!(buffer, BufferId::Message(index) if index >= shape.message_lens.len()) {
            return Err(format!("names {buffer}, which does not exist"));
        }
        let available = shape.len_of(buffer);
        if offset.checked_add(len).is_none_or(|end| end > available) {
            return Err(format!("reaches past the {available} bytes of {buffer}"));
        }
    }
    match action.writes() {
        Some(Region { buffer, .. }) if !buffer.is_writable() => {
            Err(format!("writes {buffer}, which is read-only"))
        }
        _ => Ok(()),
    }
}

fn check_references(schedule: &Schedule, index: usize, step: &Step) -> Result<(), String> {
    let earlier = |id: &StepId| {
        let step = schedule.steps()[..index].get(id.0);
        step.ok_or_else(|| format!("refers to step {id}, which is not an earlier step"))
    };
    step.after.iter().try_for_each(|id| earlier(id).map(drop))?;
    let ranks = schedule.shape().ranks;
    if let Some(peer) = step.action.peer().filter(|&peer| peer >= ranks) {
        return Err(format!("names rank {peer}, but there are only {ranks} ranks"));
    }
    match &step.action {
        Action::Recv { from: Source::AnyoneUntil(until), into } => {
            earlier(until)?;
            if *into != Target::Inbox {
                return Err("takes any number of messages, so its target must be the inbox".into());
            }
        }
        Action::Callback(Callback::CheckLength { receives, .. }) => {
            for id in receives {
                if !matches!(earlier(id)?.action, Action::Recv { .. }) {
                    return Err(format!("counts step {id}, which is not a receive"));
                }
            }
        }
        _ => {}
    }
    Ok(())
}

fn check_operands(shape: &Shape, action: &Action) -> Result<(), String> {
    let size = shape.element_size;
    let is_whole = |region: &Region| {
        region.is_empty() || (region.offset.is_multiple_of(size) && region.len.is_multiple_of(size))
    };
    let complaint = match *action {
        Action::Copy { from, to } if from.len != to.len => "has regions of different lengths",
        Action::Copy { from, to } if from.overlaps(to) => "has regions that overlap",
        Action::Callback(Callback::Routine { from, into, .. }) if from.overlaps(into) => {
            "has regions that overlap"
        }
        Action::Reduce { left, right, into } => {
            let is_apart_or_in_place = |operand: Region, other: Region| {
                !into.overlaps(operand) || (into == operand && !into.overlaps(other))
            };
            if left.len != into.len || right.len != into.len {
                "has regions of different lengths"
            } else if ![left, right, into].iter().all(is_whole) {
                return Err(format!("has a region that is not whole elements of {size} bytes"));
            } else if !is_apart_or_in_place(left, right) || !is_apart_or_in_place(right, left) {
                "must put its result exactly on one operand, or apart from both"
            } else {
                return Ok(());
            }
        }
        _ => return Ok(()),
    };
    Err(complaint.into())
}

/// A length check must wait for the receives that it adds up.
fn check_totals_wait(schedule: &Schedule) -> Result<(), Fault> {
    let mut reach = Reach::new(schedule.steps());
    for (later, step) in schedule.steps().iter().enumerate() {
        if let Action::Callback(Callback::CheckLength { receives, .. }) = &step.action {
            receives.iter().for_each(|id| reach.claim(Ordering { earlier: id.0, later }));
        }
    }
    reach.refute()?.map_or(Ok(()), |Ordering { earlier, later }| {
        let complaint = format_args!("counts step {earlier}, but does not wait for it");
        Err(Fault::at(FaultKind::InvalidStep, schedule, later, complaint))
    })
}

fn check_races(schedule: &Schedule) -> Result<(), Fault> {
    let mut reach = Reach::new(schedule.steps());
    let mut hazards = Hazards::default();
    let mut budget = Budget::of_intervals(schedule.steps().iter().map(|s| 1 + s.after.len()).sum());
    for (later, step) in schedule.steps().iter().enumerate() {
        budget.spend(hazards.take_effort())?;
        for StepId(earlier) in hazards.record(StepId(later), &step.action) {
            reach.claim(Ordering { earlier, later });
        }
    }
    reach.refute()?.map_or(Ok(()), |Ordering { earlier, later }| {
        let other = Site::new(schedule.shape().rank, earlier);
        let complaint = format!(
            "races with {}: they share bytes that one of them writes, and neither waits for the \
             other",
            other.describe(schedule)
        );
        Err(Fault::at(FaultKind::Race, schedule, later, complaint).involving([other]))
    })
}
