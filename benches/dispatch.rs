//! The engine's own cost for a call and for a step, on one real rank, where nothing is sent.

use std::mem::take;

use collecta::schedule::{Builder, Schedule};
use collecta::{Comm, Engine, Hooks, op};
use criterion::{BenchmarkId, Criterion, Throughput};

fn calls(criterion: &mut Criterion, comm: &Comm) {
    let mut group = criterion.benchmark_group("call");
    let mut value = vec![1.0_f64];
    group.bench_function("idle-progress", |bencher| bencher.iter(|| comm.engine().progress()));
    group.bench_function("barrier", |bencher| bencher.iter(|| comm.barrier().wait().unwrap()));
    group.bench_function("allreduce", |bencher| {
        bencher.iter(|| value = comm.allreduce(take(&mut value), op::Sum).wait().unwrap());
    });
    group.bench_function("allreduce-awaited", |bencher| {
        bencher.iter(|| {
            value = futures::executor::block_on(comm.allreduce(take(&mut value), op::Sum)).unwrap();
        });
    });
}

/// Copies of one word each: all to the same place if `chained`, so that each waits for the last.
fn copies(steps: usize, chained: bool) -> Schedule {
    let mut builder = Builder::new(0, 1).element_size(8);
    let (input, output) = (builder.input(8 * steps), builder.output(8 * steps));
    for step in 0..steps {
        let place = if chained { 0 } else { step };
        builder.copy(input.slice(8 * step..8 * step + 8), output.slice(8 * place..8 * place + 8));
    }
    builder.finish()
}

fn steps(criterion: &mut Criterion, comm: &Comm) {
    let mut group = criterion.benchmark_group("steps");
    for (name, chained) in [("chained", true), ("independent", false)] {
        for steps in [1, 16, 1024] {
            let schedule = copies(steps, chained);
            let (mut send, mut recv) = (vec![1_u64; steps], vec![0; steps]);
            group.throughput(Throughput::Elements(steps as u64));
            group.bench_function(BenchmarkId::new(name, steps), |bencher| {
                bencher.iter(|| {
                    let run = comm.run(&schedule, take(&mut send), take(&mut recv), Hooks::new());
                    (send, recv) = run.wait().unwrap();
                });
            });
        }
    }
}

fn main() {
    let universe = mpi::initialize().expect("MPI starts once");
    let engine = Engine::new(&universe).expect("the settings are valid");
    let comm = engine.attach(&mpi::topology::SimpleCommunicator::self_comm()).unwrap();
    let mut criterion = Criterion::default().configure_from_args();
    calls(&mut criterion, &comm);
    steps(&mut criterion, &comm);
    criterion.final_summary();
}
