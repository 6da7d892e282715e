//! A poll does a bounded amount of work, and a refusal does not queue.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};

use collecta::sim::{self, Simulator};
use collecta::{Comm, ErrorKind};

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
