//! Dropping, forgetting, finalizing and panicking.
#![allow(unsafe_code)]

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::time::Duration;
use std::{io, mem, ptr, thread};

use collecta::buffer::{Layout, View};
use collecta::{Comm, Engine, ErrorKind, op};
use mpi::Threading;
use mpi::traits::*;

use crate::fixture::*;
use crate::interpose::with_slow_receives;
use crate::support::Job;

/// Rank 0 lets go of an operation in each way, and its peers still get their results.
pub fn drop_and_forget(comm: &Comm) {
    let (ranks, lets_go) = (comm.size(), comm.rank() == 0);
    for len in [SHORT, LONG] {
        for let_go in [drop, mem::forget] {
            match start_sum(comm, len) {
                sum if lets_go => let_go(sum),
                sum => assert_sum(ranks, len, &sum.wait().unwrap()),
            }
        }
        for forgets in [false, true] {
            let mut lent = addends(comm, len);
            comm.engine().scope(|scope| match comm.allreduce(scope.lend(&mut lent), op::Sum) {
                sum if forgets => mem::forget(sum),
                sum => drop(sum),
            });
            assert_sum(ranks, len, &lent);
        }

        // The operation alone keeps its communicator, its layout and its operator.
        let zero = Box::new(0);
        let add = op::commutative(move |a: u64, b: u64| a + b + *zero);
        let view = View::new(addends(comm, len), Layout::indexed([len / 2..len, 0..len / 2]));
        match comm.duplicate().allreduce(view, add) {
            sum if lets_go => drop(sum),
            sum => assert_sum(ranks, len, sum.wait().unwrap().get_ref()),
        }
        comm.engine().drain().unwrap();
    }

    drop(comm.broadcast(ranks, addends(comm, LONG)));
    assert_fails(comm.engine().drain(), &[ErrorKind::Argument], &["broadcast", "is not one of"]);
    comm.engine().drain().unwrap();
}

#[test]
fn operations_outlive_their_handles_and_finalizing_drains_them() {
    for job in both_paths() {
        let outcome = job.outcome(3, |universe| {
            let comm = attach_world(&universe);
            drop_and_forget(&comm);

            // Rank 0 drops every handle before its peers have even started.
            if comm.rank() == 0 {
                drop((start_sum(&comm, LONG), comm));
                universe.world().barrier();
            } else {
                universe.world().barrier();
                let sum = start_sum(&comm, LONG);
                drop(comm);
                assert_sum(3, LONG, &sum.wait().unwrap());
            }

            let comm = attach_world(&universe);
            let (engine, kept) = (Engine::new(&universe).unwrap(), start_sum(&comm, LONG));
            drop(universe);

            assert_sum(3, LONG, &kept.wait().unwrap());
            let finalized = [ErrorKind::Finalized];
            assert_fails(start_sum(&comm, SHORT).wait(), &finalized, &["finalized"]);
            assert_fails(engine.progress().outstanding, &finalized, &[]);
            assert_fails(engine.drain(), &finalized, &[]);
            assert_fails(comm.to_mpi().map(drop), &finalized, &[]);
            assert_fails(
                engine.attach(&mpi::topology::SimpleCommunicator::world()),
                &finalized,
                &[],
            );
        });
        outcome.assert_success().assert_prints("an error that no caller received");
    }
}

#[test]
fn finalizing_waits_for_receives_that_end_after_their_sends() {
    let outcome = Job::new().env("COLLECTA_SHM", "0").outcome(2, |universe| {
        let start_and_end = || {
            attach_world(&universe).broadcast(0, vec![1]).wait().unwrap();
            drop(universe);
        };
        assert_eq!(with_slow_receives(start_and_end), 0);
    });
    outcome.assert_success();
}

#[test]
fn a_panic_out_of_main_ends_the_job() {
    let [plain, through_mpi] = both_paths();
    let threaded = through_mpi.threading(Threading::Multiple).env("COLLECTA_PROGRESS", "thread");
    for job in [plain, threaded] {
        let outcome = job.outcome(2, |universe| {
            let comm = attach_world(&universe);
            assert!(comm.rank() != 1, "rank 1 gives up");
            let _ = futures::executor::block_on(comm.barrier());
            // Only the end of the job gets it out of this.
            universe.world().any_process().receive::<u8>();
        });
        outcome.assert_prints("rank 1 gives up").assert_prints("unwinding out of the program");
        assert_eq!(outcome.assert_failure().unfinished, [0, 1]);
    }
}

/// Stands for a busy launcher: this process's stderr reaches `log` late, or dies with the process.
fn forward_stderr_slowly(log: File) {
    let (pipe, stderr) = io::pipe().unwrap();
    // SAFETY: both descriptors are open.
    assert!(unsafe { libc::dup2(stderr.as_raw_fd(), libc::STDERR_FILENO) } >= 0);
    thread::spawn(move || {
        let (from, to, here) = (pipe.as_raw_fd(), log.as_raw_fd(), ptr::null_mut());
        loop {
            thread::sleep(Duration::from_millis(200));
            // SAFETY: no memory is passed. Unlike a read and a write, it leaves no bytes in between.
            unsafe { libc::splice(from, here, to, here, 1 << 16, libc::SPLICE_F_NONBLOCK) };
        }
    });
}

#[test]
fn the_job_ends_only_once_the_launcher_has_read_why() {
    let log = Path::new(env!("CARGO_TARGET_TMPDIR")).join("last-words.txt");
    let outcome = Job::new().env("RUST_BACKTRACE", "0").outcome(1, |universe| {
        let _comm = attach_world(&universe);
        forward_stderr_slowly(File::create(&log).unwrap());
        panic!("the mesh is inside out");
    });
    outcome.assert_failure();
    let words = fs::read_to_string(&log).unwrap();
    fs::remove_file(log).unwrap();
    assert!(words.contains("inside out") && words.contains("ending the job"), "{words:?}");
}

/// Rank 1 panics while it has memory on loan to an operation that rank 0 never joins.
pub fn panic_with_a_loan(universe: &mpi::environment::Universe, comm: &Comm) {
    universe.world().barrier();
    if comm.rank() == 1 {
        let _ = catch_unwind(AssertUnwindSafe(|| {
            let mut lent = addends(comm, LONG);
            comm.engine().scope(|scope| {
                let _sum = comm.allreduce(scope.lend(&mut lent), op::Sum);
                panic!("rank 1 gives up");
            })
        }));
    }
    universe.world().barrier();
}

#[test]
fn a_panic_in_a_scope_ends_the_job_only_with_a_loan_in_flight() {
    let outcome = Job::new().outcome(2, |universe| {
        let comm = attach_world(&universe);
        let mut lent = addends(&comm, LONG);
        let caught = catch_unwind(AssertUnwindSafe(|| {
            comm.engine().scope(|scope| {
                comm.allreduce(scope.lend(&mut lent), op::Sum).wait().unwrap();
                panic!("nothing is in flight");
            })
        }));
        assert!(caught.is_err());
        assert_usable(&comm);
        println!("went on after the first panic");
        panic_with_a_loan(&universe, &comm);
    });
    outcome.assert_failure().assert_prints("went on after the first panic");
    outcome.assert_prints("a panic is unwinding a scope with a loan in flight");
}

#[test]
fn finalizing_ends_an_attach_on_another_thread() {
    let outcome = Job::new().threading(Threading::Multiple).outcome(1, |universe| {
        let engine = Engine::new(&universe).unwrap();
        let (attached, first) = std::sync::mpsc::channel();
        let attaching = std::thread::spawn(move || {
            loop {
                match engine.attach(&mpi::topology::SimpleCommunicator::world()) {
                    Ok(_) => attached.send(()).unwrap(),
                    Err(error) => return error.kind(),
                }
            }
        });
        first.recv().unwrap();
        drop(universe);
        assert_eq!(attaching.join().unwrap(), ErrorKind::Finalized);
    });
    outcome.assert_success();
}
