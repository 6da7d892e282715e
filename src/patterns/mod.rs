//! Patterns of communication that are built on a communicator's calls.

pub mod exchange;
mod ghosts;
mod grid;
mod memory;
mod ragged;
mod shuffle;
mod values;

pub use ghosts::{GhostUpdate, Ghosts};
pub use grid::{Grid, Halo, Neighbors};
pub use shuffle::Shuffle;
