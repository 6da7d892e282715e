//! A transport between threads of one process, in virtual time, with every choice made by a seed.

mod endpoint;
mod queues;
mod world;

pub(crate) use endpoint::Endpoint;
pub use endpoint::Fault;
pub(crate) use queues::Queues;
pub use world::Traffic;
pub(crate) use world::World;
