//! Nonblocking MPI collectives as futures.

pub mod algorithms;
pub mod analysis;
pub mod schedule;
