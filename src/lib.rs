//! Nonblocking MPI collectives as futures.

pub mod algorithms;
pub mod schedule;
