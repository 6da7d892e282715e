//! How the counts of bytes and transport calls grow with the size of a program.

use collecta::sim::{self, Simulator};
use collecta::{Comm, ErrorKind, op};

use crate::rig::*;

#[test]
fn a_call_that_fails_on_all_ranks_costs_each_a_few_notices() {
    const RANKS: usize = 256;
    let messages = Simulator::new(RANKS).run(|comm| {
        assert_fails(comm.broadcast(-7, vec![0]).wait(), ErrorKind::Argument, &["-7"]);
        sim::traffic().messages
    });
    let notices: usize = messages.unwrap().iter().sum();
    assert!(notices < RANKS * RANKS / 8, "{notices} notices");
}

/// Ten times the size allocates, and calls the transport, little more than ten times as much.
#[track_caller]
fn assert_linear(program: impl Fn(&Comm, usize) + Sync) {
    for shared_memory in [false, true] {
        let [small, large] = [300, 3000].map(|size| {
            let costs = Simulator::new(3).shared_memory(shared_memory).run(|comm| {
                let bytes = allocation_counter::measure(|| program(&comm, size)).bytes_total;
                [bytes as usize, sim::traffic().calls, sim::traffic().messages]
            });
            let costs = costs.unwrap();
            let total = |column: usize| costs.iter().map(|cost| cost[column]).sum::<usize>();
            [total(0), total(1) + total(2)]
        });
        // A table that doubles may be twice as roomy at one size as at the other.
        assert!(large[0] < 20 * small[0], "{} bytes, then {}", small[0], large[0]);
        assert!(large[1] < 13 * small[1], "{} calls, then {}", small[1], large[1]);
    }
}

#[test]
fn costs_are_linear_in_live_communicators() {
    assert_linear(|comm, size| {
        let comms = Vec::from_iter((0..size).map(|_| comm.duplicate()));
        for sum in Vec::from_iter(comms.iter().map(census)) {
            assert_eq!(sum.wait().unwrap(), [3]);
        }
    });
}

#[test]
fn costs_are_linear_in_outstanding_operations() {
    assert_linear(|comm, size| {
        for sum in Vec::from_iter((0..size).map(|_| census(comm))).into_iter().rev() {
            assert_eq!(sum.wait().unwrap(), [3]);
        }
    });
}

#[test]
fn costs_are_linear_in_failed_operations() {
    assert_linear(|comm, size| {
        let start = |_| comm.allreduce(vec![1; 1 + comm.rank() as usize % 2], op::Sum);
        for sum in Vec::from_iter((0..size).map(start)) {
            assert_fails(sum.wait(), ErrorKind::Mismatch, &["bytes"]);
        }
    });
}

#[test]
fn communicators_that_were_dropped_leave_no_memory_behind() {
    const ROUNDS: usize = 2000;
    let kept = Simulator::new(2).run(|comm| {
        let churn = || {
            for _ in 0..ROUNDS {
                assert_usable(&comm.duplicate().split(0, 0).wait().unwrap());
            }
        };
        // The first time fills the lists of bounded size.
        churn();
        allocation_counter::measure(churn).bytes_current
    });
    // A frame is allocated on one rank's thread and freed on the other's, so only the sum tells.
    let kept: i64 = kept.unwrap().iter().sum();
    assert!(kept < 4 * ROUNDS as i64, "{kept} bytes are kept");
}

#[test]
fn exchanges_with_unknown_senders_leave_no_memory_behind() {
    const RANKS: usize = 9;
    const ROUNDS: usize = 500;
    let kept = Simulator::new(RANKS).run(|comm| {
        let churn = |rounds| {
            for _ in 0..rounds {
                let messages = (1..4).map(|hop| ((comm.rank() + hop) % comm.size(), vec![hop]));
                comm.exchange(Vec::from_iter(messages)).wait().unwrap();
            }
        };
        churn(ROUNDS);
        allocation_counter::measure(|| churn(2 * ROUNDS)).bytes_current
    });
    let kept: i64 = kept.unwrap().iter().sum();
    assert!(kept < (4 * RANKS * ROUNDS) as i64, "{kept} bytes are kept");
}
