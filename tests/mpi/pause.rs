//! `Engine::without_progress_thread` and `Engine::stop_thread`.

use std::thread;
use std::time::Duration;

use collecta::{Engine, op};
use futures::executor::block_on;
use mpi::Threading;
use mpi::traits::CommunicatorCollectives;

use crate::support::Job;

#[test]
fn the_thread_stands_still_in_a_pause_and_works_after_it() {
    Job::new().threading(Threading::Multiple).on_ranks(&[2], |universe| {
        let engine = Engine::builder().progress_thread(true).build(universe).unwrap();
        let (world, nap) = (universe.world(), Duration::from_millis(20));
        let comm = engine.attach(&world).unwrap();
        let sum = engine.without_progress_thread(|| {
            // With no thread to wake it, a task must wake itself.
            assert_eq!(block_on(comm.allreduce(vec![1], op::Sum)).unwrap(), [2]);
            world.barrier();
            // Too long to complete within the call that starts it.
            let sum = comm.allreduce(vec![1_u64; 1 << 20], op::Sum);
            thread::sleep(10 * nap);
            assert_eq!(engine.pending().len(), 1);
            world.barrier();
            sum
        });
        while !engine.pending().is_empty() {
            thread::sleep(nap);
        }
        assert_eq!(sum.wait().unwrap(), vec![2; 1 << 20]);
    });
}

#[test]
fn a_task_that_sleeps_when_the_thread_is_stopped_goes_on_by_itself() {
    Job::new().threading(Threading::Multiple).on_ranks(&[2], |universe| {
        let engine = Engine::builder().progress_thread(true).build(universe).unwrap();
        let world = universe.world();
        let comm = engine.attach(&world).unwrap();
        if comm.rank() == 1 {
            world.barrier();
            return comm.barrier().wait().unwrap();
        }
        let stop = async {
            engine.stop_thread();
            world.barrier();
        };
        block_on(futures::future::join(comm.barrier(), stop)).0.unwrap();
    });
}
