//! How much of a collective hides behind a fixed amount of computation, or behind a sleep.

use std::time::Duration;

use collecta::Engine;
use serde::Serialize;

use super::compare::{NONBLOCKING, fastest};
use super::contender::Contender;
use super::race::Race;
use super::timing::{Entrants, Timing, medians, microseconds, timings};
use super::work::{Load, Work, take_time_asleep};
use super::{ChosenCase, Job};
use crate::Result;
use crate::table::table;

/// A polled computation tests the collective once in this many seconds, within these counts.
const POLL_INTERVAL: f64 = 10e-6;
const POLLS: (u64, u64) = (1, 200);
/// A polled sleep tests it this often.
const POLLS_ASLEEP: u64 = 20;
/// A sleep lasts this many times as long as the collective takes alone.
const SLEEP_FACTOR: f64 = 1.1;

/// What the caller does while the collective runs.
#[derive(Clone, Copy)]
enum Occupation {
    Computing { steps_per_second: f64 },
    Sleeping,
}

#[derive(Serialize)]
pub struct Overlaps {
    sleeps: bool,
    results: Vec<OverlapRow>,
}

#[derive(Serialize)]
struct OverlapRow {
    #[serde(flatten)]
    entry: ChosenCase,
    ours: SideTimes,
    library: SideTimes,
}

#[derive(Serialize)]
struct SideTimes {
    communication_seconds: f64,
    computation_seconds: f64,
    polls: u64,
    unpolled: OverlapTimes,
    polled: OverlapTimes,
    threaded: Option<OverlapTimes>,
}

#[derive(Serialize)]
struct OverlapTimes {
    total_seconds: f64,
    /// The computation alone, or the sleep as it was measured in these very calls.
    away_seconds: f64,
    overlap: f64,
}

/// What a batch repeats. A number is a contender of the race.
#[derive(Clone, Copy)]
enum Activity {
    Compute(Work),
    Call(usize),
    CallWithThread(usize),
}

struct OverlapProgram<'a, 'b> {
    engine: &'a Engine,
    race: &'a mut Race<'b>,
    activities: &'a [Activity],
}

impl Entrants for OverlapProgram<'_, '_> {
    fn prepare(&mut self) {
        self.race.prepare();
    }

    fn run(&mut self, entrant: usize, calls: usize) {
        match self.activities[entrant] {
            Activity::Compute(work) => (0..calls).for_each(|_| work.run(|| {})),
            Activity::CallWithThread(contender) => self.race.run(contender, calls),
            Activity::Call(contender) => {
                self.engine.without_progress_thread(|| self.race.run(contender, calls));
            }
        }
    }

    fn take_seconds_away(&mut self) -> f64 {
        take_time_asleep().as_secs_f64()
    }
}

/// A sample of the work, from which its speed follows.
struct Sample;

impl Sample {
    const STEPS: u64 = 100_000;
    const WORK: Work = Work { load: Load::Compute(Self::STEPS), polls: 0 };
}

impl Entrants for Sample {
    fn prepare(&mut self) {}

    fn run(&mut self, _: usize, calls: usize) {
        (0..calls).for_each(|_| Self::WORK.run(|| {}));
    }
}

/// One side's call with no work, with work as long as the call, and with that work polling.
struct Variants {
    contenders: [Contender; 3],
    work: Work,
    polls: u64,
}

impl Variants {
    fn new((alone, seconds): (Contender, f64), occupation: Occupation, polls: Option<u64>) -> Self {
        let (load, usual_polls) = match occupation {
            Occupation::Computing { steps_per_second } => (
                Load::Compute((seconds * steps_per_second) as u64),
                ((seconds / POLL_INTERVAL) as u64).clamp(POLLS.0, POLLS.1),
            ),
            Occupation::Sleeping => {
                (Load::Sleep(Duration::from_secs_f64(SLEEP_FACTOR * seconds)), POLLS_ASLEEP)
            }
        };
        let (work, polls) = (Work { load, polls: 0 }, polls.unwrap_or(usual_polls));
        let works = [None, Some(work), Some(Work { polls, ..work })];
        Self { contenders: works.map(|work| Contender { work, ..alone.clone() }), work, polls }
    }

    /// For contenders that are numbered from `first`.
    fn activities(&self, first: usize) -> [Activity; 4] {
        use Activity::*;
        [Compute(self.work), Call(first), Call(first + 1), Call(first + 2)]
    }

    /// From the times of its activities.
    fn side(&self, times: &[Timing], threaded: Option<Timing>) -> SideTimes {
        let (computation, communication) = (times[0].total, times[1].total);
        let mode = |Timing { total, away }| {
            let away = if matches!(self.work.load, Load::Sleep(_)) { away } else { computation };
            OverlapTimes {
                total_seconds: total,
                away_seconds: away,
                overlap: 1.0 - (total - away) / communication,
            }
        };
        SideTimes {
            communication_seconds: communication,
            computation_seconds: computation,
            polls: self.polls,
            unpolled: mode(times[2]),
            polled: mode(times[3]),
            threaded: threaded.map(mode),
        }
    }
}

impl OverlapRow {
    fn measure(
        job: &Job,
        entry: ChosenCase,
        batches: usize,
        occupation: Occupation,
        polls: Option<u64>,
    ) -> Result<Self> {
        let (engine, sides) = (job.comm.engine(), [&[entry.caller(job)][..], &NONBLOCKING]);
        let alone = engine.without_progress_thread(|| fastest(job, entry.case, sides, batches))?;
        let [ours, library] = alone.map(|alone| Variants::new(alone, occupation, polls));

        let contenders = [ours.contenders.clone(), library.contenders.clone()].concat();
        let mut activities = [ours.activities(0), library.activities(3)].concat();
        activities.extend(job.has_thread.then_some(Activity::CallWithThread(1)));
        let times = Race::checked(job, entry.case, &contenders, |race| {
            let mut program = OverlapProgram { engine, race, activities: &activities };
            timings(job, &mut program, activities.len(), batches)
        })?;
        let ours = ours.side(&times[..4], times.get(8).copied());
        Ok(Self { entry, ours, library: library.side(&times[4..8], None) })
    }

    fn lines(&self) -> [Vec<String>; 2] {
        let library = ["", "", "MPI nonblocking"].map(String::from).to_vec();
        [(self.entry.cells(), &self.ours), (library, &self.library)].map(|(mut cells, side)| {
            cells.extend([side.communication_seconds, side.computation_seconds].map(microseconds));
            cells.extend([Some(&side.unpolled), Some(&side.polled), side.threaded.as_ref()].map(
                |mode| mode.map_or("-".into(), |mode| format!("{:.0}%", 100.0 * mode.overlap)),
            ));
            cells
        })
    }
}

impl Overlaps {
    pub fn measure(
        job: &Job,
        entries: &[ChosenCase],
        batches: usize,
        sleeps: bool,
        polls: Option<u64>,
    ) -> Result<Self> {
        let occupation = if sleeps {
            Occupation::Sleeping
        } else {
            let seconds = medians(job, &mut Sample, 1, batches)[0];
            Occupation::Computing { steps_per_second: Sample::STEPS as f64 / seconds }
        };
        let rows = entries
            .iter()
            .map(|&entry| OverlapRow::measure(job, entry, batches, occupation, polls));
        Ok(Self { sleeps, results: rows.collect::<Result<_>>()? })
    }

    pub fn text(&self) -> String {
        let (work, away) =
            if self.sleeps { ("sleep", "time asleep") } else { ("computation", "computation") };
        let columns = ["communication", work, "unpolled", "polled", "threaded"];
        let header = [&ChosenCase::HEADER[..], &columns].concat();
        let rows =
            table(&header, &[1, 3, 4, 5, 6, 7], self.results.iter().flat_map(OverlapRow::lines));
        let thread = match self.results.iter().any(|row| row.ours.threaded.is_some()) {
            true => "The progress thread is parked for all but `threaded`.",
            false => {
                "`threaded` needs MPI_THREAD_MULTIPLE, and COLLECTA_PROGRESS unset or `thread`."
            }
        };
        format!("{rows}\n\nOverlap = 1 - (total - {away}) / communication.\n{thread}")
    }
}
