//! The simulator's own promises.

use std::collections::BTreeSet;
use std::sync::Mutex;

use collecta::algorithms::Collective;
use collecta::sim::{self, Simulator};
use collecta::{Comm, ErrorKind};
use futures::executor::block_on;

use crate::model::Case;
use crate::rig::*;

/// Which rank finished each operation in turn, and its traffic by then.
fn history(seed: u64) -> Vec<(i32, usize, usize)> {
    let history = Mutex::new(Vec::new());
    let rank_code = |comm: Comm| {
        for &collective in Collective::ALL {
            Case::new(collective, 5).run(&comm).unwrap();
            history.lock().unwrap().push((comm.rank(), sim::traffic().calls, sim::traffic().bytes));
        }
    };
    Simulator::new(5).seed(seed).run(rank_code).unwrap();
    history.into_inner().unwrap()
}

#[test]
fn a_seed_replays_its_run_and_no_other() {
    let histories = Vec::from_iter((0..4).map(history));
    assert_eq!(histories, Vec::from_iter((0..4).map(history)));
    assert_eq!(BTreeSet::from_iter(histories).len(), 4);
}

#[test]
fn a_deadlock_is_an_error_with_the_seed_and_fails_each_wait_at_its_step() {
    for awaits in [false, true] {
        let errors = Mutex::new(Vec::new());
        let rank_code = |comm: Comm| {
            let comms = [comm.duplicate(), comm.duplicate()];
            let barrier = comms[comm.rank() as usize].barrier();
            let result = if awaits { block_on(barrier) } else { barrier.wait() };
            errors.lock().unwrap().push(result);
        };
        assert_fails(Simulator::new(2).seed(41).run(rank_code), ErrorKind::Deadlock, &["seed 41"]);
        let errors = errors.into_inner().unwrap();
        assert_eq!(errors.len(), 2);
        for result in errors {
            assert_fails(result, ErrorKind::Deadlock, &["#0 barrier", "step"]);
        }
    }
}

#[test]
fn code_that_needs_buffering_deadlocks_without_it() {
    let both_send_first = |comm: Comm| {
        let comms = [comm.duplicate(), comm.duplicate()];
        for root in [comm.rank(), 1 - comm.rank()] {
            comms[root as usize].broadcast(root, vec![0_u8]).wait().unwrap();
        }
    };
    Simulator::new(2).run(both_send_first).unwrap();
    assert_fails(Simulator::new(2).buffering(false).run(both_send_first), ErrorKind::Deadlock, &[]);
}

#[test]
fn a_slow_rank_is_no_deadlock() {
    let rank_code = |comm: Comm| {
        sim::sleep(comm.rank() as u32 * 30 * SECOND);
        assert_usable(&comm);
    };
    Simulator::new(2).run(rank_code).unwrap();
}

#[test]
fn a_job_of_no_ranks_or_too_many_is_refused() {
    for ranks in [0, Simulator::MAX_RANKS + 1, usize::MAX] {
        assert_fails(Simulator::new(ranks).run(drop), ErrorKind::Argument, &["1 to 4096 ranks"]);
    }
}

#[test]
fn a_fault_on_no_rank_is_refused() {
    let simulator = Simulator::new(2).fault(2, 0, sim::Fault::Refuse);
    assert_fails(simulator.run(drop), ErrorKind::Argument, &["rank 2"]);
}

/// With nothing outstanding a poll looks only every few milliseconds, and a query lies there meanwhile.
#[test]
fn time_passes_for_a_rank_that_polls_and_leaves_a_frame_for_later() {
    simulate(2, |comm| {
        let dropped = comm.duplicate();
        if comm.rank() == 0 {
            let unanswered = dropped.broadcast(1, vec![0]).wait();
            return assert_fails(unanswered, ErrorKind::PeerGone, &["dropped"]);
        }
        drop(dropped);
        let answers =
            |_| comm.engine().progress().outstanding.is_ok() && sim::traffic().messages > 0;
        assert!((0..100_000).any(answers), "time stands still");
    });
}
