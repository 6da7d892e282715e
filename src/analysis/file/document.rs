//! The outer levels of a schedule file.
//!
//! The stored types are apart from the public ones, so that either can change without the other.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::error::Cause;
use super::problem::StoredProblem;
use super::step::StoredStep;
use super::{FileError, ScheduleFile, check_extent, is_default, layout};
use crate::schedule::{Schedule, Shape};

/// All that every version has in common.
#[derive(Deserialize)]
#[serde(expecting = "an object with a version, ranks and schedules")]
struct VersionOnly {
    version: u64,
}

/// Counts the steps without keeping them, so that too many are refused before they take memory.
#[derive(Deserialize)]
struct Outline {
    #[serde(default)]
    ranks: usize,
    #[serde(default)]
    schedules: Vec<ScheduleOutline>,
}

#[derive(Deserialize)]
#[serde(expecting = "an object with a rank and its steps")]
struct ScheduleOutline {
    #[serde(default)]
    steps: Vec<IgnoredAny>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    version: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    ranks: usize,
    element_size: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    problem: Option<StoredProblem>,
    schedules: Vec<StoredSchedule>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct StoredSchedule {
    rank: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    input: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    output: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    scratch: usize,
    steps: Vec<StoredStep>,
}

pub(super) fn read(text: &str) -> Result<ScheduleFile, FileError> {
    let Document { name, ranks, element_size, problem, schedules, .. } = parse(text)?;
    let element_size = element_size.unwrap_or(1);
    let schedules = schedules.into_iter().map(|stored| stored.restore(ranks, element_size));
    let file =
        ScheduleFile { name, ..ScheduleFile::new(schedules.collect::<Result<Vec<_>, _>>()?)? };
    match problem {
        Some(problem) => file.with_problem(problem.restore(ranks, element_size)?),
        None => Ok(file),
    }
}

fn parse(text: &str) -> Result<Document, Cause> {
    match serde_json::from_str::<VersionOnly>(text)?.version {
        0 => return Err(Cause::Invalid("there is no format version 0; the first is 1".into())),
        ScheduleFile::VERSION => {}
        newer => return Err(Cause::NewerVersion(newer)),
    }
    let Outline { ranks, schedules } = serde_json::from_str(text)?;
    let steps = schedules.iter().map(|schedule| schedule.steps.len()).sum();
    check_extent(ranks.max(schedules.len()), steps)?;
    Ok(serde_json::from_str(text)?)
}

pub(super) fn write(file: &ScheduleFile) -> String {
    layout::to_string(&Document {
        version: ScheduleFile::VERSION,
        name: file.name.clone(),
        ranks: file.ranks(),
        element_size: Some(file.schedules[0].shape().element_size),
        problem: file.problem.as_ref().map(StoredProblem::of),
        schedules: file.schedules.iter().map(StoredSchedule::of).collect(),
    })
}

impl StoredSchedule {
    fn of(schedule: &Schedule) -> Self {
        let shape = schedule.shape();
        let steps = schedule.steps().iter().enumerate().map(|(id, step)| {
            StoredStep::of(id, step).expect("a ScheduleFile holds only steps that can be stored")
        });
        Self {
            rank: shape.rank,
            input: shape.input_len,
            output: shape.output_len,
            scratch: shape.scratch_len,
            steps: steps.collect(),
        }
    }

    fn restore(self, ranks: usize, element_size: usize) -> Result<Schedule, Cause> {
        let rank = self.rank;
        let shape = Shape {
            element_size,
            input_len: self.input,
            output_len: self.output,
            scratch_len: self.scratch,
            ..Shape::new(rank, ranks)
        };
        let steps = self.steps.into_iter().enumerate().map(|(index, step)| match step.id {
            Some(id) if id != index => Err(Cause::Invalid(format!(
                "rank {rank} step {index} has the id {id}, but an id must be the step's position, \
                 counted from 0"
            ))),
            _ => Ok(step.restore()),
        });
        Ok(Schedule::from_steps(shape, steps.collect::<Result<_, _>>()?))
    }
}
