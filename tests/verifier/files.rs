//! Schedule files open as people save them, or say where and why they do not.

use collecta::algorithms::{Collective, Counts, Topology, catalogue};
use collecta::analysis::{Claim, FaultKind, ScheduleFile};
use collecta::schedule::{Action, Callback};

use crate::collectives::forms;
use crate::support::*;

#[track_caller]
fn assert_refused(text: &str, words: &str) {
    let message = ScheduleFile::from_json(text).expect_err(words).to_string();
    assert!(message.contains(words), "{words:?} is not in: {message}");
}

/// Each case changes the first `old` of the frozen file to `new`.
#[track_caller]
fn assert_edits_refused(cases: &[(&str, &str, &str)]) {
    cases.iter().for_each(|(old, new, words)| assert_refused(&FROZEN.replacen(old, new, 1), words));
}

#[test]
fn the_example_is_an_ordered_allreduce_of_its_own() {
    let file = ScheduleFile::from_json(EXAMPLE).unwrap();
    let proof = file.verify().unwrap();
    assert!(proof.claims().ends_with(&[Claim::RightResult, Claim::RankOrder, Claim::SameBits]));
    let rivals = catalogue().iter().filter_map(|entry| entry.build_all(file.problem()?).ok());
    assert_eq!(rivals.map(|schedules| schedules == file.schedules()).max(), Some(false));
}

#[test]
fn the_file_in_the_manual_verifies() {
    let (_, block) = include_str!("../../docs/verifier.md").split_once("```json").unwrap();
    let file = ScheduleFile::from_json(block.split_once("```").unwrap().0).unwrap();
    assert!(file.verify().unwrap().claims().contains(&Claim::RightResult));
}

#[test]
fn the_frozen_file_keeps_its_meaning_and_its_form() {
    let file = ScheduleFile::from_json(FROZEN).unwrap();
    let problem = problem(Collective::ReduceScatter, 2, 0)
        .element_size(4)
        .counts(Counts::PerRank([2, 4].into()))
        .topology(Topology::blocked(2, 1))
        .commutative(false);
    assert_eq!((file.name(), file.problem()), (Some("every kind of step"), Some(&problem)));
    let printed = "rank 0 of 2: input 24 B, output 8 B, scratch 16 B
   0  send input[8..24] to rank 1, synchronous
   1  recv at most scratch[0..16] from rank 1
   2  callback: check that steps 1 received 8 bytes  (after 1)
   3  barrier  (after 0, 2)
   4  copy input[0..8] to output[0..8]  (after 3)
   5  reduce output[0..8] with scratch[0..8] into output[0..8]  (after 4)
";
    assert_eq!(file.schedule(0).unwrap().to_string(), printed);
    assert!(file.verify().unwrap().claims().contains(&Claim::RankOrder));
    assert!(file.to_json().lines().eq(FROZEN.lines()), "{}", file.to_json());
}

#[test]
fn every_catalogue_entry_survives_a_round_trip() {
    for algorithm in catalogue() {
        for problem in forms(algorithm.collective(), 4) {
            let Ok(schedules) = algorithm.build_all(&problem) else { continue };
            let file = ScheduleFile::new(schedules).unwrap().with_problem(problem).unwrap();
            assert_eq!(ScheduleFile::from_json(&file.to_json()).unwrap(), file, "{algorithm:?}");
        }
    }
}

#[test]
fn a_file_may_hold_some_ranks_in_any_order() {
    let all = ScheduleFile::from_json(EXAMPLE).unwrap();
    let some = ScheduleFile::new([3, 1].map(|rank| all.schedules()[rank].clone())).unwrap();
    let some = ScheduleFile::from_json(&some.to_json()).unwrap();
    let held = [0, 1, 2, 3, 4].map(|rank| some.schedule(rank));
    assert_eq!(held, [None, all.schedule(1), None, all.schedule(3), None]);
    assert_fault(some.verify(), FaultKind::Shape, "the schedules of all ranks are needed");
}

#[test]
fn a_file_reads_alike_however_it_was_saved() {
    let clean = ScheduleFile::from_json(EXAMPLE).unwrap();
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("schedule.json");
    for text in [
        format!("\u{feff}{EXAMPLE}"),
        EXAMPLE.replace('\n', "\r\n"),
        EXAMPLE.replace('\n', "\n\n\t"),
        EXAMPLE.replace("allreduce", "AllReduce").replace("output[0..", "Output [ 0 .. "),
    ] {
        std::fs::write(&path, text).unwrap();
        assert_eq!(ScheduleFile::load(&path).unwrap(), clean);
    }
}

#[test]
fn a_file_that_cannot_be_loaded_is_named() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("schedule.json");
    let assert_cause = |words| {
        let message = ScheduleFile::load(&path).unwrap_err().to_string();
        assert!(message.starts_with(&format!("{}: ", path.display())), "{message}");
        assert!(message.contains(words), "{message}");
    };
    assert_cause("cannot be read");
    std::fs::write(&path, b"\xff\xfe{\0}\0").unwrap();
    assert_cause("UTF-8");
    std::fs::File::create(&path).unwrap().set_len(ScheduleFile::MAX_BYTES as u64 + 1).unwrap();
    assert_cause("268435457 bytes of JSON are past a schedule file's limit of 268435456");
}

#[test]
fn a_malformed_file_gets_its_place_and_cause() {
    assert_refused(&format!("// mine\n{FROZEN}"), "not valid JSON: expected value at line 1");
    assert_refused("", "EOF while parsing a value at line 1");
    assert_refused(r#"{"version": 1, "ranks": 1, "schedules": []}"#, "there are no schedules");
    assert_edits_refused(&[
        (r#""version": 1,"#, "", "missing field `version`"),
        (r#""version": 1"#, r#""version": 0"#, "there is no format version 0"),
        (r#""ranks": 2,"#, r#""ranks": 2"#, "expected `,` or `}` at line 5"),
        (r#""scratch""#, r#""scrach""#, "unknown field `scrach`"),
        (r#""after""#, r#""aftr""#, "unknown field \"aftr\", expected a step"),
        (r#""after""#, r#""aftr""#, "at line 16"),
        (r#""check_length""#, r#""user""#, "unknown field \"user\""),
        (r#""at_most""#, r#""atmost""#, "unknown field `atmost`"),
        (r#""barrier": {}, "#, "", "no action"),
        (r#""id": 4,"#, r#""barrier": {},"#, "\"copy\" is one field too many"),
        (r#""id": 4"#, r#""id": 5"#, "rank 0 step 4 has the id 5"),
        (r#""to": 1"#, r#""to": -1"#, "integer `-1`, expected usize at line 14"),
        ("input[8..24]", "message0[8..24]", "invalid region \"message0[8..24]\""),
        ("input[8..24]", "input[24..8]", "ends before it starts at line 14"),
        (r#""rank": 1"#, r#""rank": 0"#, "rank 0 has two schedules"),
        (r#""rank": 1"#, r#""rank": 2"#, "there is no rank 2 among 2 ranks"),
        ("reduce_scatter", "shuffle", "unknown collective \"shuffle\""),
        ("[2, 4]", "[2]", "in the problem: expected 2 counts"),
        (r#""counts": [2, 4], "#, "", "either `count` or `counts`"),
        (r#""nodes": [0, 1]"#, r#""nodes": [0]"#, "`nodes` must list 2 ranks' nodes"),
    ]);
}

#[test]
fn a_newer_version_is_named_whatever_else_has_changed() {
    let words = "format version 2, but this collecta reads only up to version 1";
    assert_refused(r#"{"schedules": {"new": true}, "version": 2}"#, words);
}

#[test]
fn a_file_cannot_race_or_reach_outside_its_buffers() {
    assert_edits_refused(&[
        ("input[8..24]", "input[8..25]", "rank 0 step 0 (send input[8..25]"),
        (r#""to": "output"#, r#""to": "input"#, "writes input, which is read-only"),
    ]);
    let error = ScheduleFile::from_json(&FROZEN.replace(r#", "after": [4]"#, "")).unwrap_err();
    assert_eq!(error.fault().unwrap().kind(), FaultKind::Race);
}

#[test]
fn limits_hold_on_both_sides() {
    let file = |ranks: usize, scratch: usize, steps: usize| {
        let steps = vec![r#"{"barrier": {}}"#; steps].join(",");
        let schedule = format!(r#"{{"rank": 0, "scratch": {scratch}, "steps": [{steps}]}}"#);
        format!(r#"{{"version": 1, "ranks": {ranks}, "schedules": [{schedule}]}}"#)
    };
    let (ranks, scratch, steps) =
        (ScheduleFile::MAX_RANKS, ScheduleFile::MAX_SCRATCH, ScheduleFile::MAX_STEPS);
    let largest = ScheduleFile::from_json(&file(ranks, scratch, steps)).unwrap();
    assert_eq!((largest.ranks(), largest.schedules()[0].steps().len()), (ranks, steps));
    assert_refused(&file(ranks + 1, 0, 0), "1048577 ranks are past");
    assert_refused(&file(1, scratch + 1, 0), "17179869185 bytes of scratch are past");
    assert_refused(&file(1, 0, steps + 1), "1048577 steps are past");
}

#[test]
fn what_could_not_be_loaded_is_not_stored() {
    let callback = Action::Callback(Callback::User { id: 0, data: input(0..8) });
    let error = ScheduleFile::new([alone(8, [step(callback, &[])])]).unwrap_err();
    assert!(error.to_string().contains("(callback 0 on input[0..8]) cannot be stored"), "{error}");
    for (problem, words) in [
        (problem(Collective::Gather, 2, 1), "the number of ranks is 2, but the schedules' is 1"),
        (problem(Collective::Gather, 1, 1).element_size(4), "the element size is 4"),
        (problem(Collective::Gatherv, 1, 0).counts(Counts::Own(1)), "the counts of all ranks"),
    ] {
        let error = ScheduleFile::new([alone(8, [])]).unwrap().with_problem(problem).unwrap_err();
        assert!(error.to_string().contains(words), "{error}");
    }
}
