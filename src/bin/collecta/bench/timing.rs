//! Interleaved batches, and their medians.

use std::time::Instant;

use super::Job;

/// The seconds that a batch aims for.
const BATCH: f64 = 0.004;
/// A call that takes this many seconds is a batch by itself, and needs no warm caches.
const LONG_CALL: f64 = 0.05;
/// Untimed calls, one with each root, that clear away what the last contender left in the caches.
const LEAD_IN: usize = 2;

/// Numbered things to time against each other.
pub trait Entrants {
    /// Comes before each batch, and is not timed.
    fn prepare(&mut self);
    fn run(&mut self, entrant: usize, calls: usize);

    /// The seconds that `run` has slept since this was last asked.
    fn take_seconds_away(&mut self) -> f64 {
        0.0
    }
}

/// Seconds per call, each the greatest among the ranks.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timing {
    pub total: f64,
    /// The part of it in which the caller slept.
    pub away: f64,
}

/// Each entrant's seconds per call: the median over the batches of the slowest rank's. All ranks
/// get the same figures.
pub fn medians(job: &Job, entrants: &mut impl Entrants, count: usize, batches: usize) -> Vec<f64> {
    timings(job, entrants, count, batches).into_iter().map(|timing| timing.total).collect()
}

/// As [`medians`], with the time away. The median batch is that of the time that is not away.
pub fn timings(
    job: &Job,
    entrants: &mut impl Entrants,
    count: usize,
    batches: usize,
) -> Vec<Timing> {
    let mut batch = |entrant, calls| {
        entrants.prepare();
        entrants.run(entrant, if calls > 1 { LEAD_IN } else { 0 });
        entrants.take_seconds_away();
        job.barrier();
        let start = Instant::now();
        entrants.run(entrant, calls);
        let seconds = [start.elapsed().as_secs_f64(), entrants.take_seconds_away()];
        let [total, away] = seconds.map(|seconds| job.max(seconds) / calls as f64);
        Timing { total, away }
    };
    let calls: Vec<_> =
        (0..count).map(|entrant| calibrate(|calls| batch(entrant, calls).total)).collect();
    let mut times = vec![Vec::new(); count];
    for round in 0..batches {
        // Each round starts one further on, so that nobody is always first.
        for entrant in (0..count).map(|turn| (turn + round) % count) {
            times[entrant].push(batch(entrant, calls[entrant]));
        }
    }
    times.into_iter().map(median).collect()
}

/// The calls in a batch: one, or an even number so that both roots count alike.
fn calibrate(mut seconds_per_call: impl FnMut(usize) -> f64) -> usize {
    // Twice, because one pause of the machine must not decide.
    let mut best = |calls| seconds_per_call(calls).min(seconds_per_call(calls));
    let (mut calls, mut seconds) = (1, best(1));
    if seconds >= LONG_CALL {
        return 1;
    }
    while seconds * (calls as f64) < BATCH / 8.0 {
        calls *= 4;
        seconds = best(calls);
    }
    ((BATCH / seconds).ceil() as usize).next_multiple_of(2)
}

fn median(mut batches: Vec<Timing>) -> Timing {
    batches.sort_by(|a, b| (a.total - a.away).total_cmp(&(b.total - b.away)));
    let (low, high) = (batches[(batches.len() - 1) / 2], batches[batches.len() / 2]);
    Timing { total: low.total.midpoint(high.total), away: low.away.midpoint(high.away) }
}

pub fn geometric_mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let logarithms: Vec<_> = values.into_iter().map(f64::ln).collect();
    (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp()
}

/// Seconds as the tables write them: in microseconds, so that a column compares at a glance.
pub fn microseconds(seconds: f64) -> String {
    format!("{:.2}", seconds * 1e6)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_fills_its_time() {
        let calls = [3e-7, 3e-4, 0.01, 0.2].map(|seconds| calibrate(|_| seconds));
        assert_eq!(calls, [13_334, 14, 2, 1]);
    }

    #[test]
    fn averages() {
        let of = |totals: &[f64]| {
            median(totals.iter().map(|&total| Timing { total, away: 0.0 }).collect())
        };
        assert_eq!([of(&[9.0, 1.0, 2.0]).total, of(&[4.0, 1.0, 2.0, 9.0]).total], [2.0, 3.0]);
        let batches =
            [(5.0, 4.0), (9.0, 7.0), (6.0, 3.0)].map(|(total, away)| Timing { total, away });
        assert_eq!(median(batches.to_vec()), batches[1]);
        assert!((geometric_mean([0.5, 8.0]) - 2.0).abs() < 1e-12);
    }
}
