//! An operation that is outstanding while its rank blocks in MPI.

use std::fs::{self, File};
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use crate::fixture::*;
use collecta::{Comm, Op, op};
use mpi::Threading;
use mpi::environment::Universe;
use mpi::traits::*;

/// The manual's example: rank 0 blocks in a barrier, which the others join only with the sum.
fn sum_across_a_barrier(universe: &Universe, comm: &Comm, sum: Op<Vec<u64>>) {
    if comm.rank() == 0 {
        universe.world().barrier();
    }
    assert_sum(comm.size(), LONG, &sum.wait().unwrap());
    if comm.rank() != 0 {
        universe.world().barrier();
    }
}

#[test]
fn under_thread_multiple_a_sum_goes_on_while_a_rank_blocks_in_mpi() {
    for job in both_paths() {
        job.threading(Threading::Multiple).on_ranks(&[2, 3], |universe| {
            let comm = attach_world(universe);
            sum_across_a_barrier(universe, &comm, start_sum(&comm, LONG));
            let own = comm.allreduce(addends(&comm, LONG), op::commutative(u64::wrapping_add));
            sum_across_a_barrier(universe, &comm, own);
        });
    }
}

#[test]
fn below_that_it_goes_on_in_open_mpi_and_elsewhere_the_report_names_the_remedy() {
    const REMEDY: &str = "MPI_THREAD_MULTIPLE";
    let log = Path::new(env!("CARGO_TARGET_TMPDIR")).join("blocked-in-mpi.log");
    let is_open_mpi = mpi::environment::library_version().unwrap().contains("Open MPI");
    for job in both_paths() {
        let job = job.threading(Threading::Funneled).env("COLLECTA_STALL", "0.2");
        let outcome = job.outcome(2, |universe| {
            let (comm, main) = (attach_world(&universe), thread::current().id());
            let add = op::commutative(move |a: u64, b: u64| {
                assert!(thread::current().id() == main, "an operator ran on another thread");
                a + b
            });
            if is_open_mpi {
                sum_across_a_barrier(&universe, &comm, start_sum(&comm, LONG));
                let own = comm.allreduce(addends(&comm, LONG), add);
                return sum_across_a_barrier(&universe, &comm, own);
            }
            let sum = comm.allreduce(addends(&comm, LONG), add);
            if comm.rank() == 1 {
                let subscriber = tracing_subscriber::fmt().with_max_level(tracing::Level::WARN);
                subscriber.with_writer(Arc::new(File::create(&log).unwrap())).init();
                while !fs::read_to_string(&log).unwrap().contains(REMEDY) {
                    assert!(!sum.wait_timeout(Duration::from_millis(50)));
                }
            }
            universe.world().barrier();
            assert_sum(2, LONG, &sum.wait().unwrap());
        });
        assert_eq!(outcome.assert_success().stderr.contains(REMEDY), !is_open_mpi, "{outcome}");
    }
}
