//! How an operation went on all its ranks: each rank's stages as one schedule, with their times.

use std::collections::{BTreeSet, VecDeque};

use rustc_hash::FxHashMap;

use super::read::{Absence, JoinedLogs, Meeting, Share, StageRun};
use super::words::printable;
use crate::analysis::{Fault, Proof, Site, verify_safety};
use crate::schedule::{Action, BufferId, Builder, Schedule, SendMode, Shape, Source, Step};

/// One step as it ran.
#[derive(Clone, Debug, Default)]
pub(super) struct StepCourse {
    pub stage: u64,
    pub start: Option<u64>,
    pub end: Option<u64>,
    /// The stage that it begins, or the layouts of its regions.
    pub remark: Option<String>,
}

#[derive(Clone, Debug)]
pub(super) struct RankCourse {
    pub in_world: usize,
    pub share: Result<Share, Absence>,
    /// The stages that the record has, by number.
    pub stages: Vec<(u64, Schedule)>,
    /// Those stages, with a barrier step between each and the next.
    pub schedule: Schedule,
    pub steps: Vec<StepCourse>,
}

#[derive(Clone, Debug)]
pub(super) struct Course {
    pub ranks: Vec<RankCourse>,
    /// Each send and the receive that it meets, where the record has both.
    pub messages: Vec<(Site, Site)>,
    /// The first call.
    pub origin: u64,
}

/// The stages one after another. Their buffers differ, but keep their names.
pub(super) fn joined<'a>(mut shape: Shape, stages: impl Iterator<Item = &'a Schedule>) -> Schedule {
    let mut steps = Vec::new();
    for (place, stage) in stages.enumerate() {
        let own = stage.shape();
        shape.element_size = if place == 0 { own.element_size } else { 1 };
        shape.input_len = shape.input_len.max(own.input_len);
        shape.output_len = shape.output_len.max(own.output_len);
        shape.scratch_len = shape.scratch_len.max(own.scratch_len);
        steps.extend((place > 0).then(|| Step { action: Action::Barrier, after: Vec::new() }));
        let shift = steps.len();
        steps.extend(stage.steps().iter().map(|step| step.relocated(|region| region, shift)));
    }
    Schedule::from_steps(shape, steps)
}

impl RankCourse {
    fn new(shape: Shape, in_world: usize, share: Result<&Share, Absence>) -> Self {
        let (mut stages, mut steps) = (Vec::new(), Vec::<StepCourse>::new());
        for run in share.iter().flat_map(|share| &share.stages) {
            let Some(schedule) = run.schedule(shape.rank, shape.ranks) else { continue };
            if !stages.is_empty() {
                let by = String::from_iter(run.in_words(false).map(|words| format!(": {words}")));
                steps.push(StepCourse {
                    stage: run.number,
                    start: Some(run.began),
                    end: Some(run.began),
                    remark: Some(format!("stage {}{by}", run.number)),
                });
            }
            steps.extend(steps_of(run, &schedule));
            stages.push((run.number, schedule));
        }
        let schedule = joined(shape, stages.iter().map(|(_, schedule)| schedule));
        Self { in_world, share: share.cloned(), stages, schedule, steps }
    }

    /// The steps that have started and not ended.
    pub fn open_steps(&self) -> impl Iterator<Item = usize> {
        let is_open = |step: &StepCourse| step.start.is_some() && step.end.is_none();
        (0..self.steps.len()).filter(move |&step| is_open(&self.steps[step]))
    }
}

fn steps_of(run: &StageRun, schedule: &Schedule) -> impl Iterator<Item = StepCourse> {
    schedule.steps().iter().zip(&run.times).map(|(step, &[start, end])| {
        let ready = || {
            let mut ends = step.after.iter().map(|earlier| run.times[earlier.0][1]);
            ends.try_fold(run.began, |latest, end| Some(latest.max(end?)))
        };
        let unsaid = if let Action::Recv { .. } = step.action { ready().or(end) } else { end };
        let remark = layouts_of(&step.action, run);
        StepCourse { stage: run.number, start: start.or(unsaid), end, remark }
    })
}

/// Which elements of a strided buffer the step's regions are.
fn layouts_of(action: &Action, run: &StageRun) -> Option<String> {
    const MOST_STRETCHES: usize = 6;
    let mut regions = Vec::from_iter(action.reads().chain(action.writes()));
    regions.dedup();
    let described = regions.into_iter().filter_map(|region| {
        let side =
            [BufferId::Input, BufferId::Output].iter().position(|&it| it == region.buffer)?;
        let stretches = run.plan.facts.layouts[side].iter();
        let met =
            stretches.filter(|(bytes, _)| bytes.start < region.end() && region.offset < bytes.end);
        let mut words = Vec::from_iter(met.map(|(bytes, words)| {
            let is_whole = region.offset <= bytes.start && bytes.end <= region.end();
            format!("{}{words}", if is_whole { "" } else { "a part of " })
        }));
        if words.len() > MOST_STRETCHES {
            words.truncate(MOST_STRETCHES);
            words.push("…".to_owned());
        }
        (!words.is_empty()).then(|| format!("{} is elements {}", region.buffer, words.join(", ")))
    });
    Some(printable(&Vec::from_iter(described).join("; "))).filter(|words| !words.is_empty())
}

impl Course {
    pub fn of(job: &JoinedLogs, meeting: &Meeting) -> Self {
        Self::of_ranks(job, meeting, 0..job.teams[meeting.team].members.len())
    }

    /// Without the ranks that have no share, as all but two of a message's have none. The rank of a
    /// [`Site`] is then only a place in `ranks`.
    pub fn of_sharers(job: &JoinedLogs, meeting: &Meeting) -> Self {
        Self::of_ranks(job, meeting, job.shares(meeting).map(|(rank, _)| rank))
    }

    fn of_ranks(job: &JoinedLogs, meeting: &Meeting, ranks: impl Iterator<Item = usize>) -> Self {
        let members = &job.teams[meeting.team].members;
        let ranks = Vec::from_iter(ranks.map(|rank| {
            RankCourse::new(
                Shape::new(rank, members.len()),
                members[rank],
                job.share(meeting, rank),
            )
        }));
        let origin = job.shares(meeting).map(|(_, share)| share.called).min().unwrap_or(0);
        let mut course = Self { ranks, messages: Vec::new(), origin };
        course.messages = course.match_messages();
        course
    }

    /// Unlike the verifier's matching, this pairs what it can of schedules that do not fit.
    fn match_messages(&self) -> Vec<(Site, Site)> {
        let rank_at = |site: Site| self.ranks[site.rank].schedule.shape().rank;
        let mut receives = FxHashMap::<_, VecDeque<Site>>::default();
        for site in self.sites() {
            if let Action::Recv { from, .. } = self.action(site) {
                let from = if let Source::Rank(rank) = *from { Some(rank) } else { None };
                receives
                    .entry((self.step(site).stage, from, rank_at(site)))
                    .or_default()
                    .push_back(site);
            }
        }
        let message = |send: Site| {
            let Action::Send { to, mode, .. } = *self.action(send) else { return None };
            let from = (mode != SendMode::Unannounced).then_some(rank_at(send));
            // A tagged message may have met a receive from anyone.
            let key = [from, None].map(|from| (self.step(send).stage, from, to));
            let waiting = receives.get_mut(key.iter().find(|key| receives.contains_key(key))?)?;
            Some((send, if from.is_some() { waiting.pop_front()? } else { *waiting.front()? }))
        };
        self.sites().filter_map(message).collect()
    }

    /// Proves each stage safe. A rank that has ended earlier has no steps in it.
    pub fn verify(&self) -> Result<Vec<Proof>, Fault> {
        let numbers = self.ranks.iter().flat_map(|own| &own.stages).map(|&(number, _)| number);
        let prove = |number| {
            let of_rank = |(rank, own): (usize, &RankCourse)| {
                let found = own.stages.binary_search_by_key(&number, |&(number, _)| number);
                let idle = |_| Builder::new(rank, self.ranks.len()).finish();
                found.map_or_else(idle, |place| own.stages[place].1.clone())
            };
            verify_safety(&Vec::from_iter(self.ranks.iter().enumerate().map(of_rank)))
        };
        BTreeSet::from_iter(numbers).into_iter().map(prove).collect()
    }

    pub fn sites(&self) -> impl Iterator<Item = Site> {
        let ranks = self.ranks.iter().enumerate();
        ranks.flat_map(|(rank, own)| (0..own.steps.len()).map(move |step| Site::new(rank, step)))
    }

    pub fn shares(&self) -> impl Iterator<Item = (usize, &Share)> {
        let ranks = self.ranks.iter().enumerate();
        ranks.filter_map(|(rank, own)| Some((rank, own.share.as_ref().ok()?)))
    }

    pub fn step(&self, site: Site) -> &StepCourse {
        &self.ranks[site.rank].steps[site.step.0]
    }

    pub fn action(&self, site: Site) -> &Action {
        &self.ranks[site.rank].schedule.steps()[site.step.0].action
    }

    pub fn is_listener(&self, site: Site) -> bool {
        self.action(site).listens()
    }

    /// The last thing that the record has of it.
    pub fn end(&self) -> u64 {
        let own = self.shares().flat_map(|(_, it)| [Some(it.called), it.waited_from, it.ended]);
        let steps = self.sites().flat_map(|site| [self.step(site).start, self.step(site).end]);
        own.chain(steps).flatten().max().unwrap_or(self.origin)
    }

    /// The nanoseconds from the first call to `time`.
    pub fn since_origin(&self, time: u64) -> u64 {
        time.saturating_sub(self.origin)
    }
}
