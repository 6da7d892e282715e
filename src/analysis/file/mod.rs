//! Schedules as versioned JSON.

mod document;
mod error;
mod layout;
mod problem;
mod step;
mod text;

use std::fs::File;
use std::io::Read;
use std::path::Path;

pub use error::FileError;

use self::error::{Cause, within_limit};
use super::{Fault, Proof, check_local, verify, verify_safety};
use crate::algorithms::{LinkClass, Problem};
use crate::schedule::Schedule;

/// The schedules of all ranks or of some, and optionally the problem that they solve, in the form
/// that is stored as JSON.
///
/// Each schedule in it stays inside its buffers and has no race. Whether they work together is for
/// [`ScheduleFile::verify`] to say.
///
/// ```
/// use collecta::analysis::ScheduleFile;
///
/// let file = ScheduleFile::from_json(
///     r#"{
///       "version": 1,
///       "ranks": 2,
///       "problem": {"collective": "broadcast", "count": 64},
///       "schedules": [
///         {"rank": 0, "output": 64, "steps": [{"send": {"to": 1, "data": "output[0..64]"}}]},
///         {"rank": 1, "output": 64, "steps": [{"recv": {"from": 0, "into": "output[0..64]"}}]}
///       ]
///     }"#,
/// )?;
/// assert_eq!(file.verify()?.messages(), 1);
/// assert_eq!(ScheduleFile::from_json(&file.to_json())?, file);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ScheduleFile {
    name: Option<String>,
    problem: Option<Problem>,
    /// At least one, in rank order, with the same ranks and element size.
    schedules: Vec<Schedule>,
}

impl ScheduleFile {
    /// The version of the format that is written, and the newest that is read.
    pub const VERSION: u64 = 1;
    /// The most ranks that a file may be for.
    pub const MAX_RANKS: usize = 1 << 20;
    /// The most steps in a file, over all of its ranks.
    pub const MAX_STEPS: usize = 1 << 20;
    /// The most bytes of scratch that one rank may ask for.
    pub const MAX_SCRATCH: usize = 16 << 30;
    /// The most bytes of JSON that are read.
    pub const MAX_BYTES: usize = 256 << 20;

    /// A file of these schedules, with no name and no problem.
    ///
    /// # Errors
    ///
    /// If a schedule could race or leave its buffers, has a user's callback or a step of an
    /// exchange, or is past a limit; or if the schedules are not of distinct ranks of one
    /// communicator, with one element size.
    pub fn new(schedules: impl IntoIterator<Item = Schedule>) -> Result<Self, FileError> {
        let mut schedules: Vec<_> = schedules.into_iter().collect();
        schedules.sort_by_key(|schedule| schedule.shape().rank);
        let Some(first) = schedules.first() else {
            return Err(Cause::Invalid("there are no schedules".into()).into());
        };
        let steps = schedules.iter().map(|schedule| schedule.steps().len()).sum();
        check_extent(first.shape().ranks, steps)?;
        schedules.windows(2).try_for_each(|pair| check_neighbours(&pair[0], &pair[1]))?;
        for schedule in &schedules {
            within_limit("bytes of scratch", schedule.shape().scratch_len, Self::MAX_SCRATCH)?;
            check_local(schedule).map_err(Cause::Fault)?;
            step::check_storable(schedule).map_err(Cause::Fault)?;
        }
        Ok(Self { name: None, problem: None, schedules })
    }

    /// Sets the name, which is free text.
    #[must_use]
    pub fn with_name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Sets the problem that [`ScheduleFile::verify`] holds the schedules to. Its link class, on
    /// which no proof depends, is not stored.
    ///
    /// # Errors
    ///
    /// If the problem is invalid, lacks some ranks' counts, or has other ranks or another element
    /// size than the schedules.
    pub fn with_problem(self, problem: Problem) -> Result<Self, FileError> {
        problem::check_storable(&problem, self.schedules[0].shape())?;
        let topology = problem.topology.clone().with_link(LinkClass::default());
        Ok(Self { problem: Some(problem.topology(topology)), ..self })
    }

    /// Reads a file in UTF-8.
    ///
    /// # Errors
    ///
    /// If it cannot be read, and as [`ScheduleFile::from_json`]. The message starts with the path.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, FileError> {
        let path = path.as_ref();
        let text = read(path).map_err(FileError::from);
        text.and_then(|text| Self::from_json(&text)).map_err(|error| error.in_file(path))
    }

    /// Reads JSON, which may start with a byte-order mark.
    ///
    /// # Errors
    ///
    /// If it is malformed, too long or of a newer version, and as [`ScheduleFile::new`] and
    /// [`ScheduleFile::with_problem`].
    pub fn from_json(text: &str) -> Result<Self, FileError> {
        within_limit("bytes of JSON", text.len(), Self::MAX_BYTES)?;
        document::read(text.strip_prefix('\u{feff}').unwrap_or(text))
    }

    /// The file as JSON, with one step on each line.
    pub fn to_json(&self) -> String {
        document::write(self)
    }

    /// The name, if it has one.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The problem, if it has one.
    pub fn problem(&self) -> Option<&Problem> {
        self.problem.as_ref()
    }

    /// The size of the communicator that the schedules are for.
    pub fn ranks(&self) -> usize {
        self.schedules[0].shape().ranks
    }

    /// The schedules that it holds, in rank order.
    pub fn schedules(&self) -> &[Schedule] {
        &self.schedules
    }

    /// The schedule of `rank`, if the file holds it.
    pub fn schedule(&self, rank: usize) -> Option<&Schedule> {
        let found = self.schedules.binary_search_by_key(&rank, |schedule| schedule.shape().rank);
        found.ok().map(|index| &self.schedules[index])
    }

    /// Runs [`verify`] if the file has a problem, and [`verify_safety`] if not.
    ///
    /// # Errors
    ///
    /// The first [`Fault`] found. It is one that the file lacks a rank.
    pub fn verify(&self) -> Result<Proof, Fault> {
        match &self.problem {
            Some(problem) => verify(problem, &self.schedules),
            None => verify_safety(&self.schedules),
        }
    }
}

fn read(path: &Path) -> Result<String, Cause> {
    let file = File::open(path)?;
    let len = usize::try_from(file.metadata()?.len()).unwrap_or(usize::MAX);
    within_limit("bytes of JSON", len, ScheduleFile::MAX_BYTES)?;
    // A pipe has no length to check beforehand.
    Ok(std::io::read_to_string(file.take(ScheduleFile::MAX_BYTES as u64 + 1))?)
}

fn check_extent(ranks: usize, steps: usize) -> Result<(), Cause> {
    within_limit("ranks", ranks, ScheduleFile::MAX_RANKS)?;
    within_limit("steps", steps, ScheduleFile::MAX_STEPS)
}

fn check_neighbours(earlier: &Schedule, later: &Schedule) -> Result<(), Cause> {
    let (earlier, later) = (earlier.shape(), later.shape());
    if earlier.rank == later.rank {
        return Err(Cause::Invalid(format!("rank {} has two schedules", later.rank)));
    }
    if (earlier.ranks, earlier.element_size) != (later.ranks, later.element_size) {
        return Err(Cause::Invalid(format!(
            "ranks {} and {} differ in their number of ranks or their element size",
            earlier.rank, later.rank
        )));
    }
    Ok(())
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
