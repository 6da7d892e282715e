//! The public face: engines, communicators and operations.

mod attach;
mod builder;
mod catalogue_call;
mod collectives;
mod communicator;
mod custom;
mod derived;
mod engine;
pub mod exchange;
mod exit;
mod future;
mod grid;
mod joined;
mod launch;
mod op;
mod planner;
mod preflight;
mod scope;
mod shuffle;
pub mod sim;
mod startup;

pub use builder::EngineBuilder;
pub use communicator::Comm;
pub use custom::Hooks;
pub use engine::{Engine, Progress};
pub use future::{Finish, Timeout};
pub use grid::{Grid, Halo, Neighbors};
pub use op::Op;
pub use scope::Scope;
pub use shuffle::Shuffle;
