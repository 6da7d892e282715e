//! What each line of the program has cost, and why.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::format::SiteFacts;
use super::read::{JoinedLogs, Log, Meeting, SiteTotals};

/// A line of the program that starts an operation, with one label.
///
/// Its calls, bytes and times cover the whole job. What it says of lateness comes from the
/// operations that the record still has.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct CallSite {
    /// The source file.
    pub file: String,
    /// The line in it.
    pub line: u32,
    /// The method that is called.
    pub collective: String,
    /// The label. Beyond 32 labels on one line, `…` stands for the others.
    pub label: Option<String>,
    /// The calls of the rank that made most.
    pub calls: u64,
    /// The mean over all calls and ranks of the call's size, or of what a rank sent where the ranks'
    /// sizes may differ.
    pub bytes_per_call: u64,
    /// The algorithms that ran.
    pub algorithms: Vec<String>,
    /// The time from the calls to their waits, in which the program did other things. It is the
    /// mean of the ranks' sums.
    pub overlapped: Duration,
    /// The same for the time from the first wait or poll of each operation to its end.
    pub waiting: Duration,
    /// The share of the waiting, from 0 to 1, that passed before the last rank had come.
    pub imbalance: Option<f64>,
    /// The rank that caused most of that, by coming late when it was not itself kept waiting.
    pub late: Option<LateRank>,
    /// The number of the operation in the record in which a rank waited longest here.
    pub slowest: Option<usize>,
}

/// The rank that others waited for.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct LateRank {
    /// Its rank in the world.
    pub rank: usize,
    /// The share of the operations, from 0 to 1, in which it kept another rank waiting.
    pub share: f64,
    /// The median of how long it did.
    pub by: Duration,
}

/// When a rank was waiting: stretches that are apart, each with the sum of those before it.
struct Waits(Vec<(u64, u64, u64)>);

impl Waits {
    fn of(log: &Log) -> Self {
        let mut all =
            Vec::from_iter(log.shares.iter().filter_map(|it| it.waited_from.zip(it.ended)));
        all.sort_unstable();
        let (mut stretches, mut reached, mut sum) = (Vec::new(), 0, 0);
        for (start, end) in all {
            let start = start.max(reached);
            if start < end {
                stretches.push((start, end, sum));
                (reached, sum) = (end, sum + (end - start));
            }
        }
        Self(stretches)
    }

    fn before(&self, time: u64) -> u64 {
        let begun = &self.0[..self.0.partition_point(|&(start, ..)| start < time)];
        begun.last().map_or(0, |&(start, end, sum)| sum + (end.min(time) - start))
    }
}

#[derive(Default)]
struct Lateness {
    operations: usize,
    waiting: u128,
    /// The longest wait, and the number of its operation.
    slowest: Option<(u64, usize)>,
    for_late_ranks: u128,
    /// By rank in the world, how long it kept others waiting in each operation in which it did.
    blame: BTreeMap<usize, Vec<u64>>,
}

fn weigh<'a>(
    job: &'a JoinedLogs,
    (number, meeting): (usize, &'a Meeting),
    waits: &BTreeMap<usize, Waits>,
    sites: &mut BTreeMap<&'a SiteFacts, Lateness>,
) {
    let members = &job.teams[meeting.team].members;
    let arrivals = job.shares(meeting).map(|(rank, share)| (share.arrival(), members[rank]));
    let mut arrivals = Vec::from_iter(arrivals);
    arrivals.sort_unstable();
    let mut blames = BTreeMap::<_, BTreeMap<usize, u64>>::new();
    for (_, share) in job.shares(meeting) {
        let blame = blames.entry(&share.call.site).or_default();
        let site = sites.entry(&share.call.site).or_default();
        let wait = share.waited_from.zip(share.ended);
        let waited = wait.map_or(0, |(from, ended)| ended.saturating_sub(from));
        site.slowest = site.slowest.max(Some((waited, number)));
        let Some((from, ended)) = wait.filter(|_| arrivals.len() > 1) else { continue };
        site.waiting += u128::from(waited);
        // One that came after this rank had ended cannot have held it up.
        let in_time = &arrivals[..arrivals.partition_point(|&(arrival, _)| arrival <= ended)];
        if let Some(&(arrival, late)) = in_time.last().filter(|&&(arrival, _)| arrival > from) {
            site.for_late_ranks += u128::from(arrival - from);
            let own_fault =
                arrival - from - (waits[&late].before(arrival) - waits[&late].before(from));
            let longest = blame.entry(late).or_default();
            *longest = own_fault.max(*longest);
        }
    }
    for (site, blame) in blames {
        let site = sites.entry(site).or_default();
        site.operations += 1;
        for (rank, time) in blame.into_iter().filter(|&(_, time)| time > 0) {
            site.blame.entry(rank).or_default().push(time);
        }
    }
}

impl Lateness {
    fn culprit(&mut self) -> Option<LateRank> {
        // By the median, so that one slow start does not outweigh a habit.
        self.blame.values_mut().for_each(|times| times.sort_unstable());
        let median = |times: &[u64]| times[times.len() / 2];
        let weight = |times: &[u64]| u128::from(median(times)) * times.len() as u128;
        let (&rank, times) = self.blame.iter().max_by_key(|(_, times)| weight(times))?;
        let share = times.len() as f64 / self.operations as f64;
        Some(LateRank { rank, share, by: Duration::from_nanos(median(times)) })
    }
}

/// The sites, with the longest waiting first.
pub(super) fn sites(job: &JoinedLogs) -> Vec<CallSite> {
    let waits = BTreeMap::from_iter(job.logs.iter().map(|(&rank, log)| (rank, Waits::of(log))));
    let mut lateness = BTreeMap::new();
    job.meetings.iter().enumerate().for_each(|it| weigh(job, it, &waits, &mut lateness));
    let mut totals = BTreeMap::<_, Vec<_>>::new();
    for (&rank, log) in &job.logs {
        log.totals.iter().for_each(|own| totals.entry(&own.site).or_default().push((rank, own)));
    }
    let mut sites = Vec::from_iter(totals.into_iter().map(|(site, all)| {
        // A line that was inlined has several totals in one file.
        let ranks = all.chunk_by(|a, b| a.0 == b.0);
        let calls =
            ranks.clone().map(|own| own.iter().map(|it| u128::from(it.1.calls)).sum::<u128>());
        let sum = |field: fn(&SiteTotals) -> u64| {
            all.iter().map(|(_, own)| u128::from(field(own))).sum::<u128>()
        };
        let mean = |sum: u128| Duration::from_nanos((sum / ranks.clone().count() as u128) as u64);
        let algorithms = BTreeSet::from_iter(all.iter().flat_map(|(_, own)| &own.algorithms));
        let mut lateness: Lateness = lateness.remove(site).unwrap_or_default();
        CallSite {
            file: site.file.clone(),
            line: site.line,
            collective: site.method.clone(),
            label: site.label.clone(),
            calls: calls.max().unwrap_or(0) as u64,
            bytes_per_call: (sum(|it| it.bytes) / sum(|it| it.calls).max(1)) as u64,
            algorithms: algorithms.into_iter().cloned().collect(),
            overlapped: mean(sum(|it| it.away)),
            waiting: mean(sum(|it| it.waiting)),
            imbalance: (lateness.waiting > 0)
                .then(|| lateness.for_late_ranks as f64 / lateness.waiting as f64),
            late: lateness.culprit(),
            slowest: lateness.slowest.map(|(_, number)| number),
        }
    }));
    sites.sort_by_key(|site| std::cmp::Reverse(site.waiting));
    sites
}
