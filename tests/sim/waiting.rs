//! The ways to wait for an operation, and to look at it meanwhile.

use std::time::Duration;

use collecta::sim::{self, Simulator};
use collecta::{Comm, Engine, ErrorKind, StepState, op};
use futures::executor::block_on;

use crate::rig::*;

fn rank_1_comes_late(comm: &Comm) {
    if comm.rank() == 1 {
        sim::sleep(SECOND);
    }
}

#[test]
fn wait_timeout_keeps_the_handle() {
    simulate(2, |comm| {
        rank_1_comes_late(&comm);
        let sum = census(&comm);
        if comm.rank() == 0 {
            assert!(!sum.wait_timeout(Duration::ZERO) && !sum.wait_timeout(SECOND / 2));
        }
        assert!(sum.wait_timeout(Duration::MAX) && sum.is_done());
        assert_eq!(sum.wait().unwrap(), [2]);
    });
}

#[test]
fn timeout_keeps_the_handle() {
    simulate(2, |comm| {
        rank_1_comes_late(&comm);
        let mut sum = census(&comm);
        if comm.rank() == 0 {
            assert!(!block_on(sum.timeout(SECOND / 2)));
        }
        assert!(block_on(sum.timeout(Duration::MAX)));
        assert_eq!(block_on(sum).unwrap(), [2]);
    });
}

#[test]
fn progress_alone_completes_an_operation_and_is_free_when_idle() {
    simulate(5, |comm| {
        let sum = census(&comm);
        while comm.engine().progress().outstanding.unwrap() > 0 {}
        let before = sim::traffic();
        assert!(sum.is_done());
        assert_eq!(comm.engine().progress().outstanding.unwrap(), 0);
        assert_eq!(sim::traffic(), before);
        assert_eq!(sum.wait().unwrap(), [5]);
    });
}

#[test]
fn finish_gives_the_buffers_back_after_an_error_too() {
    simulate(2, |comm| {
        let (buffer, result) = block_on(census(&comm).finish());
        assert_eq!((buffer, result.is_ok()), (vec![2], true));
        let len = 300 + comm.rank() as usize;
        let (send, recv) = (vec![1; len], vec![0; 2 * len]);
        let addresses = (send.as_ptr(), recv.as_ptr());
        let ((send, recv), result) = comm.allgather(send, recv).finish().wait();
        assert_fails(result, ErrorKind::Mismatch, &[]);
        assert_eq!(((send.as_ptr(), recv.as_ptr()), recv.len()), (addresses, 2 * len));
    });
}

#[test]
fn an_op_gives_its_result_once() {
    simulate(2, |comm| {
        let mut sum = census(&comm);
        assert_eq!(block_on(&mut sum).unwrap(), [2]);
        assert!(sum.is_done() && sum.status().is_none());
        assert_fails(sum.wait(), ErrorKind::Argument, &["already been taken"]);
    });
}

#[test]
fn status_shows_the_schedule_and_the_state_of_each_step() {
    simulate(2, |comm| {
        assert_usable(&comm);
        rank_1_comes_late(&comm);
        let sum = census(&comm.with_label("norm").with_algorithm("recursive-doubling"));
        if comm.rank() == 0 {
            assert!(!sum.wait_timeout(MILLISECOND));
            let status = sum.status().unwrap();
            assert_eq!((status.sequence, status.collective), (1, "allreduce"));
            assert_eq!(status.label.as_deref(), Some("norm"));
            assert_eq!(status.steps.len(), status.schedule.as_ref().unwrap().steps().len());
            assert!(status.steps.contains(&StepState::Active));
            assert_eq!(status.steps.last(), Some(&StepState::Blocked));
            let heading = "#1 allreduce \"norm\" by recursive-doubling: running\n";
            assert!(status.to_string().starts_with(heading), "{status}");
        }
        assert!(sum.wait_timeout(2 * SECOND));
        assert!(sum.status().unwrap().steps.iter().all(|&step| step == StepState::Done));
    });
}

#[test]
fn pending_lists_running_queued_and_dropped_operations_until_a_drain() {
    let rank_code = |comm: Comm| {
        let (engine, sum) = (comm.engine(), comm.allreduce(vec![1], op::Sum));
        drop(comm.barrier());
        let pending = engine.pending();
        let names = pending.iter().map(|status| (status.sequence, status.collective));
        assert_eq!(Vec::from_iter(names), [(0, "allreduce"), (1, "barrier")]);
        assert!(pending[1].to_string().contains("queued"));
        engine.drain().unwrap();
        assert!(engine.pending().is_empty());
        assert_eq!(sum.wait().unwrap(), [2]);
    };
    Simulator::new(2).engine(Engine::builder().window(1)).run(rank_code).unwrap();
}
