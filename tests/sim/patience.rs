//! Long waits in the simulator are no deadlock, and cost little.

use std::fs;

use collecta::sim::{self, Simulator};
use collecta::{Comm, Op};
use futures::executor::block_on;

use crate::rig::*;

/// Each rank gives up on a barrier that the other has not joined, and then joins the other's.
#[track_caller]
fn assert_times_out(has_ended: fn(&mut Op<()>) -> bool) {
    let rank_code = |comm: Comm| {
        let mut comms = [comm.duplicate(), comm.duplicate()];
        comms.rotate_left(comm.rank() as usize);
        let mut first = comms[0].barrier();
        assert!(!has_ended(&mut first), "{:?}", first.wait());
        assert_usable(&comm);
        comms[1].barrier().wait().unwrap();
        first.wait().unwrap();
    };
    Simulator::new(2).run(rank_code).unwrap();
}

#[test]
fn a_wait_that_outlasts_the_patience_times_out() {
    assert_times_out(|op| op.wait_timeout(30 * SECOND));
}

#[test]
fn an_awaited_timeout_that_outlasts_the_patience_times_out() {
    assert_times_out(|op| block_on(op.timeout(30 * SECOND)));
}

/// How often this thread has gone to sleep, which a rank does at the end of each of its turns.
fn turns() -> usize {
    let status = fs::read_to_string("/proc/thread-self/status").unwrap();
    let count = status.lines().find_map(|line| line.strip_prefix("voluntary_ctxt_switches:"));
    count.unwrap().trim().parse().unwrap()
}

#[test]
fn ranks_that_wait_for_a_sleeper_take_few_turns() {
    const RANKS: usize = 64;
    const SECONDS: u32 = 60;
    let rank_code = |comm: Comm| {
        let before = turns();
        if comm.rank() == 0 {
            sim::sleep(SECONDS * SECOND);
        }
        assert_usable(&comm);
        turns() - before
    };
    let total: usize = Simulator::new(RANKS).run(rank_code).unwrap().into_iter().sum();
    assert!(total > 0, "the counter is not counting");
    // Enough to ask a peer, and to answer one, a few times a second.
    let rate = total / RANKS / SECONDS as usize;
    assert!(rate < 30, "each rank took {rate} turns in each idle second");
}
