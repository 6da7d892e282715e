//! Tests on real MPI ranks.

#[path = "../support/mod.rs"]
mod support;

mod allocation;
mod coexistence;
mod endings;
mod examples;
mod fixture;
mod idle;
mod interpose;
mod launch;
mod limits;
mod mistakes;
mod settings;
mod soak;
mod stalls;
mod threads;
mod valgrind;
mod pause;
