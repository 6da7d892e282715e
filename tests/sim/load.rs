//! Many operations: run-ahead is bounded, and cost is linear.

use std::cell::Cell;
use std::rc::Rc;

use collecta::sim::{self, Simulator};
use collecta::{Comm, Engine, op};
use futures::executor::LocalPool;
use futures::task::LocalSpawnExt;
use futures::{FutureExt, future};

use crate::rig::*;

/// The bytes that rank 0 has sent of 16 MiB of broadcasts, when rank 1 has joined none.
fn run_ahead(simulator: Simulator, receiver_polls: bool) -> usize {
    const LEN: usize = 4096;
    let rank_code = |comm: Comm| {
        let other = comm.duplicate();
        let start = || Vec::from_iter((0..4096).map(|n| comm.broadcast(0, vec![n as u8; LEN])));
        let early = (comm.rank() == 0).then(start);
        let meeting = if comm.rank() == 0 {
            assert!(!early.as_ref().unwrap().last().unwrap().wait_timeout(SECOND));
            (sim::traffic().bytes, other.barrier())
        } else {
            sim::sleep(if receiver_polls { MILLISECOND } else { 2 * SECOND });
            (0, other.barrier())
        };
        meeting.1.wait().unwrap();
        for (n, broadcast) in early.unwrap_or_else(start).into_iter().enumerate() {
            assert_eq!(broadcast.wait().unwrap(), [n as u8; LEN]);
        }
        meeting.0
    };
    simulator.run(rank_code).unwrap()[0]
}

#[test]
fn a_sender_cannot_run_far_ahead_of_a_receiver_that_computes_or_polls() {
    // A seed decides whether messages of this length are sent without asking.
    let sends_eagerly = |simulator: &Simulator| {
        let sent = simulator.run(|comm| {
            let _broadcast = comm.broadcast(0, vec![0_u8; 4096]);
            sim::traffic().bytes
        });
        sent.unwrap()[0] == 4096
    };
    let plain = |simulator: Simulator| simulator.shared_memory(false).tight_limits(false);
    let eager = simulators(2, 64).map(plain).find(sends_eagerly).unwrap();
    let [computing, polling] = [false, true].map(|polls| run_ahead(eager.clone(), polls));
    assert!((4096..=1 << 20).contains(&computing), "{computing} bytes are in the network");
    assert!((1 << 19..=5 << 19).contains(&polling), "{polling} bytes wait at the receiver");
}

#[test]
fn the_window_bounds_the_messages_of_queued_operations() {
    let rank_code = |comm: Comm| {
        let sums = Vec::from_iter((0..100).map(|_| census(&comm)));
        assert!(sim::traffic().messages <= 4);
        sums.into_iter().for_each(|sum| assert_eq!(sum.wait().unwrap(), [2]));
    };
    Simulator::new(2).engine(Engine::builder().window(4)).run(rank_code).unwrap();
}

#[test]
fn ranks_may_fill_the_windows_of_communicators_in_different_orders() {
    for simulator in simulators(3, 4) {
        let rank_code = |comm: Comm| {
            let mut comms = [(); 3].map(|()| comm.duplicate());
            comms.rotate_left(comm.rank() as usize);
            let sums = comms.iter().flat_map(|comm| [(); 20].map(|()| census(comm)));
            for sum in Vec::from_iter(sums) {
                assert_eq!(sum.wait().unwrap(), [3]);
            }
        };
        simulator.engine(Engine::builder().window(2).tags(1)).run(rank_code).unwrap();
    }
}

/// Rank 0's transport calls for so many outstanding allreduces.
fn calls(operations: i32, wait: impl Fn(Vec<collecta::Op<Vec<i32>>>) -> Vec<i32> + Sync) -> usize {
    let rank_code = |comm: Comm| {
        let sums = wait((0..operations).map(|n| comm.allreduce(vec![n], op::Sum)).collect());
        assert!(sums.into_iter().eq((0..operations).map(|n| 2 * n)));
        sim::traffic().calls
    };
    Simulator::new(2).run(rank_code).unwrap()[0]
}

#[test]
fn transport_calls_are_linear_in_outstanding_operations() {
    let [few, many] = [500, 5000].map(|operations| {
        calls(operations, |sums| sums.into_iter().map(|sum| sum.wait().unwrap()[0]).collect())
    });
    assert!(many <= 11 * few, "{few} calls, then {many}");
}

#[test]
fn calls_and_polls_are_linear_when_each_operation_is_a_task() {
    let [few, many] = [500, 5000].map(|operations| {
        calls(operations, |sums| {
            let (mut pool, polls) = (LocalPool::new(), Rc::new(Cell::new(0)));
            let tasks = sums.into_iter().map(|mut sum| {
                let polls = polls.clone();
                let counted = future::poll_fn(move |context| {
                    polls.set(polls.get() + 1);
                    sum.poll_unpin(context)
                });
                pool.spawner().spawn_local_with_handle(counted).unwrap()
            });
            let tasks = Vec::from_iter(tasks);
            let sums = tasks.into_iter().map(|task| pool.run_until(task).unwrap()[0]).collect();
            assert!(polls.get() <= 10 * operations, "{polls:?} polls of {operations} tasks");
            sums
        })
    });
    assert!(many <= 11 * few, "{few} calls, then {many}");
}
