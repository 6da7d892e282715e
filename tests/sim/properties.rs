//! Random programs: many operations outstanding on several communicators, started in another order
//! on each rank, and dropped at random points.

use std::time::Duration;

use collecta::algorithms::{LinkClass, Topology};
use collecta::sim::{self, Simulator};
use collecta::{Comm, Engine};
use fastrand::Rng;

use crate::model::{Case, Running};

pub fn random_topology(random: &mut Rng, ranks: usize) -> Topology {
    let nodes = random.usize(1..=ranks.min(6));
    match random.u8(..3) {
        0 => Topology::blocked(ranks, ranks.div_ceil(nodes)),
        1 => Topology::from_labels((0..ranks).map(|rank| rank % nodes)),
        _ => Topology::from_labels((0..ranks).map(|_| random.usize(..nodes))),
    }
}

/// Runs `operations` random cases of at most `most` elements. A failure prints the seed.
fn run_random_program(seed: u64, ranks: usize, operations: usize, most: usize) {
    let random = &mut Rng::with_seed(seed);
    let engine = Engine::builder()
        .window(random.choice([1, 2, 5, 64]).unwrap())
        .tags(random.choice([0, 1, 3, 1024]).unwrap())
        .check(random.u8(..4) == 0);
    let mut sequences = vec![Vec::new(); random.usize(1..=3)];
    for _ in 0..operations {
        let communicator = random.usize(..sequences.len());
        sequences[communicator].push(Case::random(random, ranks, most));
    }
    let simulator = Simulator::new(ranks).seed(seed).engine(engine).buffering(random.bool());
    // Only a slow link cuts buffers as short as these into segments.
    let link = if most > 1000 {
        LinkClass::Slow
    } else {
        *Rng::with_seed(seed).choice(LinkClass::ALL).unwrap()
    };
    let simulator = simulator.topology(random_topology(random, ranks).with_link(link));
    simulator.run(|comm| play(comm, &sequences, seed)).unwrap();
}

fn play(world: Comm, sequences: &[Vec<Case>], seed: u64) {
    let (engine, mut random) = (world.engine(), Rng::with_seed(seed << 8 | world.rank() as u64));
    let mut unstarted = Vec::from_iter(sequences.iter().map(|own| (world.duplicate(), own.iter())));
    let mut running = Vec::<Running>::new();
    while !unstarted.is_empty() {
        let next = random.usize(..unstarted.len());
        let (comm, cases) = &mut unstarted[next];
        match cases.next() {
            Some(case) => running.push(case.start(comm)),
            None => drop(unstarted.swap_remove(next)),
        }
        match (random.u8(..8), random.choice(0..running.len())) {
            (0, Some(any)) => drop(running.swap_remove(any)),
            // A wait could deadlock, because a peer may be yet to start on this communicator.
            (1 | 2, Some(any)) if running[any].is_done() => running.remove(any).wait().unwrap(),
            (3, _) => sim::sleep(Duration::from_micros(random.u64(..200))),
            (4, _) => drop(engine.progress().outstanding.unwrap()),
            _ => {}
        }
    }
    random.shuffle(&mut running);
    for operation in running {
        match random.u8(..8) {
            0 => drop(operation),
            1 | 2 => futures::executor::block_on(operation).unwrap(),
            _ => operation.wait().unwrap(),
        }
    }
    engine.drain().unwrap();
    assert!(engine.pending().is_empty());
}

#[test]
fn random_programs_are_right_on_up_to_33_ranks() {
    for ranks in 1..=33 {
        run_random_program(ranks as u64, ranks, 12, 12);
    }
}

#[test]
fn long_random_programs_are_right() {
    for seed in 100..130 {
        run_random_program(seed, 2 + seed as usize % 6, 60, 40);
    }
}

#[test]
fn random_programs_with_several_segments_are_right() {
    for seed in 200..216 {
        run_random_program(seed, 2 + seed as usize % 4, 12, 7000);
    }
}
