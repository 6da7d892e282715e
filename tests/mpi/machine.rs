//! Machines that withhold something: shared memory, copies between processes, or cores.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_long};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, fs, mem};

use mpi::traits::*;

use crate::fixture::*;
use crate::support::Job;

/// Long enough for a job of a second on a busy machine. Only a hang comes near it.
pub const HANG: Duration = Duration::from_secs(60);

/// A job whose ranks have `machine.c` between them and their libraries.
pub fn preloaded() -> Job {
    static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR"));
        let library = folder.join("machine.so");
        // Ranks run a test from its first line too.
        if env::var_os("TEST_JOB_FOLDER").is_none() {
            let draft = tempfile::NamedTempFile::new_in(folder).unwrap().into_temp_path();
            let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mpi/machine.c");
            let mut compile = Command::new("cc");
            compile.args(["-shared", "-fPIC", source, "-ldl", "-o"]).arg(&draft);
            assert!(compile.status().unwrap().success());
            draft.persist(&library).unwrap();
        }
        library
    });
    Job::new().timeout(HANG).env("LD_PRELOAD", &*LIBRARY)
}

/// Calls one of the counters of `machine.c`.
pub fn count(name: &CStr) -> c_long {
    // SAFETY: the name ends in NUL, and each counter is a function of this type.
    unsafe {
        let function = libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        assert!(!function.is_null(), "machine.c is not loaded");
        mem::transmute::<*mut libc::c_void, extern "C" fn() -> c_long>(function)()
    }
}

/// Shared memory is in this `state` on all three ranks, and then on rank 1 alone.
#[track_caller]
fn assert_falls_back(state: &str) {
    for afflicted in [0..3, 1..2] {
        let outcome = preloaded().env("COLLECTA_SHM", "1").outcome(3, |universe| {
            if afflicted.contains(&universe.world().rank()) {
                // SAFETY: MPI has started, and its threads do not read the environment after that.
                unsafe { env::set_var("TEST_SHM", state) };
            }
            // A second attach must not say it again.
            assert_usable(&attach_world(&universe));
            assert_usable(&attach_world(&universe));
        });
        let lines = outcome.assert_success().stderr.lines();
        let notes = lines.filter(|line| line.contains("shared memory") && line.contains("MPI"));
        assert_eq!(notes.count(), 1, "{outcome}");
    }
}

#[test]
fn ranks_with_shared_memory_of_their_own_talk_through_mpi() {
    assert_falls_back("private");
}

#[test]
fn ranks_that_cannot_map_shared_memory_talk_through_mpi() {
    assert_falls_back("unmappable");
}

#[test]
fn ranks_with_no_room_in_shared_memory_talk_through_mpi() {
    assert_falls_back("full");
}

#[test]
fn a_refusal_to_copy_between_processes_is_quiet() {
    let job = preloaded().env("TEST_NO_READV", "1");
    let outcome = job.env("COLLECTA_SHM", "1").outcome(2, |universe| {
        let comm = attach_world(&universe);
        for root in [0, 1, 0, 1] {
            assert_usable(&comm);
            let all = comm.broadcast(root, vec![comm.rank(); 1 << 20]).wait().unwrap();
            assert!(all.iter().all(|&rank| rank == root));
            let sent = vec![comm.rank(); 2 * LONG];
            let (_, swapped) = comm.alltoall(sent, vec![-1; 2 * LONG]).wait().unwrap();
            assert!(swapped == [vec![0; LONG], vec![1; LONG]].concat());
        }
    });
    assert!(outcome.assert_success().stderr.is_empty(), "{outcome}");
}

fn first_allowed_core() -> String {
    let status = fs::read_to_string("/proc/self/status").unwrap();
    let cores = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap();
    cores.trim().chars().take_while(char::is_ascii_digit).collect()
}

#[test]
fn ranks_that_share_one_core_yield_as_soon_as_they_are_idle() {
    const POLLS: c_long = 40;
    // Only the engine's yields are to be counted.
    let job = preloaded().env("OMPI_MCA_mpi_yield_when_idle", "0");
    for switch in ["1", "0"] {
        let job = job.clone().env("COLLECTA_SHM", switch);
        job.wrapper(&["taskset", "-c", &first_allowed_core()]).on_ranks(&[2], |universe| {
            let comm = attach_world(universe);
            let waiting = (comm.rank() == 0).then(|| comm.broadcast(1, vec![0]));
            if let Some(waiting) = &waiting {
                // A poll that finds something, as the first may, need not yield.
                let before = count(c"test_yields");
                (0..POLLS).for_each(|_| assert!(!waiting.is_done()));
                let yields = count(c"test_yields") - before;
                assert!(yields >= POLLS - 4, "{yields} yields in {POLLS} idle polls");
            }
            universe.world().barrier();
            waiting.unwrap_or_else(|| comm.broadcast(1, vec![1])).wait().unwrap();
        });
    }
}
