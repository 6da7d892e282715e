//! A poll does a bounded amount of work, and a refusal does not queue.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use collecta::algorithms::Topology;
use collecta::sim::{self, Simulator};
use collecta::{Comm, ErrorKind, op};

use crate::rig::*;

#[test]
fn one_poll_runs_few_of_the_passes_that_a_rank_has_for_itself() {
    const ELEMENTS: u32 = 100_000_000;
    const CAPACITY: usize = 1000;
    let rank_code = |comm: Comm| {
        let shuffle = comm.shuffle(&[true], &[true]).wait().unwrap();
        let (delivered, enough) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicBool::new(false)));
        let (counter, stop) = (delivered.clone(), enough.clone());
        let elements = (0..ELEMENTS).take_while(move |_| !stop.load(Relaxed));
        let passes = shuffle.passes(CAPACITY, [elements], 0, move |next: &mut u32, _, part| {
            assert_eq!(part[0], *next);
            *next += part.len() as u32;
            counter.fetch_add(part.len(), Relaxed);
        });
        let polls: [(_, &dyn Fn()); 3] = [
            ("is_done", &|| _ = passes.is_done()),
            ("progress", &|| _ = comm.engine().progress()),
            ("wait_timeout", &|| _ = passes.wait_timeout(std::time::Duration::ZERO)),
        ];
        for (name, poll) in polls {
            poll();
            let count = delivered.load(Relaxed) / CAPACITY;
            assert!(count < 10_000, "{count} passes had run after one {name}");
        }
        enough.store(true, Relaxed);
        assert_eq!(passes.wait().unwrap() as usize, delivered.load(Relaxed));
    };
    Simulator::new(1).run(rank_code).unwrap();
}

#[test]
fn a_bad_argument_fails_at_once_behind_a_full_window() {
    simulate(2, |comm| {
        if comm.rank() == 0 {
            sim::sleep(SECOND);
        }
        let broadcasts = [(); 300].map(|()| comm.broadcast(0, vec![comm.rank()]));
        let refused = comm.broadcast(99, vec![0]);
        assert!(refused.wait_timeout(MILLISECOND), "the refusal waits for earlier operations");
        assert_fails(refused.wait(), ErrorKind::Argument, &["99"]);
        for broadcast in broadcasts {
            assert_eq!(broadcast.wait().unwrap(), [0]);
        }
    });
}

/// Rank 0 only ever waits for rank 1, with which it has a lane, and rank 2 is on another node.
#[test]
fn short_waits_on_a_lane_do_not_starve_the_network() {
    const LEN: usize = 1 << 17;
    const BROADCASTS: usize = 2000;
    let rank_code = |comm: Comm| {
        let [near, far] =
            [2, 1].map(|other| comm.split((comm.rank() == other).into(), 0).wait().unwrap());
        let sum = (comm.rank() != 1).then(|| far.allreduce(vec![1_u64; LEN], op::Sum));
        for _ in 0..if comm.rank() == 2 { 0 } else { BROADCASTS } {
            if comm.rank() == 1 {
                sim::sleep(MILLISECOND);
            }
            assert_eq!(near.broadcast(1, vec![comm.rank()]).wait().unwrap(), [1]);
        }
        // `pending` only looks.
        assert!(comm.rank() != 0 || comm.engine().pending().is_empty(), "the sum has starved");
        assert!(sum.is_none_or(|sum| sum.wait().unwrap() == vec![2; LEN]));
    };
    for simulator in simulators(3, 8) {
        simulator.topology(Topology::blocked(3, 2)).shared_memory(true).run(rank_code).unwrap();
    }
}
