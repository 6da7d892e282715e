//! The examples run, and check their own results.

use std::fs;

use collecta::algorithms::{Algorithm, Collective, Problem};
use serde_json::Value;

use crate::support::Job;

#[test]
fn overlap() {
    Job::new()
        .example(3, "overlap", &[])
        .assert_success()
        .assert_prints("3 ranks summed 8 MiB to 6");
}

#[test]
fn solver_loop() {
    Job::new()
        .example(3, "solver_loop", &[])
        .assert_success()
        .assert_prints("converged on 3 ranks");
}

#[test]
fn custom_schedule() {
    let outcome = Job::new().example(4, "custom_schedule", &[]);
    outcome.assert_success().assert_prints("built in Rust: [10.0, 20.0, 30.0, 40.0]");
    outcome.assert_prints("loaded from JSON: [10.0, 20.0, 30.0, 40.0]");
    Job::new()
        .example(2, "custom_schedule", &[])
        .assert_failure()
        .assert_prints("is for 4 ranks, not 2");
}

#[test]
fn trace_has_a_span_for_each_operation_and_an_event_for_each_step_of_each_rank() {
    const RANKS: usize = 3;
    let file = tempfile::NamedTempFile::new().unwrap();
    Job::new().example(RANKS, "trace", &[file.path().to_str().unwrap()]).assert_success();
    let events: Vec<Value> = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
    let of = |rank: usize, phase: &'static str| {
        events.iter().filter(move |event| event["pid"] == rank && event["ph"] == phase)
    };
    let time = |event: &Value| event["ts"].as_f64().unwrap();

    let calls = [(Collective::Allreduce, "ring"), (Collective::Broadcast, "binomial")];
    for rank in 0..RANKS {
        assert!(of(rank, "M").any(|event| event["args"]["name"] == format!("rank {rank}")));
        let names = Vec::from_iter(of(rank, "b").map(|begin| begin["name"].as_str().unwrap()));
        assert_eq!(names, ["allreduce", "broadcast"]);
        for begin in of(rank, "b") {
            let is_end =
                |end: &&Value| (&end["id"], &end["name"]) == (&begin["id"], &begin["name"]);
            assert!(time(of(rank, "e").find(is_end).unwrap()) >= time(begin));
        }

        let steps = calls.map(|(collective, name)| {
            let problem = Problem::new(collective, RANKS).element_size(8).count(1 << 16);
            Algorithm::find(collective, name).unwrap().build(&problem, rank).unwrap().steps().len()
        });
        let completed = of(rank, "i").filter(|event| event["args"]["message"] == "completed");
        assert_eq!(completed.count(), steps.iter().sum::<usize>());
    }

    // On a common clock, no allreduce ends before the last rank has begun its own.
    let allreduces = |phase| {
        (0..RANKS)
            .flat_map(move |rank| of(rank, phase))
            .filter(|event| event["name"] == "allreduce")
    };
    let last_begin = allreduces("b").map(time).fold(0.0, f64::max);
    assert!(allreduces("e").all(|end| time(end) >= last_begin));
}
