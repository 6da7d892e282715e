//! Starting from one communicator, as a library does.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use collecta::{Comm, ErrorKind};
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::*;

use crate::fixture::*;
use crate::support::{Job, build_example};

/// `None` on the ranks that are not among the `members`.
fn part(world: &SimpleCommunicator, members: &[i32]) -> Option<SimpleCommunicator> {
    let is_member = members.contains(&world.rank());
    world.split_by_color(if is_member { Color::with_value(0) } else { Color::undefined() })
}

#[test]
fn a_rank_outside_the_communicator_need_never_call() {
    for job in both_paths() {
        job.on_ranks(&[3], |universe| {
            if let Some(pair) = part(&universe.world(), &[0, 2]) {
                let comm = Comm::from_mpi(&pair).unwrap();
                assert_eq!((comm.rank(), comm.size()), (pair.rank(), 2));
                assert_usable(&comm);
                drop(start_sum(&comm, LONG));
            }
        });
    }
}

/// The bytes of the queues that this process has mapped, those into it and those out of it.
fn mapped_queues() -> usize {
    let maps = fs::read_to_string("/proc/self/maps").unwrap();
    let queues = maps.lines().filter(|line| line.contains("/collecta-"));
    let ranges = queues.map(|line| line.split_once(' ').unwrap().0.split_once('-').unwrap());
    let address = |text| usize::from_str_radix(text, 16).unwrap();
    ranges.map(|(start, end)| address(end) - address(start)).sum()
}

#[test]
fn overlapping_communicators_and_then_the_world_share_one_budget_and_end_together() {
    const BUDGET: usize = 3584 << 10;
    for job in both_paths() {
        let outcome = job.outcome(5, |universe| {
            let world = universe.world();
            // With queues of full size, the three wires of ranks 1 to 3 would take 5 MiB.
            let parts = [[0, 1, 2, 3], [1, 2, 3, 4]].map(|members| part(&world, &members));
            let natives = parts.into_iter().flatten().chain([world]);
            let comms = Vec::from_iter(natives.map(|native| Comm::from_mpi(&native).unwrap()));
            comms.iter().for_each(assert_usable);

            let (mapped, has_lanes) = (mapped_queues(), env::var("COLLECTA_SHM").unwrap() == "1");
            assert!((mapped > 0) == has_lanes && mapped <= 2 * BUDGET, "{mapped} bytes");

            let sums = Vec::from_iter(comms.iter().map(|comm| start_sum(comm, LONG)));
            drop(universe);
            for (comm, sum) in comms.iter().zip(sums) {
                assert_sum(comm.size(), LONG, &sum.wait().unwrap());
            }
        });
        assert!(!outcome.assert_success().stderr.contains("collecta"), "{outcome}");
    }
}

#[test]
fn a_first_call_after_finalize_is_an_error() {
    let outcome = Job::new().outcome(1, |universe| {
        drop(universe);
        assert_fails(Comm::from_mpi(&SimpleCommunicator::world()), &[ErrorKind::Finalized], &[]);
    });
    outcome.assert_success();
}

fn build_host(folder: &Path) -> PathBuf {
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mpi/host/host.c");
    let (mut compile, host) =
        (Command::new(option_env!("MPICC").unwrap_or("mpicc")), folder.join("host"));
    assert!(compile.args([source, "-ldl", "-o"]).arg(&host).status().unwrap().success());
    host
}

/// The libraries are also called before `MPI_Init` and after `MPI_Finalize`.
#[test]
fn a_c_program_that_owns_mpi_can_load_two_libraries_that_use_collecta() {
    let folder = tempfile::TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let (host, guest) = (build_host(folder.path()), build_example("guest"));
    // Two files, since one is loaded only once.
    let [first, second] = ["first.so", "second.so"].map(|name| {
        fs::copy(&guest, folder.path().join(name)).unwrap();
        folder.path().join(name).into_os_string().into_string().unwrap()
    });
    for job in both_paths() {
        for threading in ["single", "multiple"] {
            let outcome = job.program(3, || host.clone(), &[threading, &first, &second]);
            assert_eq!(outcome.assert_success().stdout.matches("finished").count(), 3, "{outcome}");
        }
    }
}
