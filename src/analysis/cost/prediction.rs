//! The public face of the cost model.

use std::time::Duration;

use super::{Model, Timeline};
use crate::algorithms::Topology;
use crate::analysis::{AnalysisError, Site};
use crate::schedule::{Action, Schedule};

/// How long a collective takes when all ranks start together, and why.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Prediction {
    /// When the last rank finishes.
    pub time: Duration,
    /// The messages of all ranks.
    pub messages: usize,
    /// The chain of steps that sets the time. Each waits for the one before it: for its result, its
    /// message, or the processor or link that it holds.
    pub critical_path: Vec<PathStep>,
}

/// A step on the critical path.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct PathStep {
    /// The rank and step.
    pub site: Site,
    /// What it does.
    pub action: Action,
    /// When it stops holding up the path.
    pub end: Duration,
}

/// Times the schedules of all ranks, given in rank order, on the machine that `topology` and
/// `model` describe. A callback takes no time.
///
/// ```
/// use collecta::algorithms::{Algorithm, Collective, Problem};
/// use collecta::analysis::{Model, plan, predict};
///
/// let problem = Problem::new(Collective::Broadcast, 16).count(1 << 20);
/// let time = |name| {
///     let schedules = plan(Algorithm::find(Collective::Broadcast, name).unwrap(), &problem)?;
///     predict(&schedules, &problem.topology, &Model::default()).map(|predicted| predicted.time)
/// };
/// assert!(time("scatter-ring-allgather")? < time("binomial")?);
/// # Ok::<(), collecta::analysis::AnalysisError>(())
/// ```
pub fn predict(
    schedules: &[Schedule],
    topology: &Topology,
    model: &Model,
) -> Result<Prediction, AnalysisError> {
    let timeline = Timeline::new(schedules, topology, model)?;
    let duration = |seconds| Duration::try_from_secs_f64(seconds).unwrap_or(Duration::MAX);
    let path_step = |(site, end): (Site, f64)| PathStep {
        site,
        action: schedules[site.rank].steps()[site.step.0].action.clone(),
        end: duration(end),
    };
    let steps = schedules.iter().flat_map(Schedule::steps);
    Ok(Prediction {
        time: duration(timeline.end()),
        messages: steps.filter(|step| matches!(step.action, Action::Send { .. })).count(),
        critical_path: timeline.critical_path().into_iter().map(path_step).collect(),
    })
}
