//! Collecta's time over that of the hand-written MPI.

use clap::ValueEnum;
use serde::Serialize;

use super::Name;
use super::race::Times;
use crate::bench::{geometric_mean, microseconds};
use crate::pattern::name_of;
use crate::table::table;

#[derive(Serialize)]
pub struct PatternRatios {
    results: Vec<PatternRow>,
    /// Only if all the patterns that it is about were measured.
    summary: Option<Summary>,
}

#[derive(Serialize)]
struct PatternRow {
    pattern: Name,
    #[serde(flatten)]
    times: Times,
    over_by_hand: f64,
}

#[derive(Serialize)]
struct Summary {
    patterns: usize,
    geometric_mean: f64,
    worst: f64,
    worst_pattern: Name,
}

impl Summary {
    fn new(rows: &[PatternRow]) -> Option<Self> {
        let patterns = Name::value_variants().iter().filter(|name| name.is_in_mean()).count();
        let rows = Vec::from_iter(rows.iter().filter(|row| row.pattern.is_in_mean()));
        let worst = rows.iter().max_by(|a, b| a.over_by_hand.total_cmp(&b.over_by_hand))?;
        (rows.len() == patterns).then(|| Self {
            patterns,
            geometric_mean: geometric_mean(rows.iter().map(|row| row.over_by_hand)),
            worst: worst.over_by_hand,
            worst_pattern: worst.pattern,
        })
    }
}

impl PatternRatios {
    pub fn new(timed: Vec<(Name, Times)>) -> Self {
        let results = Vec::from_iter(timed.into_iter().map(|(pattern, times)| PatternRow {
            pattern,
            over_by_hand: times.ours.seconds / times.by_hand.seconds,
            times,
        }));
        Self { summary: Summary::new(&results), results }
    }

    pub fn text(&self) -> String {
        let rows = self.results.iter().map(|PatternRow { pattern, times, over_by_hand }| {
            let [ours, by_hand] = [&times.ours, &times.by_hand].map(|it| microseconds(it.seconds));
            [name_of(*pattern), ours, by_hand, format!("{over_by_hand:.2}")]
        });
        let rows = table(&["pattern", "ours", "by hand", "ours/by hand"], &[1, 2, 3], rows);
        let Some(Summary { patterns, geometric_mean, worst, worst_pattern }) = &self.summary else {
            return rows;
        };
        format!(
            "{rows}\n\nThe first {patterns}: geometric mean {geometric_mean:.2}, worst {worst:.2} ({})",
            name_of(*worst_pattern)
        )
    }
}
