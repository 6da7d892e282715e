//! Scans: each rank gets the combination of the ranks up to itself.

pub mod chain;
pub mod recursive_doubling;
