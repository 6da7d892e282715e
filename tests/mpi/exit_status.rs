//! An error that no caller has received by the end fails the job.

use std::mem::forget;

use collecta::{Comm, ErrorKind};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;

use crate::fixture::*;
use crate::machine::HANG;
use crate::support::Job;

const UNRECEIVED: &str = "an error that no caller received";

/// Every rank returns from `body` and finalizes, and yet the job fails.
#[track_caller]
fn assert_job_fails(job: Job, cause: &str, body: impl Fn(&Comm)) {
    let outcome = job.timeout(HANG).outcome(2, |universe| {
        body(&attach_world(&universe));
        drop(universe);
        println!("finalized");
    });
    outcome.assert_failure().assert_prints("finalized");
    let says_why = outcome.stderr.contains(UNRECEIVED) && outcome.stderr.contains(cause);
    assert!(says_why && !outcome.stderr.contains("panicked"), "{outcome}");
}

#[test]
fn data_that_nobody_expects_fails_the_job() {
    for job in both_paths() {
        assert_job_fails(job, "rank 0", |comm| {
            let sent = usize::from(comm.rank() == 0);
            // Rank 1 is done before the data leaves, so its call cannot be the one to fail.
            let call = || comm.alltoallv(vec![7_u32; sent], Vec::new(), &[0, sent], &[0, 0]).wait();
            let early = (comm.rank() == 1).then(call);
            SimpleCommunicator::world().barrier();
            early.unwrap_or_else(call).unwrap();
        });
    }
}

#[test]
fn a_failed_operation_that_was_dropped_fails_the_job() {
    assert_job_fails(Job::new(), "99", |comm| drop(comm.broadcast(99, vec![1])));
}

#[test]
fn a_failed_operation_that_was_forgotten_fails_the_job() {
    assert_job_fails(Job::new(), "99", |comm| forget(comm.broadcast(99, vec![1])));
}

#[test]
fn errors_that_were_received_leave_the_status_alone() {
    Job::new().on_ranks(&[2], |universe| {
        let comm = attach_world(universe);
        assert_fails(comm.broadcast(99, vec![1]).wait(), &[ErrorKind::Argument], &["99"]);
        drop(comm.broadcast(99, vec![1]));
        assert_fails(comm.engine().drain(), &[ErrorKind::Argument], &["99"]);
    });
}
