//! A rank learns in about a second that its peer has left, and never that one has which has not.

use std::time::Duration;

use collecta::sim;
use collecta::{Comm, ErrorKind, Op};
use futures::executor::block_on;

use crate::rig::*;

/// "About a second", in virtual time.
const SOON: Duration = Duration::from_secs(2);
const TICKS: u128 = SOON.as_millis();
/// Either side of any list of 1,024 communicators.
const CROWDS: [usize; 3] = [1, 1025, 3000];

#[track_caller]
fn assert_gone(op: Op<()>) {
    assert_fails(op.wait(), ErrorKind::PeerGone, &["rank 1"]);
}

#[track_caller]
fn assert_soon_gone(op: Op<()>) {
    assert!(op.wait_timeout(SOON), "it still waits for a rank that has left");
    assert_gone(op);
}

fn duplicates(comm: &Comm, count: usize) -> Vec<Comm> {
    (0..count).map(|_| comm.duplicate()).collect()
}

#[test]
fn a_rank_that_did_its_part_and_ended_is_not_gone() {
    for (crowd, root) in CROWDS.into_iter().flat_map(|crowd| [0, 1, 2].map(|root| (crowd, root))) {
        for simulator in simulators(3, 12) {
            let rank_code = |comm: Comm| {
                let held = duplicates(&comm, crowd);
                sim::sleep([0, 1, 3][comm.rank() as usize] * SECOND);
                let (_, all) = held[0].gather(root, vec![comm.rank()], vec![-1; 3]).wait().unwrap();
                assert!(comm.rank() != root || all == [0, 1, 2], "{all:?}");
            };
            simulator.run(rank_code).unwrap();
        }
    }
}

#[test]
fn a_dropped_communicator_is_remembered_however_many_follow_it() {
    for crowd in CROWDS {
        simulate(2, |comm| {
            let held = duplicates(&comm, crowd);
            if comm.rank() == 0 {
                assert_soon_gone(held[0].barrier());
            }
            drop(held);
            assert_usable(&comm);
        });
    }
}

#[test]
fn a_communicator_that_is_not_made_yet_is_not_gone() {
    simulate(2, |comm| {
        let elsewhere = comm.duplicate();
        drop(duplicates(&comm, 1025));
        let waiting = (comm.rank() == 1).then(|| elsewhere.barrier());
        assert!(waiting.as_ref().is_none_or(|barrier| !barrier.wait_timeout(SOON)));
        assert_usable(&comm.duplicate());
        waiting.unwrap_or_else(|| elsewhere.barrier()).wait().unwrap();
    });
}

#[test]
fn a_rank_that_drops_the_operation_of_a_split_has_left_its_result() {
    simulate(2, |comm| {
        match comm.split(0, 0) {
            split if comm.rank() == 0 => assert_soon_gone(split.wait().unwrap().barrier()),
            split => drop(split),
        }
        assert_usable(&comm);
    });
}

/// Rank 1 ends at once, and rank 0 asks `has_ended` of a barrier once a millisecond.
#[track_caller]
fn assert_noticed_by(has_ended: fn(&mut Op<()>) -> bool) {
    simulate(2, |comm| {
        if comm.rank() == 0 {
            let mut barrier = comm.barrier();
            let noticed = (0..TICKS).any(|_| {
                sim::sleep(MILLISECOND);
                has_ended(&mut barrier)
            });
            assert!(noticed, "it still waits for a rank that has left");
            assert_gone(barrier);
        }
    });
}

#[test]
fn the_shortest_waits_notice_that_a_rank_has_left() {
    assert_noticed_by(|op| op.is_done());
    assert_noticed_by(|op| block_on(op.timeout(Duration::ZERO)));
    assert_noticed_by(|op| op.wait_timeout(Duration::ZERO));
    assert_noticed_by(|op| op.wait_timeout(Duration::from_micros(100)));
}

#[test]
fn a_rank_that_is_busy_with_others_notices_that_one_has_left() {
    simulate(3, |comm| {
        let pair = comm.split(comm.rank() % 2, 0).wait().unwrap();
        if comm.rank() == 1 {
            return;
        }
        let broadcast = (comm.rank() == 0).then(|| comm.broadcast(1, vec![0]));
        for _ in 0..TICKS / 10 {
            sim::sleep(10 * MILLISECOND);
            assert_usable(&pair);
        }
        if let Some(broadcast) = broadcast {
            assert!(comm.engine().pending().is_empty(), "it still waits for a rank that has left");
            assert_fails(broadcast.wait(), ErrorKind::PeerGone, &["rank 1"]);
        }
    });
}

#[test]
fn progress_with_nothing_outstanding_tells_a_peer_of_a_dropped_communicator() {
    simulate(2, |comm| {
        let copy = comm.duplicate();
        if comm.rank() == 0 {
            assert_soon_gone(copy.barrier());
        } else {
            drop(copy);
            for _ in 0..2 * TICKS {
                assert_eq!(comm.engine().progress().outstanding.unwrap(), 0);
                sim::sleep(MILLISECOND);
            }
        }
    });
}

/// A line of descent this long takes several queries, and rank 1 makes it between the first two.
#[test]
fn a_rank_that_catches_up_between_two_queries_has_dropped_nothing() {
    simulate(2, |comm| {
        // Only a rank that has dropped a communicator answers with nothing outstanding.
        drop(comm.duplicate());
        while comm.rank() == 1 && sim::traffic().messages == 0 {
            comm.engine().progress();
        }
        let parent = (0..100).fold(comm.clone(), |older, _| older.duplicate());
        for _ in 0..if comm.rank() == 1 { TICKS } else { 0 } {
            comm.engine().progress();
            sim::sleep(MILLISECOND);
        }
        assert_eq!(parent.duplicate().broadcast(1, vec![comm.rank()]).wait().unwrap(), [1]);
    });
}
