//! Tests in the simulator.

#[path = "../support/model/mod.rs"]
mod model;

mod catalogue;
mod exchange;
mod grid;
