//! Two allreduces of your own, one built in Rust and one loaded from a file. Each is verified, and
//! then runs as a future like any other.
//!
//! `mpirun -n 4 target/release/examples/custom_schedule`

use std::error::Error;

use collecta::algorithms::{Collective, Problem};
use collecta::analysis::{ScheduleFile, verify};
use collecta::schedule::{Builder, Schedule};
use collecta::{Engine, Hooks, InPlace, op};

const FILE: &str = include_str!("../schedules/examples/two-way-chain-allreduce.json");
const COUNT: usize = 4;

/// Rank 0 combines everyone's data and sends the result back. The builder finds the dependencies.
fn star(rank: usize, ranks: usize) -> Schedule {
    let mut builder = Builder::new(rank, ranks).element_size(size_of::<f64>());
    let data = builder.output(COUNT * size_of::<f64>());
    if rank == 0 {
        for peer in 1..ranks {
            let theirs = builder.scratch(data.len);
            builder.recv(peer, theirs);
            builder.reduce(data, theirs, data);
        }
        for peer in 1..ranks {
            builder.send(peer, data);
        }
    } else {
        builder.send(0, data);
        builder.recv(0, data);
    }
    builder.finish()
}

fn main() -> Result<(), Box<dyn Error>> {
    let universe = mpi::initialize().expect("MPI is initialized once");
    let comm = Engine::new(&universe)?.attach(&universe.world())?;
    let (me, ranks) = (comm.rank() as usize, comm.size() as usize);

    let stars: Vec<_> = (0..ranks).map(|rank| star(rank, ranks)).collect();
    let problem = Problem::new(Collective::Allreduce, ranks).element_size(8).count(COUNT);
    let star_proof = verify(&problem, &stars)?;

    // `ScheduleFile::load` takes a path instead.
    let file = ScheduleFile::from_json(FILE)?;
    let file_proof = file.verify()?;
    if file.ranks() != ranks {
        return Err(format!("the file is for {} ranks, not {ranks}", file.ranks()).into());
    }

    let multiples = |of: usize| Vec::from_iter((1..=COUNT).map(|i| (i * of) as f64));
    let start =
        |schedule| comm.run(schedule, InPlace, multiples(me + 1), Hooks::new().operator(op::Sum));
    let both = futures::future::try_join(start(&stars[me]), start(&file.schedules()[me]));
    let ((_, built), (_, loaded)) = futures::executor::block_on(both)?;

    let expected = multiples(ranks * (ranks + 1) / 2);
    assert_eq!((&built, &loaded), (&expected, &expected));
    if me == 0 {
        println!("built in Rust: {built:?}\n{star_proof}");
        println!("loaded from JSON: {loaded:?}\n{file_proof}");
    }
    Ok(())
}
