//! Trials under the cost model, which need no job.

use std::collections::BTreeSet;
use std::num::NonZeroUsize;

use collecta::algorithms::{Algorithm, Collective, LinkClass, Problem, Topology};
use collecta::analysis::{AnalysisError, Model, plan, predict};

use super::rules::{Trial, default_for, suited};
use crate::Result;
use crate::machine::{MachineArgs, describe};

#[derive(clap::Args)]
#[command(next_help_heading = "Without a job")]
pub struct ShapeArgs {
    /// Predict for this many ranks with the cost model, and measure nothing.
    #[arg(long, short = 'p', value_name = "N", conflicts_with = "batches")]
    pub ranks: Option<usize>,
    /// Fill each node with this many consecutive ranks. [default: all on one node]
    #[arg(long, value_name = "N", requires = "ranks", conflicts_with = "batches")]
    ranks_per_node: Option<NonZeroUsize>,
    /// The links between nodes that the rules are for: fabric, ethernet or slow. [default: fabric]
    #[arg(long, value_name = "CLASS", requires = "ranks", conflicts_with = "batches")]
    link_class: Option<LinkClass>,
}

impl ShapeArgs {
    pub fn topology(&self, ranks: usize, machine: &MachineArgs) -> Result<Topology> {
        let per_node = self.ranks_per_node.map(usize::from).or(machine.implied_ranks_per_node());
        let topology = Topology::blocked(ranks, per_node.unwrap_or(ranks));
        if ranks < 2 {
            return Err("there is nothing to choose for fewer than 2 ranks".into());
        }
        machine.refuse_absent_links(&topology)?;
        Ok(topology.with_link(self.link_class.unwrap_or_default()))
    }
}

/// Each collective on `f64` at each size, ascending.
pub fn calls(
    topology: &Topology,
    collectives: &[Collective],
    sizes: &[usize],
) -> Result<Vec<(usize, Problem)>> {
    let mut calls = Vec::new();
    for &collective in collectives {
        let sizes = if collective == Collective::Barrier { &[0] } else { sizes };
        for &size in BTreeSet::from_iter(sizes) {
            let problem = Problem::new(collective, topology.ranks()).topology(topology.clone());
            let problem = problem.element_size(size_of::<f64>()).count(size / size_of::<f64>());
            problem.validate()?;
            calls.push((size, problem));
        }
    }
    Ok(calls)
}

/// The shape and the machine, on one line.
pub fn setting(topology: &Topology, model: &Model) -> String {
    let shape = format!("ranks {}, nodes {}", topology.ranks(), topology.nodes());
    [shape].into_iter().chain(describe(model, topology)).collect::<Vec<_>>().join("; ")
}

/// `None` if the default's schedules are too long to predict, so that nothing can be held against it.
/// Another algorithm that is too long only drops out.
pub fn predicted(given_size: usize, problem: &Problem, model: &Model) -> Result<Option<Trial>> {
    let seconds = |algorithm: &Algorithm| match plan(algorithm, problem)
        .and_then(|all| predict(&all, &problem.topology, model))
    {
        Ok(prediction) => Ok(Some(prediction.time.as_secs_f64())),
        Err(AnalysisError::TooBig { .. }) => Ok(None),
        Err(error) => Err(error),
    };
    let default = default_for(problem)?;
    let Some(time) = seconds(default)? else { return Ok(None) };
    let mut times = vec![(default, time)];
    for algorithm in suited(problem).filter(|&algorithm| algorithm != default) {
        times.extend(seconds(algorithm)?.map(|time| (algorithm, time)));
    }
    Ok(Some(Trial { given_size, problem: problem.clone(), default, times }))
}
