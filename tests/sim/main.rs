//! Tests in the simulator.

#[path = "../support/model/mod.rs"]
mod model;

mod arguments;
mod cases;
mod catalogue;
mod exchange;
mod faults;
mod grid;
mod lengths;
mod load;
mod operators;
mod ownership;
mod properties;
mod rig;
mod schedules;
mod simulator;
mod user_code;
mod waiting;
