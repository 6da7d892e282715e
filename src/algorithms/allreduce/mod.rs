//! Allreduces.

pub mod recursive_doubling;
pub mod recursive_exchange;
