//! Exclusive scans: each rank gets the combination of the ranks before itself.

pub mod chain;
pub mod recursive_doubling;
