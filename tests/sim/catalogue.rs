//! Every algorithm, buffer and in-place form against the sequential model.

use collecta::algorithms::{Collective, Topology, catalogue};
use collecta::sim::Simulator;

use crate::model::{Buffers, Case};

fn run_all(simulator: Simulator, cases: &[Case]) {
    let run = |comm| {
        for case in cases {
            case.run(&comm).unwrap_or_else(|error| panic!("{error}, in {case:?}"));
        }
    };
    simulator.run(run).unwrap();
}

fn every_entry_at_every_root(buffering: bool) {
    for ranks in [1, 2, 3, 4, 5, 7, 8] {
        let seed = 2 * ranks as u64 + u64::from(buffering);
        let (mut random, mut cases) = (fastrand::Rng::with_seed(seed), Vec::new());
        let entries = catalogue().iter().filter_map(|algorithm| Case::of(algorithm, ranks));
        for case in entries.flat_map(Case::at_every_root) {
            let counts = [0, 1, ranks - 1, ranks + 1];
            cases.extend(counts.map(|count| Case { count, ..case }.shuffled(&mut random)));
        }
        let simulator = Simulator::new(ranks).topology(Topology::blocked(ranks, 3));
        run_all(simulator.seed(seed).buffering(buffering), &cases);
    }
}

#[test]
fn every_entry_is_right_when_sends_are_buffered() {
    every_entry_at_every_root(true);
}

#[test]
fn every_entry_is_right_when_no_send_is_buffered() {
    every_entry_at_every_root(false);
}

#[test]
fn every_kind_of_buffer_works_with_every_collective_in_place_or_not() {
    for (ranks, count) in [(1, 4), (3, 0), (4, 6), (6, 37)] {
        let mut cases = Vec::new();
        for &collective in Collective::ALL {
            let case =
                Case { root: ranks / 2, count, uneven: true, ..Case::new(collective, ranks) };
            for (&buffers, salt) in Buffers::ALL.iter().zip(0..) {
                cases.extend([false, true].map(|in_place| Case {
                    buffers,
                    in_place,
                    salt,
                    ..case
                }));
            }
        }
        run_all(Simulator::new(ranks).seed(count as u64), &cases);
    }
}

#[test]
#[should_panic(expected = "receive buffer is wrong")]
fn the_model_notices_a_wrong_result() {
    let case = |salt| Case { salt, ..Case::new(Collective::Allreduce, 2) };
    Simulator::new(2).run(|comm| case(comm.rank() as u64).run(&comm).unwrap()).unwrap();
}

/// Long enough for the segments of a fast link, and for a ring's operands to share their scratch.
#[test]
fn the_segmented_entries_are_right_in_long_segments() {
    let cuts = |name: &str| name.contains("chain") || name.starts_with("segmented");
    let entries = catalogue().iter().filter(|algorithm| cuts(algorithm.name()));
    for (case, seed) in entries.filter_map(|algorithm| Case::of(algorithm, 3)).zip(0..) {
        let count = if case.collective.has_one_buffer() { 330_001 } else { 110_001 };
        let simulator = Simulator::new(3).topology(Topology::blocked(3, 1)).seed(seed);
        simulator
            .buffering(seed % 2 == 0)
            .run(|comm| Case { count, ..case }.run(&comm).unwrap())
            .unwrap();
    }
}
