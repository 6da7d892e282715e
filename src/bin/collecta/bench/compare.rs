//! Collecta's time beside the library's.

use serde::Serialize;

use super::contender::{Caller, Completion, Contender, Form};
use super::race::Race;
use super::timing::{geometric_mean, microseconds};
use super::{Case, ChosenCase, Job};
use crate::Result;
use crate::table::table;

#[derive(Serialize)]
pub struct Comparison {
    pub results: Vec<Row>,
    geometric_means: Vec<Mean>,
}

#[derive(Serialize)]
pub struct Row {
    #[serde(flatten)]
    pub entry: ChosenCase,
    ours: Fastest,
    nonblocking: Fastest,
    blocking: Fastest,
    #[serde(flatten)]
    pub ratios: Ratios,
    #[serde(skip_serializing_if = "Option::is_none")]
    link_limit_seconds: Option<f64>,
}

/// The fastest way that one side has.
#[derive(Serialize)]
struct Fastest {
    seconds: f64,
    call: String,
    form: Form,
    #[serde(skip_serializing_if = "Option::is_none")]
    over_link_limit: Option<f64>,
}

/// Our time over the library's.
#[derive(Clone, Copy, Serialize)]
pub struct Ratios {
    pub over_nonblocking: f64,
    pub over_blocking: f64,
}

#[derive(Serialize)]
struct Mean {
    /// A collective, or `all`.
    collective: &'static str,
    #[serde(flatten)]
    ratios: Ratios,
}

/// The library's nonblocking call, ended in either way.
pub const NONBLOCKING: [Caller; 2] =
    [Caller::Library(Completion::Wait), Caller::Library(Completion::TestAndYield)];

/// Races all forms of all callers, and gives each side's fastest with its seconds.
pub fn fastest<const SIDES: usize>(
    job: &Job,
    case: Case,
    sides: [&[Caller]; SIDES],
    batches: usize,
) -> Result<[(Contender, f64); SIDES]> {
    let sides = sides.map(|callers| {
        Vec::from_iter(callers.iter().flat_map(|caller| caller.clone().forms(case.collective)))
    });
    let mut times = Race::times(job, case, &sides.concat(), batches)?.into_iter();
    Ok(sides.map(|side| {
        let timed = side.into_iter().zip(&mut times);
        timed.min_by(|a, b| a.1.total_cmp(&b.1)).expect("each side has a caller")
    }))
}

impl Row {
    pub fn measure(
        job: &Job,
        entry: ChosenCase,
        batches: usize,
        link: Option<f64>,
    ) -> Result<Self> {
        let blocking = [Caller::Library(Completion::Blocking)];
        let sides = [&[entry.caller(job)][..], &NONBLOCKING, &blocking];
        let limit = link.and_then(|rate| entry.case.link_limit(rate));
        let [ours, nonblocking, blocking] =
            fastest(job, entry.case, sides, batches)?.map(|(contender, seconds)| Fastest {
                seconds,
                call: contender.caller.to_string(),
                form: contender.form,
                over_link_limit: limit.map(|limit| seconds / limit),
            });
        let ratios = Ratios {
            over_nonblocking: ours.seconds / nonblocking.seconds,
            over_blocking: ours.seconds / blocking.seconds,
        };
        Ok(Self { entry, ours, nonblocking, blocking, ratios, link_limit_seconds: limit })
    }

    fn cells(&self) -> Vec<String> {
        let times = [&self.ours, &self.nonblocking, &self.blocking];
        let mut cells = self.entry.cells();
        cells.extend(times.map(|time| microseconds(time.seconds)));
        cells.extend(self.ratios.cells());
        cells.extend(times.iter().filter_map(|time| Some(format!("{:.2}", time.over_link_limit?))));
        cells
    }
}

impl Ratios {
    fn mean(rows: &[Row]) -> Self {
        Self {
            over_nonblocking: geometric_mean(rows.iter().map(|row| row.ratios.over_nonblocking)),
            over_blocking: geometric_mean(rows.iter().map(|row| row.ratios.over_blocking)),
        }
    }

    fn cells(self) -> [String; 2] {
        [self.over_nonblocking, self.over_blocking].map(|ratio| format!("{ratio:.2}"))
    }
}

/// The rows of each collective.
pub fn by_collective(rows: &[Row]) -> impl Iterator<Item = &[Row]> {
    rows.chunk_by(|a, b| a.entry.case.collective == b.entry.case.collective)
}

impl Comparison {
    pub fn new(results: Vec<Row>) -> Self {
        let each = by_collective(&results).map(|rows| (rows[0].entry.case.collective.name(), rows));
        let geometric_means = each
            .chain([("all", &results[..])])
            .map(|(collective, rows)| Mean { collective, ratios: Ratios::mean(rows) })
            .collect();
        Self { results, geometric_means }
    }

    pub fn text(&self) -> String {
        const RATIOS: [&str; 2] = ["ours/nonblocking", "ours/blocking"];
        let mut header =
            [&ChosenCase::HEADER[..], &["ours", "nonblocking", "blocking"], &RATIOS].concat();
        if self.results.iter().any(|row| row.link_limit_seconds.is_some()) {
            header.extend(["ours/link", "nonblocking/link", "blocking/link"]);
        }
        let numeric: Vec<_> = [1].into_iter().chain(3..header.len()).collect();
        let rows = table(&header, &numeric, self.results.iter().map(Row::cells));
        let means = self.geometric_means.iter().map(|Mean { collective, ratios }| {
            [collective.to_string()].into_iter().chain(ratios.cells()).collect::<Vec<_>>()
        });
        format!("{rows}\n\n{}", table(&["geometric mean", RATIOS[0], RATIOS[1]], &[1, 2], means))
    }
}
