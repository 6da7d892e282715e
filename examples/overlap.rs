//! Computes while an allreduce and a broadcast travel, with async/await.
//!
//! `mpirun -n 2 target/release/examples/overlap`

use collecta::{Engine, Error, op};

fn main() -> Result<(), Error> {
    let universe = mpi::initialize().expect("MPI is initialized once");
    let engine = Engine::new(&universe)?;
    let comm = engine.attach(&universe.world())?;
    let (me, ranks) = (comm.rank(), comm.size());

    futures::executor::block_on(async {
        // Both start here, and own their buffers until they complete.
        let sum = comm.allreduce(vec![f64::from(me + 1); 1 << 20], op::Sum);
        let settings = comm.broadcast(0, if me == 0 { vec![0.5, 0.25] } else { vec![0.0; 2] });

        let mut harmonic = 0.0;
        for chunk in 0..100 {
            harmonic += (1..=10_000).map(|i| 1.0 / f64::from(chunk * 10_000 + i)).sum::<f64>();
            engine.progress();
        }

        let (sum, settings) = futures::try_join!(sum, settings)?;
        let expected = f64::from(ranks * (ranks + 1) / 2);
        assert!(sum.iter().all(|&element| element == expected));
        assert_eq!(settings, [0.5, 0.25]);
        if me == 0 {
            println!("{ranks} ranks summed 8 MiB to {expected} while each computed {harmonic:.6}");
        }
        Ok(())
    })
}
