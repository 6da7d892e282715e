//! A transport between threads of one process, in virtual time, with every choice made by a seed.

mod endpoint;
mod world;

pub(crate) use endpoint::Endpoint;
pub use endpoint::{Fault, Traffic};
pub(crate) use world::World;
