//! What all subcommands share: help, bad arguments, the environment and pipes.

use std::process::Stdio;

use crate::{collecta, fails, run, stdout, with_file};

#[test]
fn each_help_has_examples() {
    for subcommand in ["", "list", "show", "verify", "predict"] {
        let help = run(&format!("{subcommand} --help"));
        assert!(help.contains(&format!("Examples:\n  collecta {subcommand}")), "{help}");
    }
}

#[test]
fn a_bad_argument_is_named() {
    let cases = [
        ("show bcast -p 2", "barrier, broadcast"),
        ("show missing.json", "missing.json"),
        ("show broadcast", "--ranks"),
        ("verify --all --link-class slow", "--link-class"),
        ("tune --batches 3 --link-class slow -o rules.toml", "--link-class"),
        ("tune --batches 3 --ranks-per-node 2 -o rules.toml", "--ranks-per-node"),
        ("show broadcast -p 0", "from 1 to"),
        ("show broadcast -p 2 --root 2", "root 2"),
        ("show broadcast -p 2 --rank 2", "rank 2"),
        ("show broadcast -p 2 --rank 2 -f svg", "rank 2"),
        ("show broadcast -p 2 --size 1furlong", "64KiB"),
        ("show broadcast -p 2 --size 99999999999GiB", "too large"),
        ("show broadcast -p 2 --ordered", "no operator"),
        ("show broadcast -p 2 --ranks-per-node 0", "--ranks-per-node"),
        ("show broadcast -p 2 -a tree", "binomial, knomial"),
        ("show allreduce -p 2 --root 1", "no root"),
        ("show allreduce -p 2 --size 12 --element-size 8", "whole number"),
        ("show allreduce -p 2 --element-size 0", "at least 1 byte"),
        ("show allgatherv -p 3 --counts 1,2", "expected 3 counts"),
        ("show alltoall -p 6 -a pairwise", "power of two"),
        ("verify alltoall -p 6 -a pairwise", "power of two"),
        ("verify", "COLLECTIVE|PATTERN|FILE|DIR"),
        ("verify scan --size 8", "--ranks"),
        ("predict scan -p 2 --bandwidth 200Mb/s", "200Mbit/s"),
        ("predict scan -p 2 --bandwidth 0B/s", "at least one byte per second"),
        ("show scan -p 2 -f goal --reduce-rate 0B/s", "--reduce-rate"),
        ("show a.json --rules mpich", "leave out --rules"),
        ("predict a.json --rules mpich", "leave out --rules"),
        ("verify a.json --up-to 5", "leave out --up-to"),
        ("predict scan -p 2 --latency 5", "unit"),
    ];
    for (arguments, cause) in cases {
        fails(&mut collecta(arguments), cause);
    }
}

#[test]
fn a_flag_that_would_change_nothing_is_refused() {
    let mut cases = Vec::new();
    let call =
        "--root 99,--size 8,--counts 1,--element-size 4,--ranks-per-node 2,--ordered,--in-place";
    for flag in call.split(',') {
        cases.extend(
            ["reduce --up-to 2", "--all --up-to 2"].map(|it| (format!("verify {it}"), flag)),
        );
    }
    for flag in ["--size 8", "--counts 1,1", "--element-size 4", "--in-place"] {
        cases.extend(["show", "verify", "predict"].map(|it| (format!("{it} barrier -p 2"), flag)));
    }
    for flag in ["--latency 1us", "--local-gap 1us", "--eager-limit 8", "--copy-rate 1GB/s"] {
        cases.extend(["text", "dot", "json"].map(|it| (format!("show scan -p 2 -f {it}"), flag)));
    }
    let others = [
        ("show scan -p 2 -f goal", "--bandwidth 1GB/s"),
        ("show scan -p 2 -f goal", "--eager-limit 8"),
        ("show scan -p 2 -a chain", "--rules mpich"),
        ("predict scan -p 2 -a chain", "--rules mpich"),
        ("show scan -p 2 -f svg --ranks-per-node 2", "--gap 1us"),
        ("predict scan -p 2 --ranks-per-node 2", "--latency 1us"),
        ("predict scan -p 2 --latency 1us", "--local-bandwidth 1GB/s"),
        ("show schedules/gallery/allgather-ring.json", "--reduce-rate 1GB/s"),
    ];
    cases.extend(others.map(|(command, flag)| (command.to_owned(), flag)));
    cases.retain(|(command, flag)| {
        let output = collecta(&format!("{command} {flag}")).output().unwrap();
        let name = flag.split(' ').next().unwrap();
        output.status.success() || !String::from_utf8_lossy(&output.stderr).contains(name)
    });
    assert!(cases.is_empty(), "not refused by name: {cases:?}");
}

#[test]
fn a_machine_flag_changes_the_forms_that_have_times() {
    for (format, flag) in [("goal", "--reduce-rate 1MB/s"), ("svg", "--local-latency 1ms")] {
        let show = format!("show scan -p 2 -f {format}");
        assert_ne!(run(&show), run(&format!("{show} {flag}")));
    }
}

#[test]
fn what_is_too_big_is_refused() {
    fails(&mut collecta("show barrier -p 2000000"), "1048576 ranks");
    fails(&mut collecta("show barrier -p 2000 -f svg"), "1024 ranks");
    fails(&mut collecta("predict allgather -p 65536 -a ring"), "10000000 steps");
    fails(&mut collecta("predict alltoall -p 1000000"), "10000000 steps");
    fails(&mut collecta("show alltoall -p 16000000 --rank 5"), "steps on one rank");
    for ranks in ["2400 --ranks-per-node 2399", "2400 --ranks-per-node 2399 --rank 0"] {
        let crowded = format!("show alltoall -a node-pairs --size 1 -p {ranks}");
        fails(&mut collecta(&crowded), "steps on one rank");
    }
    fails(&mut collecta("verify alltoall -p 65536 -a shuffle"), "10000000 steps");
    fails(&mut collecta("show allreduce -p 100000 --size 1MiB -f svg"), "100000 steps");
    fails(&mut collecta("show allreduce -p 100000 --size 1MiB -f json"), "1048576 steps");
    fails(&mut collecta("verify barrier -p 40000 -a dissemination"), "too complex");
}

/// Visiting every block on every rank would not end.
#[test]
fn a_ring_of_few_elements_is_planned_for_many_ranks() {
    for collective in ["allreduce -a ring", "broadcast -a scatter-ring-allgather"] {
        let prediction = run(&format!("predict {collective} -p 131072 --size 2 --element-size 2"));
        assert!(prediction.contains("Critical path"), "{prediction}");
    }
}

#[test]
fn the_environment_forces_algorithms_and_names_rules() {
    let show = |variable, value| {
        let mut command = collecta("show reduce_scatter_block -p 3");
        command.env(variable, value);
        command
    };
    let forced = "COLLECTA_REDUCE_SCATTER_BLOCK";
    assert!(stdout(&mut show(forced, "RING")).contains(&format!("ring, forced by {forced}")));
    assert!(stdout(&mut show(forced, "")).contains("at default:"));
    assert!(stdout(&mut show("COLLECTA_RULES", "mpich")).contains("at mpich:"));
    fails(&mut show(forced, "noncommutative"), "power of two");
    fails(&mut show("COLLECTA_GATHER", "ring"), "COLLECTA_GATHER: unknown gather algorithm");
    fails(&mut show("COLLECTA_RULES", "mpihc"), "default, mpich");
    assert!(
        stdout(show("COLLECTA_RULES", "mpihc").args(["--rules", "mpich"])).contains("at mpich:")
    );
}

#[test]
fn a_rules_file_is_followed_or_blamed() {
    let with_rules = |text| with_file("show scan -p 3 --rules mine.toml", "mine.toml", text);
    let shown = stdout(&mut with_rules("version = 1\n[[scan]]\nalgorithm = 'chain'").0);
    assert!(shown.contains("chain, by the rule at mine.toml:2"), "{shown}");
    fails(&mut with_rules("version = 1\n[[scan]]\nalgorithm = 'chains'").0, "mine.toml:3: ");
}

#[test]
fn a_closed_pipe_is_no_error() {
    for arguments in ["list", "show alltoall -p 64", "verify scan -p 3", "predict scan -p 3 --json"]
    {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        assert_eq!(stdout(collecta(arguments).stdout(Stdio::from(writer))), "");
    }
}

#[test]
fn an_error_passes_no_control_code_of_a_file_to_the_terminal() {
    let (mut verify, _folder) =
        with_file("verify a.json", "a.json", r#"{"version": 1, "\u001b[2J": 0}"#);
    fails(&mut verify, "`[2J`");
}
