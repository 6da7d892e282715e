//! valgrind finds nothing on the paths where memory changes hands abnormally.
#![allow(unsafe_code)]

use std::ffi::c_void;
use std::time::Duration;

use mpi::ffi;

use crate::fixture::{LONG, attach_world, both_paths, start_sum};
use crate::{coexistence, endings, limits, mistakes};

const ERROR_MARK: &str = "VALGRIND-ERROR";

/// Has MPI read a buffer that was freed, as it would if the engine let go of one too soon. Finding
/// this shows that valgrind is watching, and that the suppressions do not hide the kind.
#[inline(never)]
fn planted_error() {
    let (mut packed, mut position) = ([0_u8; 8], 0);
    // SAFETY: none, on purpose. Under valgrind a freed block stays mapped, and it is only read.
    unsafe {
        let freed: *mut c_void = std::hint::black_box(libc::calloc(8, 1));
        libc::free(freed);
        let (byte, comm) = (ffi::RSMPI_UINT8_T, ffi::RSMPI_COMM_SELF);
        ffi::MPI_Pack(freed, 8, byte, packed.as_mut_ptr().cast(), 8, &mut position, comm);
    }
    std::hint::black_box(packed);
}

#[test]
fn valgrind_finds_only_the_planted_error() {
    let suppressions =
        concat!("--suppressions=", env!("CARGO_MANIFEST_DIR"), "/tests/mpi/mpi.supp");
    let markers = format!("--error-markers={ERROR_MARK}");
    let valgrind = [
        "valgrind",
        "--quiet",
        "--num-callers=40",
        "--read-inline-info=no",
        &markers,
        suppressions,
    ];
    for (job, through_mpi) in both_paths().into_iter().zip([false, true]) {
        let job = job.wrapper(&valgrind).timeout(Duration::from_secs(600));
        let outcome =
            job.env("COLLECTA_STALL", "0.2").env("RUST_BACKTRACE", "0").outcome(2, |universe| {
                let comm = attach_world(&universe);
                if comm.rank() == 0 {
                    planted_error();
                }
                endings::drop_and_forget(&comm);
                limits::overrun_receives(&comm);
                mistakes::make_each_mistake(&comm, false);
                // One job ends in an abort, and the other finalizes with work outstanding.
                if through_mpi {
                    coexistence::fail_each_call(&comm);
                    drop(start_sum(&comm, LONG));
                } else {
                    endings::panic_with_a_loan(&universe, &comm);
                }
            });
        if through_mpi {
            outcome.assert_success();
        } else {
            outcome.assert_failure().assert_prints("a scope with a loan in flight");
        }
        let errors = Vec::from_iter(outcome.stderr.split(ERROR_MARK).skip(1));
        assert!(!errors.is_empty(), "valgrind missed the planted error: {outcome}");
        assert!(errors.iter().all(|error| error.contains("planted_error")), "{outcome}");
    }
}
