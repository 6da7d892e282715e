//! Legal programs give the standard's results, and the drop-in takes the calls that it should.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use crate::rig::{COLLECTA, LIBRARY, assert_passes, compiled, reporting, run, source, succeed};
use crate::support::Job;

#[track_caller]
fn passes(job: Job, ranks: usize, command: &[&str]) {
    assert_passes(&run(job, ranks, command), ranks);
}

#[test]
fn data_moves_in_every_form_between_any_datatypes() {
    let program = compiled("movement.c", &[]);
    for ranks in [1, 2, 5] {
        passes(reporting(), ranks, &[&program]);
    }
    passes(reporting().env("COLLECTA_SHM", "0").env("COLLECTA_CHECK", "1"), 3, &[&program]);
}

#[test]
fn reductions_agree_with_the_operators_of_the_library() {
    let program = compiled("reductions.c", &[]);
    for ranks in [2, 5] {
        let outcome = run(reporting(), ranks, &[&program]);
        assert_passes(outcome.assert_prints("collecta: passed on 1: long reductions"), ranks);
    }
}

#[test]
fn requests_mix_with_those_of_the_library() {
    let program = compiled("requests.c", &[]);
    passes(reporting(), 3, &[&program]);
    passes(reporting().env("COLLECTA_SHM", "0"), 2, &[&program]);
    passes(reporting().env("COLLECTA_PROGRESS", "thread"), 2, &[&program]);
}

#[test]
fn collectives_advance_inside_any_call_and_operators_stay_on_their_thread() {
    let (program, folder) = (compiled("progress.c", &[]), tempfile::tempdir().unwrap());
    let file = folder.path().join("empty");
    for (shared_memory, any_thread) in [("1", "0"), ("0", "0"), ("1", "1")] {
        let job = reporting().env("COLLECTA_SHM", shared_memory);
        let outcome = run(job, 2, &[&program, file.to_str().unwrap(), any_thread]);
        outcome.assert_success().assert_prints("rank 0 is done").assert_prints("rank 1 is done");
        // MPICH's files make collectives of their own, so only what is passed on can be foreseen.
        outcome.assert_prints("collecta: passed on 1: on intercommunicators");
    }
}

#[test]
fn programs_run_across_nodes() {
    let (nodes, folder) =
        (compiled("nodes.c", &["-shared", "-fPIC"]), tempfile::tempdir().unwrap());
    let file = folder.path().join("empty");
    for (name, ranks) in [("movement.c", 5), ("requests.c", 2), ("progress.c", 2)] {
        let program = compiled(name, &["-Wl,--no-as-needed", &nodes]);
        let outcome = run(Job::new(), ranks, &[&program, file.to_str().unwrap(), "0"]);
        outcome.assert_success().assert_prints("on several nodes").assert_prints("rank 1 is done");
    }
}

#[test]
fn a_test_of_all_advances_the_librarys_file_requests() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("values");
    run(Job::new(), 2, &[&compiled("files.c", &[]), file.to_str().unwrap()]).assert_success();
    assert_eq!(fs::metadata(file).unwrap().len(), 8000);
}

#[test]
fn a_profiler_may_be_preloaded_first() {
    let job = reporting().env("LD_PRELOAD", compiled("profiler.c", &["-shared", "-fPIC"]));
    let outcome = run(job, 2, &[&compiled("requests.c", &[])]);
    assert_passes(outcome.assert_prints("the profiler saw a wait"), 2);
}

#[test]
fn every_communicator_and_thread_level_is_served() {
    let program = compiled("communicators.c", &[]);
    for level in ["0", "1"] {
        let outcome = run(reporting(), 3, &[&program, level]);
        assert_passes(outcome.assert_prints("collecta: passed on 2: on intercommunicators"), 3);
    }
    for level in ["2", "3"] {
        passes(reporting(), 2, &[&program, level]);
    }
}

#[test]
fn one_element_may_be_over_two_gibibytes() {
    passes(reporting(), 2, &[&compiled("large.c", &[])]);
}

#[test]
fn fortran_runs_through_both_modules() {
    for flags in [&[][..], &["-DF08"]] {
        passes(reporting(), 3, &[&compiled("program.F90", flags)]);
    }
}

#[test]
fn python_runs_through_mpi4py() {
    let python = concat!(env!("CARGO_TARGET_TMPDIR"), "/../python/bin/python");
    assert!(fs::exists(python).unwrap(), "`make test` installs mpi4py for {python}");
    // The wheel asks for MPICH by a name that Debian does not give it.
    let (aliases, loaded) =
        (tempfile::tempdir().unwrap(), fs::read_to_string("/proc/self/maps").unwrap());
    let mut job = reporting();
    if let Some(mpich) = loaded.split_whitespace().find(|file| file.contains("/libmpich.so")) {
        std::os::unix::fs::symlink(mpich, aliases.path().join("libmpi.so.12")).unwrap();
        job = job.env("LD_LIBRARY_PATH", aliases.path());
    }
    passes(job, 3, &[python, &source("program.py")]);
}

#[test]
fn a_record_of_a_program_verifies_and_a_spawned_job_leaves_it_alone() {
    let folder = tempfile::tempdir().unwrap();
    let job = reporting().env("COLLECTA_RECORD", folder.path());
    passes(job.clone(), 2, &[&compiled("communicators.c", &[]), "0"]);
    let spawned = compiled("spawned.c", &["-shared", "-fPIC"]);
    passes(job, 2, &[&compiled("requests.c", &["-Wl,--no-as-needed", &spawned])]);
    succeed(Command::new(COLLECTA).arg("verify").arg(folder.path()));
    let listed = succeed(Command::new(COLLECTA).arg("show").arg(folder.path()));
    assert!(listed.contains("allreduce") && listed.contains("scan"), "{listed}");
}

#[test]
fn a_program_may_link_the_drop_in() {
    let folder = LIBRARY.parent().unwrap().to_str().unwrap();
    let run_path = format!("-Wl,-rpath,{folder}");
    for name in ["requests.c", "program.F90"] {
        let program =
            compiled(name, &["-L", folder, &run_path, "-Wl,--no-as-needed", "-lcollecta_mpi"]);
        assert_passes(&reporting().program(2, || program.into(), &[]), 2);
    }
}

/// Bindings look functions up by name, and would call one that only the drop-in has.
#[test]
fn it_defines_no_function_that_the_library_lacks() {
    let functions_of = |file: &str| {
        let symbols = succeed(Command::new("nm").args(["-D", "--defined-only", "-j", file]));
        // Only a library's own bindings call its `MPII_` functions.
        let is_public = |name: &&str| name.contains("MPI_") || name.contains("MPIX_");
        BTreeSet::from_iter(symbols.lines().filter(is_public).map(String::from))
    };
    let loaded = fs::read_to_string("/proc/self/maps").unwrap();
    let is_mpi = |file: &&str| file.contains("/libmpi.so") || file.contains("/libmpich.so");
    let theirs = functions_of(loaded.split_whitespace().find(is_mpi).unwrap());
    let ours = functions_of(LIBRARY.to_str().unwrap());
    assert!(ours.contains("PMPI_Allreduce"));
    assert_eq!(Vec::from_iter(ours.difference(&theirs)), Vec::<&String>::new());
}

#[test]
fn it_stays_off_under_a_library_that_takes_gpu_memory() {
    let program = compiled("communicators.c", &[]);
    let job = reporting().env("LD_PRELOAD", compiled("gpu_library.c", &["-shared", "-fPIC"]));
    let outcome = run(job.clone(), 2, &[&program, "0"]);
    outcome.assert_success().assert_prints("collecta: took 0 of").assert_prints("takes GPU memory");
    passes(job.env("COLLECTA_HOST_MEMORY", "1"), 2, &[&program, "0"]);
}
