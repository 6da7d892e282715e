//! Particles fly round a ring that is cut into one slab for each rank, on tokio.
//!
//! A fast particle crosses several slabs in a step, so a rank cannot know who will send to it.
//!
//! `mpirun -n 4 target/release/examples/particles`

use std::collections::BTreeMap;

use bytemuck::{Pod, Zeroable};
use collecta::{Comm, Engine, Error, Rank, op};
use futures::TryStreamExt;

const PARTICLES: usize = 20_000;
const STEPS: i64 = 50;
/// Positions are whole numbers, so the end of each flight is known exactly.
const RING: i64 = 1 << 30;

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Particle {
    id: usize,
    position: i64,
    velocity: i64,
}

impl Particle {
    fn at_start(id: usize) -> Self {
        let mut random = fastrand::Rng::with_seed(id as u64);
        // Most are slow, and a few cross half of the ring in a step.
        let velocity = random.i64(-RING / 2..RING / 2) >> random.u32(..16);
        Self { id, position: random.i64(0..RING), velocity }
    }

    fn after(self, steps: i64) -> Self {
        Self { position: (self.position + steps * self.velocity).rem_euclid(RING), ..self }
    }

    fn owner(&self, comm: &Comm) -> Rank {
        (self.position * i64::from(comm.size()) / RING) as Rank
    }
}

/// Moves the particles by one step, and returns how many left this rank.
async fn step(comm: &Comm, particles: &mut Vec<Particle>) -> Result<usize, Error> {
    let mut by_owner = BTreeMap::<Rank, Vec<Particle>>::new();
    for particle in particles.drain(..).map(|particle| particle.after(1)) {
        by_owner.entry(particle.owner(comm)).or_default().push(particle);
    }
    *particles = by_owner.remove(&comm.rank()).unwrap_or_default();
    let left = by_owner.values().map(Vec::len).sum();

    let mut arrivals = comm.exchanger().stream(by_owner.into_iter().collect());
    while let Some((_source, newcomers)) = arrivals.try_next().await? {
        particles.extend(newcomers);
    }
    Ok(left)
}

async fn simulate(comm: Comm) -> Result<(), Error> {
    let is_mine = |particle: &Particle| particle.owner(&comm) == comm.rank();
    let mut particles: Vec<_> = (0..PARTICLES).map(Particle::at_start).filter(is_mine).collect();
    let mut migrations = 0;
    for _ in 0..STEPS {
        migrations += step(&comm, &mut particles).await? as u64;
    }

    let mut copies = vec![0_u32; PARTICLES];
    for particle in &particles {
        assert!(is_mine(particle), "{particle:?} is on the wrong rank");
        assert_eq!(*particle, Particle::at_start(particle.id).after(STEPS));
        copies[particle.id] += 1;
    }
    let (copies, migrations) = tokio::try_join!(
        comm.allreduce(copies, op::Sum),
        comm.allreduce(vec![migrations], op::Sum)
    )?;
    let lost = copies.iter().filter(|&&copies| copies == 0).count();
    let doubled = copies.iter().filter(|&&copies| copies > 1).count();
    if comm.rank() == 0 {
        println!("particles {PARTICLES}, lost {lost}, doubled {doubled}");
        println!("migrations {}", migrations[0]);
    }
    assert_eq!((lost, doubled), (0, 0));
    Ok(())
}

// On one thread, the tasks run where MPI was initialized, so any threading level will do.
#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let universe = mpi::initialize().expect("MPI is initialized once");
    let comm = Engine::new(&universe)?.attach(&universe.world())?;
    tokio::spawn(simulate(comm.with_label("migration"))).await.expect("the task does not panic")
}
