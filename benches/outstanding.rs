//! Whether time is linear in outstanding operations, failed operations and live communicators.
//!
//! Run it under `mpirun`; `cargo bench --bench outstanding --no-run` prints the executable. Without
//! a launcher it runs on one rank, where nothing is sent.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Instant;

use collecta::{Comm, Engine, Error, Op, op};
use futures::executor::LocalPool;
use futures::task::LocalSpawnExt;

const ROUNDS: usize = 5;

/// Runs a program of some size, and checks its results.
type Program = fn(&Comm, u64) -> Result<(), Error>;

const PROGRAMS: [(&str, Program, u64); 4] = [
    ("outstanding, in order", in_order, 5_000),
    ("outstanding, one task each", one_task_each, 5_000),
    ("failed", failing, 5_000),
    ("communicators, 50 allreduces on each", on_many_communicators, 1_000),
];

fn start_sums(comm: &Comm, count: u64) -> Vec<Op<Vec<u64>>> {
    (0..count).map(|index| comm.allreduce(vec![index], op::Sum)).collect()
}

fn in_order(comm: &Comm, count: u64) -> Result<(), Error> {
    let (sums, ranks) = (start_sums(comm, count), comm.size() as u64);
    for (index, sum) in (0..).zip(sums) {
        assert_eq!(sum.wait()?, [index * ranks]);
    }
    Ok(())
}

fn one_task_each(comm: &Comm, count: u64) -> Result<(), Error> {
    let (sums, ranks) = (start_sums(comm, count), comm.size() as u64);
    let (mut pool, left) = (LocalPool::new(), Rc::new(Cell::new(sums.len())));
    for (index, sum) in (0..).zip(sums) {
        let left = left.clone();
        let task = async move {
            assert_eq!(sum.await.unwrap(), [index * ranks]);
            left.set(left.get() - 1);
        };
        pool.spawner().spawn_local(task).expect("the pool is alive");
    }
    pool.run();
    assert_eq!(left.get(), 0);
    Ok(())
}

fn failing(comm: &Comm, count: u64) -> Result<(), Error> {
    for _ in 0..count {
        assert!(comm.broadcast(-1, vec![0_u64]).wait().is_err());
    }
    Ok(())
}

fn on_many_communicators(comm: &Comm, count: u64) -> Result<(), Error> {
    let comms: Vec<_> = (0..count).map(|_| comm.duplicate()).collect();
    for comm in (0..50).flat_map(|_| &comms) {
        assert_eq!(comm.allreduce(vec![1], op::Sum).wait()?, [comm.size()]);
    }
    Ok(())
}

/// The slowest rank's seconds.
fn time(comm: &Comm, program: Program, size: u64) -> Result<f64, Error> {
    comm.barrier().wait()?;
    let start = Instant::now();
    program(comm, size)?;
    Ok(comm.allreduce(vec![start.elapsed().as_secs_f64()], op::Max).wait()?[0])
}

fn main() -> Result<(), Error> {
    let universe = mpi::initialize().expect("MPI starts once");
    let comm = Engine::new(&universe)?.attach(&universe.world())?;
    for (name, program, small) in PROGRAMS {
        let sizes @ [_, large] = [small, 10 * small];
        let mut times = sizes.map(|_| Vec::new());
        for _ in 0..ROUNDS {
            for (times, size) in times.iter_mut().zip(sizes) {
                times.push(time(&comm, program, size)?);
            }
        }
        let [few, many] = times.map(|mut times| {
            times.sort_by(f64::total_cmp);
            1e3 * times[ROUNDS / 2]
        });
        if comm.rank() == 0 {
            let (ranks, ratio) = (comm.size(), many / few);
            println!(
                "{name}, world of {ranks}: {small} in {few:.1} ms, {large} in {many:.1} ms, ratio {ratio:.1}"
            );
        }
    }
    Ok(())
}
