//! Plays all ranks' schedules through the model, in order of time.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::graph::Graph;
use super::task::{Moment, Phase, Slot, Task};
use super::{Link, Model};
use crate::algorithms::Topology;
use crate::analysis::Fault;
use crate::schedule::{Action, SendMode};

/// The slot of each task, and the end of the last.
pub(super) fn play(
    graph: &Graph<'_>,
    topology: &Topology,
    model: &Model,
) -> Result<(Vec<Slot>, Moment), Fault> {
    let links = topology.ranks() + topology.nodes();
    let mut player = Player {
        graph,
        topology,
        model,
        slots: vec![Slot::default(); 2 * graph.steps()],
        ready: BinaryHeap::new(),
        processors: vec![Moment::default(); topology.ranks()],
        outgoing: vec![Moment::default(); links],
        incoming: vec![Moment::default(); links],
        last: Moment::default(),
    };
    player.play()?;
    Ok((player.slots, player.last))
}

struct Player<'a> {
    graph: &'a Graph<'a>,
    topology: &'a Topology,
    model: &'a Model,
    slots: Vec<Slot>,
    /// By the bits of the time, which sort as the times do because none is negative.
    ready: BinaryHeap<Reverse<(u64, Task)>>,
    /// When each rank's processor is free.
    processors: Vec<Moment>,
    /// When each link is free: those of the ranks, then those of the nodes.
    outgoing: Vec<Moment>,
    incoming: Vec<Moment>,
    last: Moment,
}

impl Player<'_> {
    fn play(&mut self) -> Result<(), Fault> {
        for step in 0..self.graph.steps() {
            let action = self.graph.action(step);
            // Besides its dependencies, a receive waits for its message to come in.
            let (processor, link) = match action {
                Action::Recv { .. } => (2, 1),
                Action::Send { .. } => (1, 1 + u32::from(self.awaits_receiver(action))),
                _ => (1, 0),
            };
            self.slots[Task::new(step, Phase::Processor).index()].awaited = processor;
            self.slots[Task::new(step, Phase::Link).index()].awaited = link;
        }
        let mut dependencies = self.graph.dependency_counts();
        let mut earliest = vec![Moment::default(); dependencies.len()];
        for step in (0..dependencies.len()).filter(|&step| dependencies[step] == 0) {
            self.begin(step, Moment::default());
        }
        while let Some(Reverse((_, task))) = self.ready.pop() {
            let Some(done) = self.run(task) else { continue };
            self.last = done.or_later(self.last);
            for next in self.graph.successors(task.step()) {
                earliest[next] = earliest[next].or_later(done);
                dependencies[next] -= 1;
                if dependencies[next] == 0 {
                    self.begin(next, earliest[next]);
                }
            }
        }
        match self.slots.chunks(2).position(|phases| phases.iter().any(|slot| slot.awaited > 0)) {
            Some(step) => Err(self.graph.stuck(step)),
            None => Ok(()),
        }
    }

    fn awaits_receiver(&self, send: &Action) -> bool {
        matches!(*send, Action::Send { data, mode, .. }
            if mode != SendMode::Standard || data.len > self.model.eager_limit)
    }

    /// The dependencies of `step` are complete.
    fn begin(&mut self, step: usize, at: Moment) {
        self.signal(Task::new(step, Phase::Processor), at);
        if let Action::Recv { .. } = self.graph.action(step) {
            let send = self.graph.partner(step);
            if self.awaits_receiver(self.graph.action(send)) {
                self.signal(Task::new(send, Phase::Link), at);
            }
        }
    }

    fn signal(&mut self, task: Task, at: Moment) {
        let slot = &mut self.slots[task.index()];
        slot.start = slot.start.or_later(at);
        slot.awaited -= 1;
        if slot.awaited == 0 {
            self.ready.push(Reverse((slot.start.time.to_bits(), task)));
        }
    }

    /// Runs a task that is ready. If that completes its step, returns when.
    fn run(&mut self, task: Task) -> Option<Moment> {
        let step = task.step();
        let (rank, action) = (self.graph.site(step).rank, self.graph.action(step));
        let Some(peer) = action.peer() else {
            let duration = self.model.local_seconds(action);
            return Some(occupy(&mut self.slots, task, &mut self.processors[rank], duration));
        };
        let (link, port) = self.route(rank, peer);
        let is_send = matches!(action, Action::Send { .. });
        if task.phase() == Phase::Processor {
            let overhead = link.overhead.as_secs_f64();
            let end = occupy(&mut self.slots, task, &mut self.processors[rank], overhead);
            if is_send {
                self.signal(Task::new(step, Phase::Link), end);
            }
            return (!is_send).then_some(end);
        }

        let partner = self.graph.partner(step);
        let send = self.graph.action(if is_send { step } else { partner });
        let duration = send.reads().map(|data| data.len as f64).sum::<f64>() / link.bandwidth;
        if is_send {
            let end = occupy(&mut self.slots, task, &mut self.outgoing[port], duration);
            let start = self.slots[task.index()].start.time;
            self.outgoing[port].time = end.time.max(start + link.gap.as_secs_f64());
            let first_byte = Moment { time: start + link.latency.as_secs_f64(), ..end };
            self.signal(Task::new(partner, Phase::Link), first_byte);
            Some(end)
        } else {
            let end = occupy(&mut self.slots, task, &mut self.incoming[port], duration);
            self.signal(Task::new(step, Phase::Processor), end);
            None
        }
    }

    /// The kind of link by which `rank` reaches `peer`, and the index of its end.
    fn route(&self, rank: usize, peer: usize) -> (Link, usize) {
        match self.topology.node_of(rank) {
            node if node == self.topology.node_of(peer) => (self.model.within, rank),
            node => (self.model.between, self.topology.ranks() + node),
        }
    }
}

/// Gives `task` a processor or link as soon as that is `free`, and returns when the task ends.
fn occupy(slots: &mut [Slot], task: Task, free: &mut Moment, duration: f64) -> Moment {
    let slot = &mut slots[task.index()];
    slot.start = slot.start.or_later(*free);
    slot.end = slot.start.time + duration;
    *free = Moment { time: slot.end, cause: Some(task) };
    *free
}
