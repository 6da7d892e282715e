//! `collecta predict`.

use serde_json::Value;

use crate::{json, run, stdout, with_file};

/// One hop of 1 MB takes 2 × 5 µs + 40 µs + 40 ms.
const NETWORK: &str = "--latency 40us --overhead 5us --gap 0s --bandwidth 200Mbit/s";

fn seconds(report: &Value) -> Vec<f64> {
    let predictions = report["predictions"].as_array().unwrap();
    predictions.iter().map(|each| each["seconds"].as_f64().unwrap()).collect()
}

#[test]
fn the_flags_set_the_model() {
    let call = "predict broadcast -p 8 --size 1MB -a binomial --json";
    let between = json(&format!("{call} {NETWORK}"));
    let within = json(&format!("{call} {}", NETWORK.replace("--", "--local-")));
    assert_eq!([&between["nodes"], &within["nodes"]], [8, 1]);
    for report in [between, within] {
        assert!((seconds(&report)[0] - 3.0 * 0.04005).abs() < 1e-8, "{report}");
    }
    let bytes = json(&format!("{call} --bandwidth 1.5GB/s --local-bandwidth 8Gbps"));
    assert_eq!(bytes["model"]["between"]["bandwidth"], 1.5e9);
    assert_eq!(bytes["model"]["within"]["bandwidth"], 1e9);
}

#[test]
fn every_algorithm_is_timed_or_skipped() {
    let report = json("predict alltoall -p 6 --size 1MiB --rules mpich --json");
    assert_eq!(report["chosen"], "shuffle");
    assert_eq!(report["skipped"][0]["algorithm"], "pairwise");
    assert_eq!(seconds(&report).len() + 1, json("list alltoall --json").as_array().unwrap().len());
    assert!(seconds(&report).is_sorted());
}

#[test]
fn many_ranks_leave_the_logarithmic_algorithms() {
    let text = run("predict broadcast -p 4096 --size 64KiB");
    assert!(text.contains("skipped scatter-ring-allgather: too big"), "{text}");
    assert!(text.lines().any(|row| row.starts_with("binomial") && row.ends_with(" 4095")));
}

#[test]
fn a_long_critical_path_is_shortened() {
    let text = run("predict scan -p 100 --size 8 -a chain");
    assert!(text.contains("more steps") && text.lines().count() < 35, "{text}");
}

/// A sixteenth of the most ranks, in a sixteenth of the 4 GiB that the limits are set for.
#[test]
fn json_of_a_long_critical_path_fits_in_memory() {
    let mut limited = std::process::Command::new("sh");
    limited.args(["-c", r#"ulimit -d 262144 && exec "$@""#, "sh", env!("CARGO_BIN_EXE_collecta")]);
    limited.args("predict scan -a chain --ranks 65536 --size 8 --json".split(' '));
    let report = stdout(&mut limited);
    assert!(report.matches("\"action\"").count() > 2 * 65535 && report.ends_with("}\n"));
}

#[test]
fn a_file_takes_as_long_as_its_call() {
    let call = "allreduce -p 6 --ranks-per-node 2 --size 1MiB -a two-level";
    let file = run(&format!("show {call} -f json"));
    let report = stdout(&mut with_file("predict a.json --json", "a.json", &file).0);
    let expected = json(&format!("predict {call} --json"));
    assert_eq!(seconds(&serde_json::from_str(&report).unwrap()), seconds(&expected));
}
