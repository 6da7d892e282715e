//! Puts all ranks' times on one clock.
//!
//! The ranks of a machine share a clock. Machines start from their own idea of the time, and each
//! is then moved as little as it takes for no message to arrive before it was sent.

use std::collections::BTreeMap;

use super::course::Course;
use super::read::JoinedLogs;

/// The operations whose messages are looked at.
const SAMPLES: usize = 256;

/// Returns the machine of each rank in the world, counted from 0.
pub(super) fn align(job: &mut JoinedLogs) -> BTreeMap<usize, usize> {
    let mut clocks = BTreeMap::new();
    let machines = BTreeMap::from_iter(job.logs.iter_mut().map(|(&rank, log)| {
        let first = (clocks.len(), log.process.offset.min(1 << 62) as i64);
        let (machine, offset) = *clocks.entry(log.process.clock.clone()).or_insert(first);
        log.shift(offset);
        (rank, machine)
    }));
    if clocks.len() > 1 {
        let corrections = corrections(clocks.len(), &least_delays(job, &machines));
        job.logs.iter_mut().for_each(|(rank, log)| log.shift(corrections[machines[rank]]));
    }
    machines
}

/// For each ordered pair of machines, the least time that a message seems to have taken.
fn least_delays(job: &JoinedLogs, machines: &BTreeMap<usize, usize>) -> BTreeMap<[usize; 2], i64> {
    let mut delays = BTreeMap::new();
    for meeting in job.meetings.iter().step_by(job.meetings.len() / SAMPLES + 1) {
        let course = Course::of_sharers(job, meeting);
        for &(send, receive) in &course.messages {
            let pair = [send, receive].map(|site| machines[&course.ranks[site.rank].in_world]);
            if let Some((sent, came)) = course.step(send).start.zip(course.step(receive).end) {
                let least = delays.entry(pair).or_insert(i64::MAX);
                *least = (came as i64 - sent as i64).min(*least);
            }
        }
    }
    delays
}

/// Puts receivers' clocks forward until no delay is negative. Clocks that have drifted may allow no
/// such answer, so the rounds are counted.
fn corrections(machines: usize, delays: &BTreeMap<[usize; 2], i64>) -> Vec<i64> {
    let mut forward = vec![0_i64; machines];
    for _ in 0..machines.min(64) {
        for (&[from, to], &delay) in delays.iter().filter(|([from, to], _)| from != to) {
            forward[to] = forward[to].max(forward[from].saturating_sub(delay));
        }
    }
    forward
}
