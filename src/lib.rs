//! Nonblocking MPI collectives as futures.

pub mod algorithms;
pub mod analysis;
pub mod buffer;
pub mod op;
pub mod schedule;
pub mod select;
mod transport;
