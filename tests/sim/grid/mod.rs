//! Grids, splits, neighbour collectives, halos and the reproducible sum.

#[path = "../../support/grid_checks.rs"]
mod checks;
mod geometry;
mod halo;
mod neighbors;
mod split;
mod sum;

use collecta::sim::Simulator;
use collecta::{Comm, Engine, Error, ErrorKind};

/// Runs `rank_code` with and without buffered sends, and with the ranks comparing their calls.
fn simulate(ranks: usize, rank_code: impl Fn(&Comm) + Sync) {
    for seed in 0..3 {
        let simulator = Simulator::new(ranks).seed(seed + 3 * ranks as u64).buffering(seed != 1);
        simulator.engine(Engine::builder().check(seed == 2)).run(|comm| rank_code(&comm)).unwrap();
    }
}

#[track_caller]
fn assert_fails<T>(result: Result<T, Error>, kind: ErrorKind, cause: &str) {
    let Err(error) = result else { panic!("expected an error with {cause:?}") };
    assert!(error.kind() == kind && error.to_string().contains(cause), "{error:?}");
}

#[track_caller]
fn assert_refused<T>(result: Result<T, Error>, cause: &str) {
    assert_fails(result, ErrorKind::Argument, cause);
}

/// Rank 0's argument was bad, and the other ranks have heard why.
#[track_caller]
fn assert_refused_by_rank_0<T>(comm: &Comm, result: Result<T, Error>, cause: &str) {
    let kind = if comm.rank() == 0 { ErrorKind::Argument } else { ErrorKind::PeerFailed };
    assert_fails(result, kind, cause);
}
