//! Nonblocking MPI collectives as futures.

pub mod algorithms;
pub mod analysis;
pub mod buffer;
mod comm;
mod engine;
mod error;
pub mod op;
pub mod schedule;
pub mod select;
mod transport;

pub use algorithms::neighborhood::Stencil;
pub use buffer::{InPlace, Layout, View};
pub use comm::{Comm, Engine, EngineBuilder, Finish, Hooks, Op, Progress, Scope, Timeout, sim};
pub use comm::{Grid, Halo, Neighbors};
pub use comm::{Shuffle, exchange};
pub use engine::{CallbackContext, Status, StepState};
pub use error::{Error, ErrorKind};
pub use mpi::Rank;
pub use {bytemuck, mpi, num_complex};
