//! Promises that only real ranks can test: on progress, and on allocation.

use std::thread;
use std::time::Duration;

use collecta::{Comm, ErrorKind, op};
use mpi::environment::Universe;
use mpi::traits::*;

use crate::fixture::*;
use crate::machine::HANG;

const MILLISECOND: Duration = Duration::from_millis(1);

#[test]
fn a_stream_of_short_waits_does_not_starve_another_operation() {
    const ROUNDS: usize = 10_000;
    const LEN: usize = (1 << 20) / size_of::<u64>();
    on_both_paths(3, |_, comm| {
        let me = comm.rank();
        let [stream, pair] = [2, 1].map(|out| comm.split((me == out).into(), 0).wait().unwrap());
        let sum = (me != 1).then(|| start_sum(&pair, LEN));
        if me != 2 {
            // Unlike a poll, a look at what is pending gives the allreduce no turn.
            let starves = || me == 0 && !comm.engine().pending().is_empty();
            for round in 0..ROUNDS {
                // Rank 1 gets ahead, so that rank 0 always finds its message there.
                if starves() {
                    thread::sleep(MILLISECOND);
                }
                assert_eq!(stream.broadcast(1, vec![round]).wait().unwrap(), [round]);
                assert!(round < ROUNDS / 2 || !starves(), "starved for {round} broadcasts");
            }
        }
        if let Some(sum) = sum {
            assert_sum(2, LEN, &sum.wait().unwrap());
        }
    });
}

#[test]
fn a_bad_argument_behind_300_broadcasts_fails_while_the_root_blocks_in_mpi() {
    on_both_paths(2, |universe, comm| {
        if comm.rank() == 0 {
            universe.world().barrier();
        }
        let broadcasts = [(); 300].map(|()| comm.broadcast(0, vec![comm.rank()]));
        let refused = comm.broadcast(99, vec![0]);
        assert!(refused.wait_timeout(HANG / 2), "the refusal waits for earlier operations");
        assert_fails(refused.wait(), &[ErrorKind::Argument], &["99"]);
        if comm.rank() == 1 {
            universe.world().barrier();
        }
        for broadcast in broadcasts {
            assert_eq!(broadcast.wait().unwrap(), [0]);
        }
    });
}

/// Rank 1 drops a communicator and then only calls `progress`. Rank 0 waits on it by `has_ended`.
fn leave_and_poll(universe: &Universe, comm: &Comm, has_ended: fn(&collecta::Op<()>) -> bool) {
    let copy = comm.duplicate();
    if comm.rank() == 0 {
        let barrier = copy.barrier();
        assert!(has_ended(&barrier), "it still waits for a rank that has left");
        assert_fails(barrier.wait(), &[ErrorKind::PeerGone], &["rank 1"]);
        universe.world().process_at_rank(1).send(&0_u8);
    } else {
        drop(copy);
        while universe.world().process_at_rank(0).immediate_probe().is_none() {
            assert_eq!(comm.engine().progress().outstanding.unwrap(), 0);
            thread::sleep(MILLISECOND);
        }
        universe.world().process_at_rank(0).receive::<u8>();
    }
}

#[test]
fn progress_with_nothing_outstanding_tells_a_peer_of_a_dropped_communicator() {
    on_both_paths(2, |universe, comm| {
        leave_and_poll(universe, comm, |barrier| barrier.wait_timeout(HANG / 2));
        leave_and_poll(universe, comm, |barrier| {
            (0..HANG.as_millis() / 2).any(|_| {
                thread::sleep(MILLISECOND);
                barrier.wait_timeout(Duration::ZERO)
            })
        });
    });
}

#[test]
fn a_rank_that_did_its_part_and_ended_is_not_gone() {
    on_both_paths(3, |_, comm| {
        let held = Vec::from_iter((0..1025).map(|_| comm.duplicate()));
        // Rank 0 asks after rank 1, which answers only as it ends, while rank 2 is still awaited.
        thread::sleep(Duration::from_secs([0, 1, 3][comm.rank() as usize]));
        let (_, all) = held[0].gather(0, vec![comm.rank()], vec![-1; 3]).wait().unwrap();
        assert!(comm.rank() != 0 || all == [0, 1, 2], "{all:?}");
    });
}

#[test]
fn short_and_long_sums_in_turn_allocate_nothing_once_warm() {
    for (job, ranks) in both_paths().into_iter().flat_map(|job| [(job.clone(), 2), (job, 3)]) {
        job.on_ranks(&[ranks], |universe| {
            let comm = attach_world(universe);
            let mut buffers = [vec![0_f32; 3], vec![0_f32; 200_000]];
            let mut round = || {
                for buffer in &mut buffers {
                    *buffer = comm.allreduce(std::mem::take(buffer), op::Sum).wait().unwrap();
                }
            };
            // Pools grow with what timing asks of them, so no fixed warm-up is sure to be enough.
            let mut counts = Vec::new();
            while counts.last() != Some(&0) {
                assert!(counts.len() < 30, "it keeps allocating: {counts:?} in each 10 rounds");
                let here = allocation_counter::measure(|| (0..10).for_each(|_| round()));
                counts.push(comm.allreduce(vec![here.count_total], op::Max).wait().unwrap()[0]);
            }
        });
    }
}
