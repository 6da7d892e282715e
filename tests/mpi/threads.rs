//! Threads, the progress thread and executors.

use std::fs;
use std::pin::pin;
use std::thread;
use std::time::Duration;

use collecta::{Comm, Engine, ErrorKind, Op};
use futures::executor::block_on;
use futures::future::{join_all, poll_fn};
use mpi::Threading;
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use tokio::runtime::{Builder, Runtime};

use crate::fixture::*;
use crate::support::Job;

fn elsewhere<R: Send>(body: impl FnOnce() -> R + Send) -> R {
    thread::scope(|scope| scope.spawn(body).join().unwrap())
}

#[test]
fn below_thread_multiple_only_the_main_thread_drives() {
    for threading in [Threading::Funneled, Threading::Serialized] {
        Job::new().threading(threading).on_ranks(&[2], |universe| {
            let threaded = Engine::builder().progress_thread(true).build(universe);
            assert_fails(threaded, &[ErrorKind::Setting], &["MPI_THREAD_MULTIPLE"]);

            let comm = attach_world(universe);
            let [waited, awaited, dropped, returned] = [(); 4].map(|()| start_sum(&comm, LONG));
            let (engine, moved): (Engine, Comm) = (comm.engine().clone(), comm.clone());
            let returned: Op<_> = elsewhere(move || {
                let results = [
                    moved.barrier().wait(),
                    waited.wait().map(drop),
                    block_on(awaited).map(drop),
                    engine.progress().outstanding.map(drop),
                    engine.drain(),
                    engine.attach(&SimpleCommunicator::world()).map(drop),
                ];
                for result in results {
                    assert_fails(result, &[ErrorKind::WrongThread], &["Threading::Multiple"]);
                }
                drop(dropped);
                returned
            });
            assert_sum(2, LONG, &returned.wait().unwrap());
            comm.engine().drain().unwrap();
            assert_usable(&comm);
            run_on_tokio(&comm, Builder::new_current_thread());
        });
    }
}

#[test]
fn under_thread_multiple_any_thread_and_any_executor_drives() {
    for job in both_paths() {
        job.threading(Threading::Multiple).on_ranks(&[2], |universe| {
            let comm = attach_world(universe);
            share_among_threads(&comm);
            run_on_every_executor(&comm);
        });
    }
}

fn share_among_threads(comm: &Comm) {
    thread::scope(|scope| {
        for own in [(); 4].map(|()| comm.duplicate()) {
            let started_here = start_sum(comm, LONG);
            scope.spawn(move || {
                (0..5).for_each(|_| assert_usable(&own));
                assert_sum(2, LONG, &started_here.wait().unwrap());
                assert_usable(&own.engine().attach(&own.to_mpi().unwrap()).unwrap());
            });
        }
    });
}

fn run_on_every_executor(comm: &Comm) {
    for sum in block_on(join_all((0..100).map(|_| start_sum(comm, SHORT)))) {
        assert_sum(2, SHORT, &sum.unwrap());
    }
    run_on_tokio(comm, Builder::new_current_thread());
    run_on_tokio(comm, Builder::new_multi_thread());
}

fn run_on_tokio(comm: &Comm, mut builder: Builder) {
    let runtime = builder.worker_threads(2).enable_time().build().unwrap();
    let lens = [SHORT, LONG].into_iter().chain(0..100);
    let tasks = Vec::from_iter(lens.map(|len| (len, runtime.spawn(start_sum(comm, len)))));
    for (len, task) in tasks {
        assert_sum(2, len, &runtime.block_on(task).unwrap().unwrap());
    }
    a_timer_keeps_firing(comm, &runtime);
}

/// Rank 1 joins the barrier only once rank 0's timer has fired ten times beside it.
fn a_timer_keeps_firing(comm: &Comm, runtime: &Runtime) {
    let world = SimpleCommunicator::world();
    if comm.rank() == 1 {
        world.barrier();
        return comm.barrier().wait().unwrap();
    }
    let barrier = runtime.spawn(comm.barrier());
    runtime.block_on(async {
        for _ in 0..10 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        assert!(!barrier.is_finished());
        world.barrier();
        barrier.await.unwrap().unwrap();
    });
}

#[test]
fn the_progress_thread_works_unpolled_and_parks_when_idle() {
    for job in both_paths() {
        let job = job.threading(Threading::Multiple).env("COLLECTA_PROGRESS", "thread");
        job.on_ranks(&[2], |universe| {
            let comm = attach_world(universe);

            // `pending` only looks.
            let sum = start_sum(&comm, LONG);
            while !comm.engine().pending().is_empty() {
                thread::sleep(Duration::from_millis(1));
            }
            assert_sum(2, LONG, &sum.wait().unwrap());

            assert_parks();
            a_waiting_task_sleeps(&comm);
            a_task_that_awaits_a_timeout_sleeps(&comm);
            share_among_threads(&comm);
            run_on_every_executor(&comm);
        });
    }
}

/// The kernel shows the thread asleep, and not woken once in a hundred of its longest naps.
fn assert_parks() {
    let tasks = fs::read_dir("/proc/self/task").unwrap().map(|task| task.unwrap().path());
    let mut files = tasks.map(|task| task.join("status"));
    let read = |file: &_| fs::read_to_string(file).unwrap_or_default();
    let file =
        files.find(|file| read(file).contains("collecta-progre")).expect("a progress thread");
    let activity = || {
        let is_telling = |line: &&str| line.starts_with("State:") || line.contains("ctxt_switches");
        read(&file).lines().filter(is_telling).collect::<String>()
    };
    let parks = (0..100).any(|_| {
        let before = activity();
        thread::sleep(Duration::from_millis(50));
        before.contains("sleeping") && before.contains("ctxt_switches") && activity() == before
    });
    assert!(parks, "the idle progress thread keeps running: {}", activity());
}

fn a_waiting_task_sleeps(comm: &Comm) {
    if comm.rank() == 1 {
        thread::sleep(Duration::from_millis(200));
    }
    let (mut barrier, mut polls) = (pin!(comm.barrier()), 0);
    let counted = poll_fn(|context| {
        polls += 1;
        barrier.as_mut().poll(context)
    });
    block_on(counted).unwrap();
    assert!(polls <= 2, "the task was polled {polls} times");
}

/// Rank 1 joins the barrier only once rank 0's first timeout has passed.
fn a_task_that_awaits_a_timeout_sleeps(comm: &Comm) {
    let expect = |barrier: &mut Op<()>, timeout, is_done| {
        let (mut timeout, mut polls) = (pin!(barrier.timeout(timeout)), 0);
        let counted = poll_fn(|context| {
            polls += 1;
            timeout.as_mut().poll(context)
        });
        assert_eq!(block_on(counted), is_done);
        assert!(polls <= 3, "the task was polled {polls} times");
    };
    let mut early = (comm.rank() == 0).then(|| comm.barrier());
    early.iter_mut().for_each(|barrier| expect(barrier, Duration::from_millis(200), false));
    SimpleCommunicator::world().barrier();
    let mut barrier = early.unwrap_or_else(|| comm.barrier());
    expect(&mut barrier, Duration::from_secs(3600), true);
    barrier.wait().unwrap();
}
