//! `collecta bench`: what it reports, and how it fails. It checks every result itself.

use std::fs;
use std::process::Command;

use collecta::algorithms::{Algorithm, Collective, LinkClass};
use serde_json::{Value, json};

use crate::support::{Job, Outcome};

/// Runs the command with these space-separated arguments, and one batch.
pub fn run(job: &Job, ranks: usize, arguments: &str) -> Outcome {
    let arguments: Vec<_> = arguments.split_whitespace().chain(["--batches", "1"]).collect();
    job.collecta(ranks, &arguments)
}

#[track_caller]
pub fn fails_once(outcome: Outcome, cause: &str) {
    outcome.assert_failure();
    assert_eq!(outcome.stderr.matches(cause).count(), 1, "{outcome}");
}

#[track_caller]
fn report(job: &Job, ranks: usize, arguments: &str) -> Value {
    let outcome = run(job, ranks, &format!("bench --json {arguments}"));
    serde_json::from_str(&outcome.assert_success().stdout).unwrap()
}

pub fn rows(report: &Value) -> &[Value] {
    report["results"].as_array().unwrap()
}

#[track_caller]
pub fn assert_close(found: &Value, expected: f64) {
    let found = found.as_f64().unwrap();
    assert!((found - expected).abs() <= 1e-9 * expected.abs().max(1.0), "{found} != {expected}");
}

pub fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

#[test]
fn every_collective_is_measured_and_the_ratios_follow_from_the_times() {
    let report = report(&Job::new(), 3, "all --sizes 24");
    assert_eq!([&report["ranks"], &report["nodes"]], [3, 1]);
    assert!(report["link_class"].is_null());
    assert_eq!(rows(&report).len(), Collective::ALL.len());
    for (row, &collective) in rows(&report).iter().zip(Collective::ALL) {
        assert_eq!(row["collective"], collective.name());
        Algorithm::find(collective, row["algorithm"].as_str().unwrap()).unwrap();
    }
    let overall = report["geometric_means"].as_array().unwrap().last().unwrap();
    for peer in ["nonblocking", "blocking"] {
        let (key, mut product) = (format!("over_{peer}"), 1.0);
        for row in rows(&report) {
            let ratio = number(&row["ours"]["seconds"]) / number(&row[peer]["seconds"]);
            assert_close(&row[&key], ratio);
            product *= ratio;
        }
        assert_close(&overall[&key], product.powf(1.0 / Collective::ALL.len() as f64));
    }
}

#[test]
fn a_long_reduce_is_measured_although_mpich_crashes_in_one_form() {
    assert_eq!(rows(&report(&Job::new(), 2, "reduce --sizes 64KiB"))[0]["count"], 8192);
}

#[test]
fn a_forced_algorithm_total_sizes_and_the_link_limit() {
    let arguments = "broadcast allreduce allgather -a ring --sizes 64KiB --total --link 8Mbit";
    let report = report(&Job::new().env("COLLECTA_PROGRESS", "thread"), 2, arguments);
    assert_eq!(report["progress_thread"], true);
    let expected = [("allreduce", 8192, 0.065536), ("allgather", 4096, 0.032768)];
    assert_eq!(rows(&report).len(), expected.len());
    for (row, (collective, count, limit)) in rows(&report).iter().zip(expected) {
        let found = json!([row["collective"], row["algorithm"], row["count"]]);
        assert_eq!(found, json!([collective, "ring", count]));
        assert_close(&row["link_limit_seconds"], limit);
        assert_close(&row["ours"]["over_link_limit"], number(&row["ours"]["seconds"]) / limit);
    }
}

#[test]
fn the_table_and_the_plot_have_every_case() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("plot.svg");
    let outcome = run(&Job::new(), 2, &format!("bench --sizes 1KiB,8 --svg {}", path.display()));
    outcome.assert_success().assert_prints("2 ranks on 1 node").assert_prints("geometric mean");
    let plot = fs::read_to_string(path).unwrap();
    for collective in ["allreduce", "broadcast", "alltoall"] {
        let lines = outcome.stdout.lines().filter(|line| line.starts_with(collective));
        assert_eq!(lines.count(), 3, "two sizes and their mean: {outcome}");
        assert!(plot.contains(collective));
    }
    // Two series, each with six cases and two ends in the legend.
    assert_eq!(plot.matches("<circle").count(), 2 * (6 + 2));
}

#[test]
#[ignore = "needs an MPIRUN that puts each rank on a node of its own"]
fn between_nodes_the_heading_has_the_link_class() {
    let outcome = run(&Job::new(), 2, "bench barrier");
    let heading =
        outcome.assert_success().assert_prints("on 2 nodes").stdout.lines().next().unwrap();
    let (_, class) = heading.split_once(", link class ").unwrap();
    class.parse::<LinkClass>().unwrap();
}

#[test]
fn overlap_has_the_modes_that_the_settings_allow() {
    for (progress, threaded) in [("", true), ("poll", false)] {
        let job = Job::new().env("COLLECTA_PROGRESS", progress);
        let report = report(&job, 2, "allreduce --sizes 64KiB --overlap");
        let (ours, library) = (&rows(&report)[0]["ours"], &rows(&report)[0]["library"]);
        let mut modes = [ours, library].map(|side| [(side, "unpolled"), (side, "polled")]).concat();
        assert_eq!(ours["threaded"].is_object(), threaded);
        modes.extend(threaded.then_some((ours, "threaded")));
        for (side, mode) in modes {
            let exposed =
                number(&side[mode]["total_seconds"]) - number(&side["computation_seconds"]);
            let overlap = 1.0 - exposed / number(&side["communication_seconds"]);
            assert_close(&side[mode]["overlap"], overlap);
        }
    }
}

#[test]
fn overlap_with_a_sleep_follows_from_the_time_that_each_mode_was_away() {
    for (flags, polls) in [("", 20), ("--polls 3", 3)] {
        let report =
            report(&Job::new(), 2, &format!("allreduce --sizes 64KiB --overlap --sleep {flags}"));
        assert_eq!(report["sleeps"], true);
        let (ours, library) = (&rows(&report)[0]["ours"], &rows(&report)[0]["library"]);
        assert_eq!([&ours["polls"], &library["polls"]], [polls; 2]);
        let modes = [ours, library].map(|side| [(side, "unpolled"), (side, "polled")]).concat();
        for (side, mode) in modes.into_iter().chain([(ours, "threaded")]) {
            let [total, away] =
                ["total_seconds", "away_seconds"].map(|key| number(&side[mode][key]));
            assert!(0.0 < away && away <= total, "the sleep is a part of the total: {side}");
            let overlap = 1.0 - (total - away) / number(&side["communication_seconds"]);
            assert_close(&side[mode]["overlap"], overlap);
        }
    }
}

#[test]
fn an_awaited_call_has_the_thread_unless_the_settings_forbid_it() {
    for (progress, threaded) in [("", true), ("poll", false)] {
        let job = Job::new().env("COLLECTA_PROGRESS", progress);
        let report = report(&job, 2, "allreduce --sizes 8 --await");
        assert_eq!(report["progress_thread"], threaded);
        assert_eq!(rows(&report)[0]["ours"]["call"], "collecta, awaited");
    }
}

#[test]
fn an_error_is_printed_once() {
    let cases = [
        ("bench --sizes 12", "multiple of 8"),
        ("bench alltoall --sizes 1GiB", "2 GiB"),
        ("bench alltoall --sizes 8 --total", "for each of 2 ranks"),
        ("bench scan -a ring", "unknown scan algorithm"),
        ("bench --sleep", "required arguments"),
        ("bench --overlap --polls 0", "invalid value"),
        ("bench --overlap --await", "cannot be used with"),
        ("bench --svg /", "not a regular file"),
    ];
    for (arguments, cause) in cases {
        fails_once(run(&Job::new(), 2, arguments), cause);
    }
    fails_once(run(&Job::new().env("COLLECTA_SHM", "maybe"), 2, "bench"), "COLLECTA_SHM");
}

#[test]
fn without_a_launcher_the_command_says_how_to_start() {
    for arguments in [&["bench"][..], &["tune", "--output", "unwritten.toml"]] {
        let output = Command::new(env!("CARGO_BIN_EXE_collecta")).args(arguments).output().unwrap();
        let advice = format!("mpirun -n 2 collecta {}", arguments[0]);
        assert!(String::from_utf8_lossy(&output.stderr).contains(&advice), "{output:?}");
        assert_eq!(output.status.code(), Some(1));
    }
}
