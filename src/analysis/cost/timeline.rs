//! When each step runs, and which steps set the time.

use super::Model;
use super::graph::Graph;
use super::player::play;
use super::task::{Moment, Phase, Slot, Task};
use crate::algorithms::Topology;
use crate::analysis::{AnalysisError, Site};
use crate::schedule::Schedule;

/// When each step of each rank runs.
pub(crate) struct Timeline<'a> {
    graph: Graph<'a>,
    slots: Vec<Slot>,
    last: Moment,
}

impl<'a> Timeline<'a> {
    pub(crate) fn new(
        schedules: &'a [Schedule],
        topology: &Topology,
        model: &Model,
    ) -> Result<Self, AnalysisError> {
        model.validate()?;
        let graph = Graph::new(schedules, topology)?;
        let (slots, last) = play(&graph, topology, model)?;
        Ok(Self { graph, slots, last })
    }

    /// When the last step ends, in seconds.
    pub(crate) fn end(&self) -> f64 {
        self.last.time
    }

    /// The start and end of a phase, in seconds.
    pub(crate) fn interval(&self, site: Site, phase: Phase) -> (f64, f64) {
        let slot = self.slots[Task::new(self.graph.matching.number(site), phase).index()];
        (slot.start.time, slot.end)
    }

    /// The receive that a send meets, or the send that a receive meets.
    pub(crate) fn partner(&self, site: Site) -> Option<Site> {
        self.graph.matching.partner(site)
    }

    /// The steps that set the time, in order, each with the time at which the next takes over.
    pub(crate) fn critical_path(&self) -> Vec<(Site, f64)> {
        let causes = |task: &Task| self.slots[task.index()].start.cause;
        let mut path: Vec<_> = std::iter::successors(self.last.cause, causes)
            .map(|task| (self.graph.site(task.step()), self.slots[task.index()].end))
            .collect();
        path.dedup_by_key(|&mut (site, _)| site);
        path.reverse();
        path
    }
}
