//! Pure functions from a problem to one rank's schedule, and their catalogue.

mod collective;
mod problem;
mod topology;

pub use collective::Collective;
pub use problem::{Counts, Problem};
pub use topology::Topology;
