//! Proves that schedules are safe to run and compute their collective.

mod local;
mod reach;

pub(crate) use local::check_local;
