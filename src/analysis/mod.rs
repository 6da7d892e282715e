//! What can be learnt from schedules without running them.

mod fault;
mod file;
pub(crate) mod matching;
mod verify;

pub use fault::{Fault, FaultKind, Site};
pub use file::{FileError, ScheduleFile};
pub(crate) use verify::check_local;
pub use verify::{Claim, Proof, verify, verify_safety};
