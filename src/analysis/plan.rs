//! All ranks' schedules, or a quick refusal if they would not fit in memory.

use super::AnalysisError;
use crate::algorithms::{Algorithm, Problem};
use crate::schedule::Schedule;

const MAX_RANKS: usize = 1 << 20;
/// What fits in 4 GiB together with the cost model's state.
const MAX_STEPS: usize = 10_000_000;

pub(super) fn check_steps(steps: usize) -> Result<(), AnalysisError> {
    AnalysisError::check_limit(steps, MAX_STEPS, "steps over all ranks")
}

/// The schedules of all ranks, as from [`Algorithm::build_all`], but for at most 2²⁰ ranks and ten
/// million steps in all.
pub fn plan(algorithm: &Algorithm, problem: &Problem) -> Result<Vec<Schedule>, AnalysisError> {
    let ranks = problem.ranks();
    AnalysisError::check_limit(ranks, MAX_RANKS, "ranks")?;
    algorithm.check(problem)?;

    // Three neighbours are not all roots or leaders, so the least of them is a fair sample.
    let mut typical = usize::MAX;
    for rank in ranks / 2..ranks / 2 + 3 {
        typical = typical.min(algorithm.build(problem, rank % ranks)?.steps().len());
    }
    check_steps(typical.saturating_mul(ranks))?;

    let mut steps = 0;
    let build = |rank| {
        let schedule = algorithm.build(problem, rank)?;
        steps += schedule.steps().len();
        check_steps(steps).map(|()| schedule)
    };
    (0..ranks).map(build).collect()
}
