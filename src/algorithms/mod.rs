//! Pure functions from a problem to one rank's schedule, and their catalogue.

mod algorithm;
mod catalogue;
mod collective;
mod cost;
mod describe;
mod driver;
mod error;
mod link;
pub(crate) mod neighborhood;
mod parse;
mod parts;
mod problem;
mod restrictions;
mod sizes;
mod topology;

mod allgather;
mod allreduce;
mod alltoall;
mod barrier;
mod broadcast;
mod exscan;
mod gather;
mod reduce;
mod reduce_scatter;
mod scan;
mod scatter;

pub use algorithm::Algorithm;
pub use catalogue::catalogue;
pub use collective::Collective;
pub use cost::Cost;
pub(crate) use describe::ExactSize;
pub use error::PlanError;
pub use link::LinkClass;
pub use problem::{Counts, Problem};
pub use restrictions::Restrictions;
pub use topology::Topology;

/// What every algorithm's file needs.
mod prelude {
    pub(super) use super::Restrictions;
    pub(super) use super::algorithm::Recipe;
    pub(super) use super::cost::{Cost, Terms};
    pub(super) use super::driver::Body;
    pub(super) use super::parts::*;
    pub(super) use crate::schedule::{Region, StepId};
}

/// Whether a user's `text` means `name`, whatever its letter case and word separator.
pub(crate) fn is_spelling_of(text: &str, name: &str) -> bool {
    let plain = |byte: u8| if byte == b'_' { b'-' } else { byte.to_ascii_lowercase() };
    text.trim().bytes().map(plain).eq(name.bytes().map(plain))
}

/// The catalogue's names for `collective`, for an error to list.
fn algorithm_names(collective: Collective) -> String {
    Algorithm::of(collective).map(Algorithm::name).collect::<Vec<_>>().join(", ")
}
