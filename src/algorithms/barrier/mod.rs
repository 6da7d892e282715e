//! Barriers.

pub mod dissemination;
