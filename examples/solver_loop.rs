//! An iteration with no executor, whose convergence test travels during the next sweep.
//!
//! `mpirun -n 2 target/release/examples/solver_loop`

use collecta::{Engine, Error, op};

/// One Newton step towards the square root of each target. Returns the largest change.
fn sweep(roots: &mut [f64], targets: &[f64]) -> f64 {
    roots.iter_mut().zip(targets).fold(0.0, |largest, (root, target)| {
        let change = (target / *root - *root) / 2.0;
        *root += change;
        change.abs().max(largest)
    })
}

fn main() -> Result<(), Error> {
    let universe = mpi::initialize().expect("MPI is initialized once");
    let engine = Engine::new(&universe)?;
    let comm = engine.attach(&universe.world())?;

    let targets: Vec<_> = (1..=10_000).map(|i| f64::from(comm.rank() * 10_000 + i)).collect();
    let mut roots = vec![1.0; targets.len()];
    let (mut change, mut sweeps) = (vec![f64::INFINITY], 0);
    loop {
        let largest_anywhere = comm.allreduce(change, op::Max);
        let mut largest_here = 0.0;
        for (roots, targets) in roots.chunks_mut(1000).zip(targets.chunks(1000)) {
            largest_here = sweep(roots, targets).max(largest_here);
            engine.progress();
        }
        sweeps += 1;
        // The buffer comes back and is used again, so the loop allocates nothing.
        change = largest_anywhere.wait()?;
        if change[0] < 1e-9 {
            break;
        }
        change[0] = largest_here;
    }

    assert!(roots.iter().zip(&targets).all(|(root, target)| (root - target.sqrt()).abs() < 1e-9));
    if comm.rank() == 0 {
        println!("converged on {} ranks in {sweeps} sweeps", comm.size());
    }
    Ok(())
}
