//! What can be learnt from schedules without running them.

mod cost;
mod error;
mod fault;
mod file;
pub(crate) mod matching;
mod plan;
pub mod render;
mod sweep;
mod verify;

pub use cost::{Link, Model, PathStep, Prediction, predict};
pub use error::AnalysisError;
pub use fault::{Fault, FaultKind, Site};
pub use file::{FileError, ScheduleFile};
pub use plan::{plan, plan_rank, plan_within};
pub use sweep::verify_algorithm;
pub(crate) use verify::check_local;
pub use verify::{Claim, Proof, verify, verify_safety};
