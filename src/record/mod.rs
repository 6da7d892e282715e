//! What really ran: a job's operations, with the time of every step.
//!
//! `COLLECTA_RECORD=DIR`, or [`EngineBuilder::record`](crate::EngineBuilder::record), makes each
//! rank keep its latest operations and its totals in a file of fixed size, however the job ends.
//! A [`Record`] reads those files. For one call there is also [`Comm::inspect`](crate::Comm::inspect).
//!
//! ```
//! use collecta::record::Record;
//! use collecta::{Engine, op, sim::Simulator};
//!
//! let folder = tempfile::tempdir()?;
//! let job = Simulator::new(4).engine(Engine::builder().record(folder.path()));
//! job.run(|comm| comm.allreduce(vec![1.0], op::Sum).wait().unwrap())?;
//!
//! let record = Record::open(folder.path())?;
//! assert_eq!(record.sites()[0].collective, "allreduce");
//! assert!(record.verify().findings().is_empty());
//! println!("{}", record.operation(0)?);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod check;
mod clocks;
mod course;
mod error;
mod format;
mod operation;
mod path;
mod read;
mod settled;
mod show;
mod sites;
mod steps;
mod words;
mod write;

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::Path;

pub use check::{Finding, FindingKind, Verdict};
pub use error::RecordError;
pub(crate) use format::{Standing, Turn};
pub use operation::RecordedOperation;
use read::{JobFiles, JoinedLogs, Log};
pub use sites::{CallSite, LateRank};
pub(crate) use write::{Called, Clock, Destination, Planned, Recorder};

use crate::algorithms::Topology;

/// The record of one job, as far as its files can be read.
#[derive(Debug)]
pub struct Record {
    job: JoinedLogs,
    machines: BTreeMap<usize, usize>,
    defects: Vec<String>,
    remarks: Vec<String>,
}

impl Record {
    /// Reads the ranks' files in `folder`. The job may have ended in any way, or still hang.
    ///
    /// # Errors
    /// If the folder has no file that can be read, or more than 8 GiB of them. Lesser trouble goes
    /// into the [`warnings`](Self::warnings).
    pub fn open(folder: impl AsRef<Path>) -> Result<Self, RecordError> {
        let JobFiles { logs, defects, remarks } = read::read_folder(folder.as_ref())?;
        let mut job = JoinedLogs::new(logs);
        let machines = clocks::align(&mut job);
        job.put_in_order();
        Ok(Self { job, machines, defects, remarks })
    }

    /// The size of the job's world.
    pub fn ranks(&self) -> usize {
        self.job.ranks
    }

    /// How many operations it has. They are counted from 0, in the order of their first calls.
    pub fn operations(&self) -> usize {
        self.job.meetings.len()
    }

    /// The files that are missing, damaged or of another job, in a sentence each.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.defects.iter().chain(&self.remarks).map(String::as_str)
    }

    /// What the files had no room for, in a sentence each.
    pub fn left_out(&self) -> Vec<String> {
        let most = |count: fn(&Log) -> u64| {
            let logs = self.job.logs.values().filter(|log| log.damage.is_none());
            logs.map(|log| (count(log), log.calls)).max().filter(|&(count, _)| count > 0)
        };
        let lacks_steps = |log: &Log| {
            log.shares.iter().filter(|it| (it.stages.len() as u64) < it.stage_count).count() as u64
        };
        let dropped = most(|log| log.calls.saturating_sub(log.shares.len() as u64));
        let sentences = [
            dropped.map(|(count, calls)| format!("up to {count} of a rank's {calls} operations are left out, and count only in the totals")),
            most(lacks_steps).map(|(count, _)| format!("the steps of up to {count} operations are left out, in whole or in part")),
            most(|log| log.untotalled).map(|(count, _)| format!("up to {count} of a rank's calls are left out of the totals, as there are too many sites")),
        ];
        sentences.into_iter().flatten().collect()
    }

    /// The lines that started operations, with the longest waiting first.
    pub fn sites(&self) -> Vec<CallSite> {
        sites::sites(&self.job)
    }

    /// One operation across all its ranks.
    ///
    /// # Errors
    /// If the record has no such operation.
    pub fn operation(&self, number: usize) -> Result<RecordedOperation, RecordError> {
        let meeting = self.job.meetings.get(number).ok_or_else(|| {
            let all = self.operations();
            RecordError(format!(
                "there is no operation {number}: the record has {all}, counted from 0"
            ))
        })?;
        let members = self.job.teams[meeting.team].members.iter();
        let topology =
            Topology::from_labels(members.map(|it| self.machines.get(it).map_or(0, |&it| it)));
        Ok(RecordedOperation::new(&self.job, meeting, Some(number), topology))
    }

    /// Holds the ranks' calls and schedules against each other.
    pub fn verify(&self) -> Verdict {
        check::check(&self.job, &self.defects)
    }

    /// Writes all operations as JSON for [Perfetto](https://ui.perfetto.dev): a process for each
    /// rank, a slice for each operation and each step, and an arrow for each message.
    ///
    /// # Errors
    /// Those of `out`.
    pub fn write_perfetto(&self, out: impl Write) -> io::Result<()> {
        show::perfetto(&self.job, out)
    }
}
