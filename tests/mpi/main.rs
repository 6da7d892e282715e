//! Tests on real MPI ranks.

#[path = "../support/model/mod.rs"]
mod model;
#[path = "../support/mod.rs"]
mod support;

mod allocation;
#[cfg(feature = "cli")]
mod bench;
mod catalogue;
mod coexistence;
mod endings;
mod examples;
mod exchange;
mod fixture;
mod grid;
mod idle;
mod interpose;
mod launch;
mod library;
mod limits;
mod mistakes;
mod parcels;
#[cfg(feature = "cli")]
mod patterns;
mod pause;
mod settings;
mod soak;
mod solvers;
mod stalls;
mod threads;
#[cfg(feature = "cli")]
mod tune;
mod valgrind;
