//! All ranks' steps under one numbering, with their edges pointing forward.

use crate::algorithms::Topology;
use crate::analysis::matching::Matching;
use crate::analysis::plan::check_steps;
use crate::analysis::{AnalysisError, Fault, FaultKind, Site};
use crate::schedule::{Action, Schedule, SendMode, Source, Step};

pub(super) struct Graph<'a> {
    schedules: &'a [Schedule],
    pub(super) matching: Matching,
    /// The rank and the place in its schedule of each step.
    sites: Vec<(u32, u32)>,
    /// Where each step's part of `successors` starts, and then the total.
    offsets: Vec<usize>,
    successors: Vec<u32>,
}

impl<'a> Graph<'a> {
    pub(super) fn new(
        schedules: &'a [Schedule],
        topology: &Topology,
    ) -> Result<Self, AnalysisError> {
        check_steps(schedules.iter().map(|schedule| schedule.steps().len()).sum())?;
        let matching = Matching::new(schedules)?;
        if topology.ranks() != schedules.len() {
            let (placed, given) = (topology.ranks(), schedules.len());
            let message = format!("the topology has {placed} ranks, and the schedules {given}");
            return Err(Fault::new(FaultKind::Shape, message).into());
        }
        let mut sites = Vec::with_capacity(matching.steps());
        let mut offsets = Vec::with_capacity(matching.steps() + 1);
        let mut successors = Vec::new();
        for (rank, schedule) in schedules.iter().enumerate() {
            let first = sites.len();
            let mut edges = Vec::new();
            for (index, step) in schedule.steps().iter().enumerate() {
                check_timeable(schedule, index)?;
                sites.push((rank as u32, index as u32));
                edges.extend(step.after.iter().map(|earlier| (earlier.0, (first + index) as u32)));
            }
            edges.sort_unstable();
            let start_of = |index| edges.partition_point(|&(earlier, _)| earlier < index);
            offsets
                .extend((0..sites.len() - first).map(|index| successors.len() + start_of(index)));
            successors.extend(edges.iter().map(|&(_, later)| later));
        }
        offsets.push(successors.len());
        Ok(Self { schedules, matching, sites, offsets, successors })
    }

    pub(super) fn steps(&self) -> usize {
        self.sites.len()
    }

    pub(super) fn site(&self, number: usize) -> Site {
        let (rank, index) = self.sites[number];
        Site::new(rank as usize, index as usize)
    }

    fn step(&self, number: usize) -> &'a Step {
        let site = self.site(number);
        &self.schedules[site.rank].steps()[site.step.0]
    }

    pub(super) fn action(&self, number: usize) -> &'a Action {
        &self.step(number).action
    }

    /// The other end of a send or receive.
    pub(super) fn partner(&self, number: usize) -> usize {
        let partner = self.matching.partner(self.site(number));
        self.matching.number(partner.expect("steps with no fixed partner were refused"))
    }

    pub(super) fn dependency_counts(&self) -> Vec<u32> {
        (0..self.steps()).map(|number| self.step(number).after.len() as u32).collect()
    }

    pub(super) fn successors(&self, number: usize) -> impl Iterator<Item = usize> {
        let range = self.offsets[number]..self.offsets[number + 1];
        self.successors[range].iter().map(|&later| later as usize)
    }

    pub(super) fn stuck(&self, number: usize) -> Fault {
        let Site { rank, step } = self.site(number);
        let complaint = "never completes; the verifier shows the deadlock";
        Fault::at(FaultKind::Deadlock, &self.schedules[rank], step.0, complaint)
    }
}

fn check_timeable(schedule: &Schedule, index: usize) -> Result<(), Fault> {
    let step = &schedule.steps()[index];
    let complaint = match step.action {
        Action::Send { mode: SendMode::Unannounced, .. }
        | Action::Recv { from: Source::AnyoneUntil(_), .. } => {
            "finds its partner only when it runs, so it cannot be timed"
        }
        _ if step.after.iter().any(|earlier| earlier.0 >= index) => {
            "depends on a step that does not come before it"
        }
        _ => return Ok(()),
    };
    Err(Fault::at(FaultKind::InvalidStep, schedule, index, complaint))
}
