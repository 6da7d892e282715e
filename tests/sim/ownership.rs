//! Order, and what becomes of an operation whose handle is dropped, forgotten or left unpolled.

use std::mem::forget;
use std::panic::{AssertUnwindSafe, catch_unwind};

use collecta::sim::{self, Simulator};
use collecta::{ErrorKind, op};
use futures::executor::{LocalPool, block_on};
use futures::task::LocalSpawnExt;
use futures::{FutureExt, future};

use crate::rig::*;

#[test]
fn order_is_that_of_the_calls_and_not_of_the_polls() {
    simulate(3, |comm| {
        let mut sums = Vec::from_iter((0..3).map(|n| (n, comm.allreduce(vec![n], op::Sum))));
        sums.rotate_left(comm.rank() as usize);
        for (n, sum) in sums {
            assert_eq!(block_on(sum).unwrap(), [3 * n]);
        }
    });
}

#[test]
fn any_poll_advances_every_communicator() {
    simulate(4, |comm| {
        let other = comm.duplicate();
        // Rank 0 polls only the second, which its peers start once the first has completed.
        let first = census(&other);
        let unpolled =
            if comm.rank() == 0 { Some(first) } else { first.wait().map(|_| None).unwrap() };
        assert_eq!(block_on(census(&comm)).unwrap(), [4]);
        unpolled.into_iter().for_each(|first| assert_eq!(first.wait().unwrap(), [4]));
    });
}

#[test]
fn a_completed_operation_needs_nothing_more_of_its_rank() {
    simulate(4, |comm| {
        let sum = comm.allreduce(vec![1; 3000], op::Sum);
        assert!(sum.wait_timeout(SECOND), "it waits for a rank that has gone to sleep");
        sim::sleep(2 * SECOND);
    });
}

#[test]
fn a_dropped_op_does_not_block_and_runs_to_its_end() {
    simulate(4, |comm| {
        let tracked = Tracked::new(4);
        if comm.rank() == 0 {
            drop(tracked.start(&comm));
            assert_eq!((comm.engine().pending().len(), tracked.owners()), (1, [1, 1]));
            comm.engine().drain().unwrap();
        } else {
            assert_eq!(tracked.start(&comm).wait().unwrap().1, [4; Tracked::BLOCK]);
        }
        assert_eq!(tracked.owners(), [0, 0]);
    });
}

#[test]
fn the_error_of_a_dropped_op_goes_to_the_next_drain_only() {
    simulate(2, |comm| {
        drop(comm.allreduce(vec![0_u8; 1 + comm.rank() as usize], op::Sum));
        assert_fails(comm.engine().drain(), ErrorKind::Mismatch, &["#0 allreduce"]);
        comm.engine().drain().unwrap();
    });
}

#[test]
fn a_forgotten_op_leaks_its_buffers_and_nothing_else() {
    simulate(3, |comm| {
        let tracked = Tracked::new(3);
        forget(tracked.start(&comm));
        comm.engine().drain().unwrap();
        assert_eq!(tracked.owners(), [1, 0]);
        assert_usable(&comm);
    });
}

#[test]
fn a_rank_that_returns_first_completes_its_operations() {
    simulate(4, |comm| match comm.rank() {
        0 => drop(census(&comm)),
        1 => forget(census(&comm)),
        _ => assert_usable(&comm),
    });
}

#[test]
fn a_peer_that_leaves_without_joining_fails_those_that_wait() {
    simulate(2, |comm| {
        let other = comm.duplicate();
        if comm.rank() == 0 {
            assert_fails(other.barrier().wait(), ErrorKind::PeerGone, &["rank 1", "dropped"]);
        }
        drop(other);
        assert_usable(&comm);
        if comm.rank() == 0 {
            assert_fails(comm.barrier().wait(), ErrorKind::PeerGone, &["rank 1", "shut down"]);
        }
    });
}

#[test]
fn a_future_that_is_kept_but_not_polled_hangs_no_other_task() {
    simulate(3, |comm| {
        let (mut kept, mut pool) = (census(&comm), LocalPool::new());
        let polled_once = pool.run_until(future::lazy(|context| kept.poll_unpin(context)));
        assert!(polled_once.is_pending());
        let task = pool.spawner().spawn_local_with_handle(census(&comm)).unwrap();
        assert_eq!(pool.run_until(task).unwrap(), [3]);
        assert_eq!(kept.wait().unwrap(), [3]);
    });
}

#[test]
fn a_scope_waits_for_its_loans_whatever_becomes_of_their_ops() {
    simulate(3, |comm| {
        let (mut dropped, mut forgotten, mut gathered) = ([1; 50], [2; 50], [0; 3]);
        let own = [comm.rank()];
        comm.engine().scope(|scope| {
            drop(comm.allreduce(scope.lend(&mut dropped), op::Sum));
            forget(comm.allreduce(scope.lend(&mut forgotten), op::Sum));
            forget(comm.allgather(scope.lend_shared(&own), scope.lend(&mut gathered)));
        });
        assert_eq!((dropped, forgotten, gathered), ([3; 50], [6; 50], [0, 1, 2]));
    });
}

#[test]
fn a_scope_waits_for_no_other_operation() {
    simulate(2, |comm| {
        let (other, mut outer, mut inner) = (comm.duplicate(), [1], [2]);
        comm.engine().scope(|scope| {
            // Rank 1 joins this only after the inner scope has ended on both.
            let mut loan = Some(scope.lend(&mut outer));
            let mut start = || loan.take().map(|loan| other.allreduce(loan, op::Sum));
            drop((comm.rank() == 0).then(&mut start));
            comm.engine().scope(|scope| drop(comm.allreduce(scope.lend(&mut inner), op::Sum)));
            assert_usable(&comm);
            drop(start());
        });
        assert_eq!((outer, inner), ([2], [4]));
    });
}

#[test]
fn a_loan_that_came_back_can_be_changed_and_lent_again() {
    simulate(2, |comm| {
        let mut values = [1, 2];
        comm.engine().scope(|scope| {
            let mut loan = comm.allreduce(scope.lend(&mut values), op::Sum).wait().unwrap();
            loan[0] += 10;
            drop(comm.allreduce(loan, op::Sum));
        });
        assert_eq!(values, [24, 8]);
    });
}

#[test]
fn a_panic_that_unwinds_a_scope_with_a_loan_in_flight_ends_the_job() {
    let ended = Simulator::new(2).run(|comm| {
        let mut values = [1];
        let lend_and_panic = || {
            comm.engine().scope(|scope| {
                forget(comm.allreduce(scope.lend(&mut values), op::Sum));
                panic!("with a loan in flight");
            })
        };
        if comm.rank() == 0 {
            catch_unwind(AssertUnwindSafe(lend_and_panic)).unwrap_err();
        }
    });
    assert_fails(ended, ErrorKind::PeerFailed, &["rank 0 panicked"]);
}
