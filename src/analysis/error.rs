//! Why schedules could not be planned, timed or drawn.

use super::Fault;
use crate::algorithms::{PlanError, Problem};

/// Why schedules could not be planned, timed or drawn.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum AnalysisError {
    /// The algorithm cannot do the problem.
    #[error(transparent)]
    Plan(#[from] PlanError),
    /// The schedules cannot run.
    #[error(transparent)]
    Fault(#[from] Fault),
    /// An algorithm's schedules are wrong for one problem.
    #[error("wrong for {problem}: {fault}")]
    Refuted {
        /// The problem.
        problem: Box<Problem>,
        /// What the verifier found.
        fault: Fault,
    },
    /// The work is past a limit.
    #[error("too big: more than {limit} {what}")]
    TooBig {
        /// What there are too many of.
        what: &'static str,
        /// The most that are allowed.
        limit: usize,
    },
    /// A rate of the model is not usable.
    #[error("the {parameter} must be at least one byte per second")]
    Rate {
        /// Which one.
        parameter: &'static str,
    },
}

impl AnalysisError {
    pub(super) fn check_limit(count: usize, limit: usize, what: &'static str) -> Result<(), Self> {
        if count > limit { Err(Self::TooBig { what, limit }) } else { Ok(()) }
    }
}
