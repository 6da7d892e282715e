//! The program's attributes on `MPI_COMM_SELF`, whose callbacks run as MPI is finalized.
//!
//! MPICH stops locking as its `MPI_Finalize` begins, so the standby thread must have ended by then.
//! The callbacks may still need it, so the drop-in runs them first.

use std::ffi::{c_int, c_void};
use std::sync::Mutex;

use collecta::mpi::ffi::{self, MPI_Comm};

use crate::library::{SUCCESS, is_own_call, lock, real, stand_in};

/// In the order in which they were set.
static KEYS: Mutex<Vec<c_int>> = Mutex::new(Vec::new());

/// Notes what a call that returned `code` did, and gives that code.
fn note(comm: MPI_Comm, key: c_int, is_set: bool, code: c_int) -> c_int {
    // SAFETY: it is a constant.
    if code == SUCCESS && comm == unsafe { ffi::RSMPI_COMM_SELF } && !is_own_call() {
        let mut keys = lock(&KEYS);
        if !is_set {
            keys.retain(|&known| known != key);
        } else if !keys.contains(&key) {
            keys.push(key);
        }
    }
    code
}

/// Deletes the attributes, the latest first, as the library would.
pub unsafe fn run() {
    let latest = || lock(&KEYS).pop();
    while let Some(key) = latest() {
        // SAFETY: the caller's promise. An attribute keeps its key alive.
        unsafe { real!("MPI_Comm_delete_attr"(ffi::RSMPI_COMM_SELF, key)) };
    }
}

stand_in! {
    fn "MPI_Comm_set_attr"(comm: MPI_Comm, key: c_int, value: *mut c_void) {
        note(comm, key, true, real!("MPI_Comm_set_attr"(comm, key, value)))
    }

    fn "MPI_Attr_put"(comm: MPI_Comm, key: c_int, value: *mut c_void) {
        note(comm, key, true, real!("MPI_Attr_put"(comm, key, value)))
    }

    fn "MPI_Comm_delete_attr"(comm: MPI_Comm, key: c_int) {
        note(comm, key, false, real!("MPI_Comm_delete_attr"(comm, key)))
    }

    fn "MPI_Attr_delete"(comm: MPI_Comm, key: c_int) {
        note(comm, key, false, real!("MPI_Attr_delete"(comm, key)))
    }
}

/// What MPICH's Fortran bindings call instead.
#[unsafe(export_name = "MPII_Comm_set_attr")]
unsafe extern "C-unwind" fn set(
    comm: MPI_Comm,
    key: c_int,
    value: *mut c_void,
    kind: c_int,
) -> c_int {
    // SAFETY: these are the caller's arguments.
    note(comm, key, true, unsafe { real!(@named "MPII_Comm_set_attr"(comm, key, value, kind)) })
}
