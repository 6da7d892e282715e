//! Alltoalls.

pub mod shuffle;
