//! The time of a collective under a LogGP model.

mod graph;
mod model;
mod player;
mod prediction;
mod task;
mod timeline;

pub use model::{Link, Model};
pub use prediction::{PathStep, Prediction, predict};
pub(super) use task::TaskPhase;
pub(super) use timeline::Timeline;
