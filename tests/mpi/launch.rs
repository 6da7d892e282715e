//! The launcher passes a job that works, and no other.

use std::fs::File;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, process, thread};

use mpi::Threading;
use mpi::traits::*;

use crate::support::{Job, on_ranks};

#[test]
fn ranks_form_one_world() {
    on_ranks(&[1, 2, 5], |universe| {
        let world = universe.world();
        let mut ranks = vec![-1; world.size() as usize];
        world.all_gather_into(&world.rank(), &mut ranks[..]);
        assert_eq!(ranks, Vec::from_iter(0..world.size()));
    });
}

#[test]
fn each_launch_of_a_test_has_its_own_closure_and_options() {
    for (word, threading) in [("one", Threading::Single), ("two words", Threading::Multiple)] {
        let job =
            Job::new().env("WORD", word).threading(threading).wrapper(&["env", "WRAPPED=yes"]);
        let outcome = job.outcome(2, |_universe| {
            let [variable, wrapped] = ["WORD", "WRAPPED"].map(|name| env::var(name).unwrap());
            println!("{word}: {variable}, {wrapped}, {:?}", mpi::environment::threading_support());
        });
        outcome.assert_success().assert_prints(&format!("{word}: {word}, yes, {threading:?}"));
    }
}

#[test]
#[should_panic(expected = "rank 1 gives up")]
fn a_failing_rank_fails_the_test_with_its_message() {
    on_ranks(&[2], |universe| {
        assert!(universe.world().rank() != 1, "rank 1 gives up");
        universe.world().barrier();
    });
}

#[test]
#[should_panic(expected = "exited with 0 and ranks [1] did not finish")]
fn a_rank_that_leaves_quietly_fails_the_test() {
    let outcome = Job::new().outcome(2, |universe| {
        let rank = universe.world().rank();
        drop(universe);
        if rank == 1 {
            process::exit(0);
        }
    });
    outcome.assert_success();
}

#[test]
fn a_hang_times_out_and_leaves_no_rank_behind() {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("hanging-ranks.lock");
    let held_by_live_ranks = File::create(path).unwrap();
    let hang = |seconds| {
        Job::new().timeout(Duration::from_secs(seconds)).outcome(2, |universe| {
            held_by_live_ranks.lock_shared().unwrap();
            println!("waiting for ever");
            universe.world().any_process().receive::<u8>();
        })
    };
    // On a busy machine, a short limit can pass before the ranks have started.
    let outcome =
        [3, 15, 60].into_iter().map(hang).find(|it| it.stdout.contains("waiting for ever"));
    let outcome = outcome.expect("the ranks start");
    assert!(outcome.timed_out, "{outcome}");

    let waiting_since = Instant::now();
    while held_by_live_ranks.try_lock().is_err() {
        assert!(waiting_since.elapsed() < Duration::from_secs(15), "a rank outlived its job");
        thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn a_launcher_that_starts_a_world_of_one_fails_the_job() {
    let job = Job::new().launcher(&["sh", "-c", r#"shift 2; exec "$@""#, "sh"]);
    job.outcome(2, drop).assert_failure().assert_prints("the world has size 1, not 2");
}

#[test]
#[should_panic(expected = "cannot launch")]
fn a_missing_launcher_fails_the_test() {
    Job::new().launcher(&["./no-such-mpirun"]).on_ranks(&[1], |_| ());
}
