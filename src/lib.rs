//! Nonblocking MPI collectives as futures.
//!
//! Each call on a [`Comm`] compiles into a [`Schedule`](schedule::Schedule) and starts at once. It
//! returns an [`Op`], which owns the buffers and gives them back. One [`Engine`] advances them all.
//!
//! ```no_run
//! use collecta::{Engine, Error, mpi, op};
//!
//! fn main() -> Result<(), Error> {
//!     let universe = mpi::initialize().unwrap();
//!     let comm = Engine::new(&universe)?.attach(&universe.world())?;
//!     let sum = comm.allreduce(vec![1.0; 1000], op::Sum);
//!     // Compute here, and call `comm.engine().progress()` now and then.
//!     let sum = sum.wait()?; // or `sum.await?`, on any executor
//!     assert_eq!(sum[0], f64::from(comm.size()));
//!     Ok(())
//! }
//! ```
//!
//! # Order and progress
//!
//! - An operation takes its place in its communicator's order **at the call**, not at the first poll.
//!   All ranks must make a communicator's calls in the same order.
//! - Operations may complete, and be waited for, in any order. Communicators are independent.
//! - Any poll, test or wait advances every operation on every communicator. So does the
//!   [progress thread](EngineBuilder::progress_thread), and so does a blocking MPI call on Open MPI
//!   or under [`mpi::Threading::Multiple`]. Elsewhere wait, or call [`Engine::drain`], before one.
//! - Once an operation has completed on a rank, no peer's side of it needs that rank's engine.
//! - Dropping an [`Op`] never blocks, and cancels only a receive. Finalizing MPI first completes all
//!   the others.
//! - A collective with a bad argument keeps its place and sends no data. It fails the operation on the
//!   ranks that wait for it, and the communicator stays usable.
//! - An [`op::ordered`] operator is applied in rank order. An allreduce gives the same bits on all
//!   ranks.
//! - Below [`mpi::Threading::Multiple`], only the thread that initialized MPI may call, poll or wait.
//!
//! # Where to look
//!
//! | For | See |
//! |---|---|
//! | MPI's collectives | [`Comm`], [`buffer`], [`op`] |
//! | Messages | [`Comm::send`], [`Comm::recv`] |
//! | Borrowed slices | [`Engine::scope`] |
//! | Irregular communication | [`exchange`], [`Shuffle`], [`Ghosts`] |
//! | Structured communication | [`Grid`], [`Neighbors`], [`Halo`] |
//! | Tests with no launcher | [`sim`] |
//! | What really ran | [`record`], [`Comm::inspect`] |
//! | Which algorithm runs | [`algorithms`], [`select`] |
//! | Schedules of your own | [`schedule`], [`Comm::run`], [`analysis`] |
//!
//! The manual is the package's `README.md` and `docs/`.

pub mod algorithms;
pub mod analysis;
pub mod buffer;
mod comm;
mod engine;
mod error;
pub mod op;
mod patterns;
pub mod record;
pub mod schedule;
pub mod select;
mod transport;

pub use algorithms::neighborhood::Stencil;
pub use buffer::{Chunks, InPlace, Layout, View};
pub use comm::{
    Comm, Engine, EngineBuilder, Finish, Hooks, Op, Progress, Scope, Timeout, Waitable, sim,
    wait_any,
};
pub use engine::{CallbackContext, Status, StepState};
pub use error::{Error, ErrorKind};
#[cfg(feature = "half")]
pub use half;
pub use mpi::{Rank, Tag};
#[cfg(feature = "ndarray")]
pub use ndarray;
pub use patterns::{GhostUpdate, Ghosts, Grid, Halo, Neighbors, Shuffle, exchange};
pub use {bytemuck, mpi, num_complex};

/// The manual's pages that have Rust code, which runs as doctests.
#[cfg(doctest)]
mod manual {
    #[doc = include_str!("../README.md")]
    mod readme {}
    #[doc = include_str!("../docs/algorithms.md")]
    mod algorithms {}
    #[doc = include_str!("../docs/debugging.md")]
    mod debugging {}
    #[doc = include_str!("../docs/exchange.md")]
    mod exchange {}
    #[doc = include_str!("../docs/from-mpi.md")]
    mod from_mpi {}
    #[doc = include_str!("../docs/grids.md")]
    mod grids {}
    #[doc = include_str!("../docs/guarantees.md")]
    mod guarantees {}
    #[doc = include_str!("../docs/guide.md")]
    mod guide {}
    #[doc = include_str!("../docs/rules.md")]
    mod rules {}
}
