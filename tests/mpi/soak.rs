//! Many mixed operations from several threads, with every result checked and memory watched.
//!
//! `SOAK_OPERATIONS=1000000 cargo test --test mpi soak -- --nocapture` is the long form. The number
//! counts each rank's operations, over all four jobs.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};
use std::{env, fs, process, thread};

use collecta::{Comm, Engine, Op, op};
use fastrand::Rng;
use futures::FutureExt;
use futures::executor::block_on;
use futures::future::BoxFuture;
use mpi::Threading;
use mpi::collective::SystemOperation;
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::*;

use crate::fixture::both_paths;

const THREADS: usize = 2;
const BATCH: usize = 50;
/// What the pools and the allocator may still take once the first quarter has warmed them.
const GROWTH_KIB: u64 = 16 << 10;

/// Yields once the operation has ended, and panics unless its result is right.
type Checked = BoxFuture<'static, ()>;

fn checked<B: Send + 'static>(
    op: Op<B>,
    is_right: impl FnOnce(B) -> bool + Send + 'static,
) -> Checked {
    op.map(|result| assert!(is_right(result.unwrap()), "a wrong result")).boxed()
}

/// Starts the operation that `shared`, which is the same on all ranks, picks.
fn start_any(comm: &Comm, shared: &mut Rng) -> Checked {
    let (me, ranks) = (comm.rank(), comm.size());
    let len = match shared.u8(..100) {
        0 => 40_000,
        1..10 => 600 * shared.usize(1..5),
        _ => shared.usize(..20),
    };
    let (salt, root) = (u64::from(shared.u32(..)), shared.i32(0..ranks));
    let block = move |from: i32, to: i32| {
        (0..len as u64).map(move |place| salt + place * (1 + from as u64) + 1000 * to as u64)
    };
    let sum = move |ranks: i32, to: i32| {
        (0..ranks).fold(vec![0; len], |sum, from| {
            sum.into_iter().zip(block(from, to)).map(|(a, b)| a + b).collect()
        })
    };
    let own = Vec::from_iter(block(me, 0));
    let outgoing = || Vec::from_iter((0..ranks).flat_map(|to| block(me, to)));
    let incoming = move |to| (0..ranks).flat_map(move |from| block(from, to));
    let room = || vec![0; len * ranks as usize];
    match shared.u8(..10) {
        0 => checked(comm.barrier(), |()| true),
        1 => checked(comm.broadcast(root, own), move |got| got.into_iter().eq(block(root, 0))),
        2 => checked(comm.allreduce(own, op::Sum), move |got| got == sum(ranks, 0)),
        3 => checked(comm.allreduce(own, op::ordered(|_: u64, last| last)), move |got| {
            got.into_iter().eq(block(ranks - 1, 0))
        }),
        4 => {
            checked(comm.reduce(root, own, op::Sum), move |got| me != root || got == sum(ranks, 0))
        }
        5 => checked(comm.scan(own, op::Sum), move |got| got == sum(me + 1, 0)),
        6 => checked(comm.allgather(own, room()), move |(_, got)| got.into_iter().eq(incoming(0))),
        7 => checked(comm.alltoall(outgoing(), room()), move |(_, got)| {
            got.into_iter().eq(incoming(me))
        }),
        8 => {
            let talks = move |from: i32, to: i32| salt >> (3 * from + to) & 1 == 1;
            let sent = (0..ranks).filter(|&to| talks(me, to));
            let expected = (0..ranks).filter(move |&from| talks(from, me));
            let messages = sent.map(|to| (to, Vec::from_iter(block(me, to)))).collect();
            checked(comm.exchange(messages), move |got| {
                got.into_iter().eq(expected.map(|from| (from, Vec::from_iter(block(from, me)))))
            })
        }
        _ => checked(comm.reduce_scatter_block(outgoing(), own, op::Sum), move |(_, got)| {
            got == sum(ranks, me)
        }),
    }
}

/// One thread's communicators and its place in the random sequence.
struct Worker {
    comms: [Comm; 3],
    shared: Rng,
    own: Rng,
}

impl Worker {
    fn new(engine: &Engine, world: &SimpleCommunicator, seed: u64) -> Self {
        let color = Color::with_value((world.rank() + seed as i32) % 3 / 2);
        let part = world.split_by_color_with_key(color, -world.rank()).unwrap();
        let whole = engine.attach(world).unwrap();
        Self {
            comms: [whole.duplicate(), whole, engine.attach(&part).unwrap()],
            shared: Rng::with_seed(seed),
            own: Rng::with_seed(seed << 8 | world.rank() as u64),
        }
    }

    /// The other thread would wait for ever for peers that wait for a thread that has panicked.
    fn run_or_exit(&mut self, batches: usize) {
        catch_unwind(AssertUnwindSafe(|| self.run(batches))).unwrap_or_else(|_| process::exit(101));
    }

    fn run(&mut self, batches: usize) {
        let native = self.comms[1].to_mpi().unwrap();
        for batch in 0..batches {
            self.comms[0] = self.comms[1].duplicate();
            let mut started = Vec::from_iter((0..BATCH).map(|_| {
                let comm = &self.comms[self.shared.usize(..3)];
                // Ranks in different parts draw differently, so each operation has its own stream.
                start_any(comm, &mut self.shared.fork())
            }));
            self.own.shuffle(&mut started);
            if self.own.u8(..20) == 0 {
                started.pop();
                self.comms[0].engine().drain().unwrap();
            }
            started.into_iter().for_each(block_on);
            call_mpi(&native, batch as i32);
        }
    }
}

fn call_mpi(native: &SimpleCommunicator, value: i32) {
    let (me, ranks) = (native.rank(), native.size());
    let [next, previous] = [1, ranks - 1].map(|step| native.process_at_rank((me + step) % ranks));
    let (passed, _): (i32, _) = mpi::point_to_point::send_receive(&(value + me), &next, &previous);
    assert_eq!(passed, value + previous.rank());
    let mut largest = 0;
    native.all_reduce_into(&passed, &mut largest, SystemOperation::max());
    assert_eq!(largest, value + ranks - 1);
}

fn resident_kib() -> u64 {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    line.trim().trim_end_matches(" kB").parse().unwrap()
}

#[test]
fn mixed_operations_stay_right_and_memory_stays_flat() {
    let operations: usize = env::var("SOAK_OPERATIONS")
        .map_or(16_000, |text| text.parse().expect("SOAK_OPERATIONS is a number"));
    let batches_per_quarter = operations.div_ceil(4 * 4 * THREADS * BATCH);
    let mut figures = Vec::new();
    for (job, path) in both_paths().into_iter().zip(["shared memory", "MPI"]) {
        for progress in ["poll", "thread"] {
            let job = job.clone().threading(Threading::Multiple).env("COLLECTA_PROGRESS", progress);
            let job = job.env("SOAK_OPERATIONS", operations.to_string());
            let job = job.timeout(Duration::from_secs(120 + operations as u64 / 100));
            let outcome = job.outcome(3, |universe| {
                let engine = Engine::builder().tags(2).window(4).build(&universe).unwrap();
                let world = universe.world();
                let mut workers: [_; THREADS] =
                    std::array::from_fn(|seed| Worker::new(&engine, &world, seed as u64));
                let began = Instant::now();
                let resident = [(); 4].map(|()| {
                    thread::scope(|scope| {
                        for worker in &mut workers {
                            scope.spawn(move || worker.run_or_exit(batches_per_quarter));
                        }
                    });
                    resident_kib()
                });
                println!(
                    "{path}, {progress}, rank {}: {} operations in {:.1?}, resident KiB by quarter {resident:?}",
                    world.rank(),
                    4 * batches_per_quarter * THREADS * BATCH,
                    began.elapsed()
                );
                assert!(resident[3] <= resident[0] + GROWTH_KIB, "memory grows: {resident:?}");
            });
            let lines = outcome.assert_success().stdout.lines();
            figures.extend(lines.filter(|line| line.contains("KiB")).map(str::to_owned));
        }
    }
    println!("{}", figures.join("\n"));
}
