//! Schedules to inspect, or a quick refusal if they would not fit in memory.

use super::AnalysisError;
use crate::algorithms::{Algorithm, Counts, PlanError, Problem, Topology};
use crate::schedule::Schedule;

const MAX_RANKS: usize = 1 << 20;
/// What fits in 4 GiB together with the cost model's state.
const MAX_STEPS: usize = 10_000_000;
const MAX_STEPS_OF_ONE_RANK: usize = 4_000_000;
/// One rank's schedule is quick to build for this many ranks, and already too long for all of them
/// if it has a step per rank.
const TRIAL_RANKS: usize = 4096;
const ALL_STEPS: &str = "steps over all ranks";
const OWN_STEPS: &str = "steps on one rank";

pub(super) fn check_steps(steps: usize) -> Result<(), AnalysisError> {
    AnalysisError::check_limit(steps, MAX_STEPS, ALL_STEPS)
}

/// The schedules of all ranks, as from [`Algorithm::build_all`], but for at most 2²⁰ ranks and ten
/// million steps in all.
pub fn plan(algorithm: &Algorithm, problem: &Problem) -> Result<Vec<Schedule>, AnalysisError> {
    plan_within(algorithm, problem, MAX_STEPS)
}

/// As [`plan`], for a use that takes fewer steps, such as a picture or a file.
pub fn plan_within(
    algorithm: &Algorithm,
    problem: &Problem,
    max_steps: usize,
) -> Result<Vec<Schedule>, AnalysisError> {
    let check = |steps| AnalysisError::check_limit(steps, max_steps.min(MAX_STEPS), ALL_STEPS);
    let ranks = problem.ranks();
    problem.validate()?;
    AnalysisError::check_limit(ranks, MAX_RANKS, "ranks")?;
    algorithm.check(problem)?;
    check_crowded_nodes(algorithm, problem)?;
    if matches!(problem.counts, Counts::PerPeer { .. }) {
        return Ok(algorithm.build_all(problem)?);
    }
    for sample in shrunk(problem, TRIAL_RANKS).iter().chain([problem]) {
        check(typical_steps(algorithm, sample)?.saturating_mul(ranks))?;
    }

    let mut steps = 0;
    let build = |rank| {
        let schedule = algorithm.build(problem, rank)?;
        steps += schedule.steps().len();
        check(steps).map(|()| schedule)
    };
    (0..ranks).map(build).collect()
}

/// The schedule of one rank, as from [`Algorithm::build`], unless it would have more than about
/// four million steps.
pub fn plan_rank(
    algorithm: &Algorithm,
    problem: &Problem,
    rank: usize,
) -> Result<Schedule, AnalysisError> {
    problem.validate()?;
    algorithm.check(problem)?;
    check_crowded_nodes(algorithm, problem)?;
    if let Some(large) = shrunk(problem, TRIAL_RANKS)
        && let Some(small) = shrunk(problem, TRIAL_RANKS / 2)
    {
        let stand_in = usize::from(rank != problem.root);
        let steps = |trial| algorithm.build(trial, stand_in).map(|built| built.steps().len());
        let growth = steps(&large)?.saturating_sub(steps(&small)?);
        let expected = growth.saturating_mul(problem.ranks() / small.ranks());
        AnalysisError::check_limit(expected, MAX_STEPS_OF_ONE_RANK, OWN_STEPS)?;
    }
    Ok(algorithm.build(problem, rank)?)
}

/// An agent of `node-pairs` copies a block for each pair of ranks on two nodes, which neither a trial
/// on small nodes nor a typical rank shows.
fn check_crowded_nodes(algorithm: &Algorithm, problem: &Problem) -> Result<(), AnalysisError> {
    let topology = &problem.topology;
    if algorithm.name() != "node-pairs" || !topology.has_hierarchy() {
        return Ok(());
    }
    let largest = (0..topology.nodes()).map(|node| topology.node_size(node)).max().unwrap_or(0);
    AnalysisError::check_limit(largest.saturating_mul(largest), MAX_STEPS_OF_ONE_RANK, OWN_STEPS)
}

/// Three neighbours are not all roots or leaders, so the least of them errs on the low side.
fn typical_steps(algorithm: &Algorithm, problem: &Problem) -> Result<usize, PlanError> {
    let ranks = problem.ranks();
    (ranks / 2..ranks / 2 + 3).try_fold(usize::MAX, |least, rank| {
        Ok(least.min(algorithm.build(problem, rank % ranks)?.steps().len()))
    })
}

/// The same call with root 0 on only `ranks` ranks, if it has more and a single count.
fn shrunk(problem: &Problem, ranks: usize) -> Option<Problem> {
    let per_node = match problem.topology.nodes() {
        1 => ranks,
        _ => problem.topology.node_size(0).min(ranks.isqrt()),
    };
    let topology = Topology::blocked(ranks, per_node).with_link(problem.topology.link());
    (problem.ranks() > ranks && matches!(problem.counts, Counts::Uniform(_)))
        .then(|| problem.clone().root(0).topology(topology))
}
