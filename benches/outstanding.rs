//! Whether the cost of outstanding operations is linear: 5,000 and 50,000 allreduces of 8 bytes.
//!
//! Run it under `mpirun`; `cargo bench --bench outstanding --no-run` prints the executable. Without
//! a launcher it runs on one rank, where nothing is sent.

use std::cell::Cell;
use std::rc::Rc;
use std::time::Instant;

use collecta::{Comm, Engine, Error, Op, op};
use futures::executor::LocalPool;
use futures::task::LocalSpawnExt;

const COUNTS: [u64; 2] = [5_000, 50_000];
const ROUNDS: usize = 5;

type Sum = Op<Vec<u64>>;
/// Completes the operations of this many ranks, and checks their results.
type Way = fn(Vec<Sum>, u64) -> Result<(), Error>;

fn in_order(sums: Vec<Sum>, ranks: u64) -> Result<(), Error> {
    for (index, sum) in (0..).zip(sums) {
        assert_eq!(sum.wait()?, [index * ranks]);
    }
    Ok(())
}

fn one_task_each(sums: Vec<Sum>, ranks: u64) -> Result<(), Error> {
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

/// The slowest rank's seconds to start `count` operations and then complete them.
fn time(comm: &Comm, way: Way, count: u64) -> Result<f64, Error> {
    comm.barrier().wait()?;
    let start = Instant::now();
    let sums = (0..count).map(|index| comm.allreduce(vec![index], op::Sum)).collect();
    way(sums, comm.size() as u64)?;
    Ok(comm.allreduce(vec![start.elapsed().as_secs_f64()], op::Max).wait()?[0])
}

fn main() -> Result<(), Error> {
    let universe = mpi::initialize().expect("MPI starts once");
    let comm = Engine::new(&universe)?.attach(&universe.world())?;
    for (name, way) in [("in order", in_order as Way), ("one task each", one_task_each)] {
        let mut times = COUNTS.map(|_| Vec::new());
        for _ in 0..ROUNDS {
            for (times, count) in times.iter_mut().zip(COUNTS) {
                times.push(time(&comm, way, count)?);
            }
        }
        let [few, many] = times.map(|mut times| {
            times.sort_by(f64::total_cmp);
            1e3 * times[ROUNDS / 2]
        });
        if comm.rank() == 0 {
            let ([small, large], ranks, ratio) = (COUNTS, comm.size(), many / few);
            println!(
                "{name}, world of {ranks}: {small} in {few:.1} ms, {large} in {many:.1} ms, ratio {ratio:.1}"
            );
        }
    }
    Ok(())
}
