//! Starting and ending never hang in silence.
#![allow(unsafe_code)]

use std::fs::{self, File};
use std::os::fd::AsRawFd;
use std::path::Path;
use std::time::{Duration, Instant};
use std::{env, thread};

use collecta::{Engine, ErrorKind};
use mpi::Threading;
use mpi::environment::Universe;
use mpi::traits::*;

use crate::fixture::*;
use crate::machine::{HANG, count, preloaded};
use crate::support::Job;

/// Whether `holds` comes true before the job would count as hung.
fn comes_true(mut holds: impl FnMut() -> bool) -> bool {
    let start = Instant::now();
    while !holds() {
        if start.elapsed() > HANG / 2 {
            return false;
        }
        thread::sleep(Duration::from_millis(5));
    }
    true
}

#[test]
fn a_rank_that_returns_before_attach_fails_the_others_attach() {
    for job in both_paths() {
        job.timeout(HANG).on_ranks(&[3], |universe| {
            let engine = Engine::new(universe).unwrap();
            if universe.world().rank() != 1 {
                assert_fails(engine.attach(&universe.world()), &[ErrorKind::PeerGone], &[]);
            }
        });
    }
}

/// Both ranks run `before` and then `call`, but rank 1 only once rank 0 has reported the wait.
#[track_caller]
fn assert_reports(report: &str, before: impl Fn(&Universe), call: impl Fn(Universe)) {
    let log = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{report}.log"));
    let outcome = Job::new().timeout(HANG).env("COLLECTA_STALL", "0.2").outcome(2, |universe| {
        before(&universe);
        let is_late = universe.world().rank() == 1;
        if !is_late {
            let log = File::create(&log).unwrap();
            // SAFETY: both descriptors are open.
            assert!(unsafe { libc::dup2(log.as_raw_fd(), libc::STDERR_FILENO) } >= 0);
        }
        universe.world().barrier();
        if is_late && comes_true(|| fs::read_to_string(&log).unwrap().contains(report)) {
            println!("rank 0 has reported");
        }
        call(universe);
    });
    let words = fs::read_to_string(&log).unwrap_or_default();
    assert!(outcome.stdout.contains("rank 0 has reported"), "rank 0 said {words:?}, and {outcome}");
    outcome.assert_success();
}

#[test]
fn an_engine_that_waits_for_the_other_ranks_to_start_says_so() {
    let start = |universe: Universe| assert_usable(&attach_world(&universe));
    assert_reports("Engine::new has waited", |_| (), start);
}

#[test]
fn a_finalize_that_waits_for_the_other_ranks_says_so() {
    let work = |universe: &Universe| assert_usable(&attach_world(universe));
    assert_reports("MPI_Finalize has waited", work, drop);
}

/// A process that no launcher has started.
fn alone() -> Job {
    Job::new().timeout(HANG).launcher(&["sh", "-c", r#"shift 2; exec "$@""#, "sh"])
}

/// Sets the variable only now, or the MPI library would look for that launcher.
fn claim(variable: &str, ranks: &str) {
    // SAFETY: MPI has started, and its threads do not read the environment after that.
    unsafe { env::set_var(variable, ranks) };
}

#[test]
fn one_of_four_jobs_that_srun_started_is_refused() {
    alone().on_ranks(&[1], |universe| {
        claim("SLURM_NTASKS", "4");
        claim("SLURM_STEP_NUM_TASKS", "4");
        assert_fails(Engine::new(universe), &[ErrorKind::Setting], &["wrong launcher", "4"]);
        // A step of one task in a larger allocation is a true job.
        claim("SLURM_STEP_NUM_TASKS", "1");
        assert_usable(&attach_world(universe));
    });
}

#[test]
fn mpich_under_its_own_launcher_names_the_build_that_starts_jobs_of_one() {
    alone().on_ranks(&[1], |universe| {
        claim("PMI_SIZE", "4");
        let error = Engine::new(universe).unwrap_err();
        assert_eq!(error.kind(), ErrorKind::Setting, "{error}");
        // For Open MPI that launcher is simply the wrong one.
        let is_mpich = mpi::environment::library_version().unwrap().contains("MPICH");
        let text = error.to_string();
        assert!(text.contains(if is_mpich { "PMIx" } else { "wrong launcher" }), "{text}");
        assert!(!is_mpich || !text.contains("start it with that library's mpirun"), "{text}");
    });
}

/// Needs Open MPI's `ofi` component, which Debian's has. MPICH ignores these variables.
#[test]
fn a_job_over_libfabric_ends() {
    let variables = [
        ("COLLECTA_SHM", "0"),
        ("FI_TCP_IFACE", "lo"),
        ("OMPI_MCA_pml", "cm"),
        ("OMPI_MCA_mtl", "ofi"),
        ("OMPI_MCA_mtl_ofi_provider_include", "tcp;ofi_rxm"),
    ];
    let job = variables.iter().fold(Job::new(), |job, (name, value)| job.env(name, value));
    job.timeout(HANG).on_ranks(&[2], |universe| {
        assert_usable(&attach_world(universe));
        println!("only the end is left");
    });
}

/// MPICH drops its locking on entering `MPI_Finalize`, before it calls any hook.
#[test]
fn no_thread_of_the_engine_is_left_when_the_library_begins_to_finalize() {
    let job = preloaded().threading(Threading::Multiple).env("TEST_FINALIZE", "1");
    let job = job.env("COLLECTA_PROGRESS", "thread").env("COLLECTA_SHM", "0");
    let outcome = job.outcome(2, |universe| {
        let comm = attach_world(&universe);
        assert!(comes_true(|| count(c"test_engine_threads") > 0), "the counter is not counting");
        let sums = [(); 20].map(|()| start_sum(&comm, LONG));
        drop(universe);
        for sum in sums {
            assert_sum(2, LONG, &sum.wait().unwrap());
        }
    });
    assert_eq!(outcome.stdout.matches("MPI_Finalize meets 0 threads").count(), 2, "{outcome}");
    outcome.assert_success();
}
