//! A ring of integrate-and-fire neurons, whose spikes travel through a shuffle's bounded buffers.
//!
//! Each rank owns an arc of the ring. Synapses reach a short way ahead, so most pairs of ranks are
//! not connected. Potentials are integers, so the spikes are the same for any number of ranks.
//!
//! `mpirun -n 4 target/release/examples/spikes`

use std::ops::Range;

use collecta::{Engine, Error, op};

const NEURONS: usize = 600;
const SYNAPSES: usize = 20;
const REACH: usize = 180;
const STEPS: usize = 200;
const THRESHOLD: i32 = 1000;
/// The spikes that one buffer holds. A busy step takes several passes.
const CAPACITY: usize = 4;

/// The targets of a neuron, and their weights. One neuron in five inhibits.
fn synapses(neuron: usize) -> impl Iterator<Item = (usize, i32)> {
    let mut random = fastrand::Rng::with_seed(neuron as u64);
    let weight = if neuron.is_multiple_of(5) { -150 } else { 60 };
    (0..SYNAPSES).map(move |_| ((neuron + random.usize(1..=REACH)) % NEURONS, weight))
}

fn reaches(neuron: usize, arc: &Range<usize>) -> bool {
    synapses(neuron).any(|(target, _)| arc.contains(&target))
}

/// Some neighbouring neurons.
#[derive(Default)]
struct Population {
    arc: Range<usize>,
    potentials: Vec<i32>,
}

impl Population {
    fn new(arc: Range<usize>) -> Self {
        Self { potentials: vec![0; arc.len()], arc }
    }

    /// Lets each neuron leak and take in noise, and returns those that fire.
    fn fire(&mut self, step: usize) -> Vec<usize> {
        let mut fired = Vec::new();
        for (neuron, potential) in self.arc.clone().zip(&mut self.potentials) {
            let noise = fastrand::Rng::with_seed((step * NEURONS + neuron) as u64).i32(0..160);
            *potential += noise - *potential / 16;
            if *potential >= THRESHOLD {
                *potential = 0;
                fired.push(neuron);
            }
        }
        fired
    }

    fn hear(&mut self, spikes: &[usize]) {
        for (target, weight) in spikes.iter().flat_map(|&neuron| synapses(neuron)) {
            if self.arc.contains(&target) {
                self.potentials[target - self.arc.start] += weight;
            }
        }
    }
}

fn main() -> Result<(), Error> {
    let universe = mpi::initialize().expect("MPI is initialized once");
    let comm = Engine::new(&universe)?.attach(&universe.world())?;
    let (me, ranks) = (comm.rank() as usize, comm.size() as usize);
    let arcs: Vec<_> = (0..ranks).map(|r| r * NEURONS / ranks..(r + 1) * NEURONS / ranks).collect();

    let connected = |from: usize, to: usize| arcs[from].clone().any(|n| reaches(n, &arcs[to]));
    let outgoing: Vec<_> = (0..ranks).map(|to| connected(me, to)).collect();
    let incoming: Vec<_> = (0..ranks).map(|from| connected(from, me)).collect();
    let shuffle = comm.shuffle(&outgoing, &incoming).wait()?;

    let mut own = Population::new(arcs[me].clone());
    // Each rank also runs the whole network by itself, to check its own part.
    let mut whole = Population::new(0..NEURONS);
    let (mut count, mut checksum) = (0, 0);
    for step in 0..STEPS {
        let fired = own.fire(step);
        let spikes_for = |arc| fired.iter().copied().filter(|&n| reaches(n, arc)).collect();
        let spikes: Vec<Vec<usize>> = arcs.iter().map(spikes_for).collect();
        let delivery = shuffle.passes(CAPACITY, spikes, own, |own, _source, part| own.hear(part));

        let mut expected = whole.fire(step);
        whole.hear(&expected);
        expected.retain(|neuron| arcs[me].contains(neuron));
        assert_eq!(fired, expected, "the spikes of step {step}");
        count += fired.len() as u64;
        checksum += fired.iter().map(|n| ((step * NEURONS + n) as u64).pow(2)).sum::<u64>();
        own = delivery.wait()?;
    }

    let totals = comm.reduce(0, vec![count, checksum], op::Sum).wait()?;
    if me == 0 {
        println!("spikes {}, checksum {}", totals[0], totals[1]);
    }
    Ok(())
}
