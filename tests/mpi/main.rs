//! Tests on real MPI ranks.

#[path = "../support/mod.rs"]
mod support;

mod launch;
