//! Erroneous programs and settings end with the cause named.

use std::fs;

use crate::rig::{assert_passes, compiled, reporting, run};
use crate::support::Job;

#[test]
fn ranks_that_disagree_end_the_job() {
    let program = compiled("mistakes.c", &[]);
    let causes = [
        ("wrong-root", &["collecta: MPI_Bcast: ", "broadcast(root 0)", "broadcast(root 1)"][..]),
        ("two-roots", &["without receiving them"]),
        ("skipped", &["in #0 barrier", "in #0 allreduce of 1 i32"]),
        (
            "skipped-last",
            &["collecta: MPI_Allreduce: #0 allreduce: rank 1 has shut down without joining"],
        ),
    ];
    for (mistake, words) in causes {
        let outcome = run(Job::new(), 2, &[&program, mistake]);
        outcome.assert_failure();
        words.iter().for_each(|word| _ = outcome.assert_prints(word));
    }
}

#[test]
fn errors_go_to_the_handler_of_the_communicator() {
    let outcome = run(reporting(), 2, &[&compiled("mistakes.c", &[]), "handled"]);
    assert_passes(outcome.assert_prints("collecta: MPI_Iallreduce: #2 allreduce: "), 2);
}

#[test]
fn a_handler_may_call_mpi_throw_jump_or_abort() {
    let outcome = run(Job::new(), 1, &[&compiled("handlers.cc", &[])]);
    assert_eq!(outcome.code, Some(7), "{outcome}");
}

#[test]
fn checking_fails_the_call_itself() {
    let outcome =
        run(Job::new().env("COLLECTA_CHECK", "1"), 2, &[&compiled("mistakes.c", &[]), "two-roots"]);
    outcome.assert_failure().assert_prints("collecta: MPI_Bcast: ");
    assert!(!outcome.stdout.contains("is done"), "{outcome}");
}

#[test]
fn nothing_is_printed_unless_asked_for() {
    let command = [&*compiled("mistakes.c", &[]), "late"];
    let quiet = run(Job::new(), 2, &command);
    assert!(!quiet.assert_success().stderr.contains("collecta"), "{quiet}");
    let watched = run(Job::new().env("COLLECTA_STALL", "0.1"), 2, &command);
    watched.assert_success().assert_prints("has not moved for");
}

#[test]
fn rules_pick_the_algorithm() {
    let rules = tempfile::NamedTempFile::new().unwrap();
    fs::write(&rules, "version = 2\nallreduce = [{ algorithm = \"ring\" }]\n").unwrap();
    let job = Job::new().env("COLLECTA_RULES", rules.path());
    run(job, 2, &[&compiled("mistakes.c", &[]), "skipped"]).assert_prints("with sum by ring");
}

#[test]
fn a_bad_setting_ends_the_job_at_its_start() {
    let program = compiled("mistakes.c", &[]);
    for variable in ["COLLECTA_REPORT", "COLLECTA_CHECK"] {
        let outcome = run(Job::new().env(variable, "yes"), 1, &[&program, "none"]);
        outcome
            .assert_failure()
            .assert_prints(&format!("MPI_Init: {variable} is \"yes\"; it must be 0 or 1"));
    }
}
