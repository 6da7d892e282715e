//! The calls that make and free communicators.
//!
//! A new one is attached here, because that blocks and its first collective may be one that must not.

use std::ffi::c_int;
use std::mem::ManuallyDrop;

use collecta::ErrorKind;
use collecta::mpi::ffi::{self, MPI_Comm, MPI_Group, MPI_Info, MPI_Request};
use collecta::mpi::raw::FromRaw;
use collecta::mpi::topology::SimpleCommunicator;

use crate::communicators::{self, find};
use crate::fault::Fault;
use crate::library::{SUCCESS, bare, is_own_call, on_own_behalf, stand_in};
use crate::standby::watched;

/// Attaches `made` if `parent` is attached, which is so on all ranks or on none.
unsafe fn attach(function: &str, parent: MPI_Comm, made: MPI_Comm) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        let is_wanted = made != ffi::RSMPI_COMM_NULL && !is_own_call();
        let Some(attached) = find(parent).filter(|_| is_wanted) else { return SUCCESS };
        let borrowed = ManuallyDrop::new(SimpleCommunicator::from_raw(made));
        match on_own_behalf(|| attached.comm.engine().attach(&*borrowed)) {
            Ok(comm) => communicators::add(made, comm),
            // It has processes of another job, which each rank sees for itself.
            Err(error) if error.kind() == ErrorKind::Argument => {}
            Err(error) => return Fault::from(error).raise(function, made),
        }
        SUCCESS
    }
}

/// As [`attach`], with no messages.
unsafe fn duplicate(_function: &str, parent: MPI_Comm, made: MPI_Comm) -> c_int {
    // SAFETY: the caller's promise.
    if let Some(attached) = unsafe { find(parent) } {
        communicators::add(made, attached.comm.duplicate());
    }
    SUCCESS
}

/// Each line gives a function, and what is done once it has succeeded.
macro_rules! constructors {
    ($($(#[$condition:meta])? $name:literal($($parameter:ident: $type:ty),*)
        => $adopt:ident($parent:expr, $made:ident);)*) => {
        stand_in! {$(
            $(#[$condition])?
            fn $name($($parameter: $type),*) {
                match watched(|| bare!($name($($parameter),*))) {
                    SUCCESS => $adopt($name, $parent, *$made),
                    code => code,
                }
            }
        )*}
    };
}

type Ints = *const c_int;
type Made = *mut MPI_Comm;

constructors! {
    "MPI_Comm_dup"(comm: MPI_Comm, made: Made) => duplicate(comm, made);
    "MPI_Comm_dup_with_info"(comm: MPI_Comm, info: MPI_Info, made: Made) => duplicate(comm, made);
    // The libraries give the handle at once, as their Fortran bindings need.
    "MPI_Comm_idup"(comm: MPI_Comm, made: Made, request: *mut MPI_Request) => duplicate(comm, made);
    #[cfg(has_idup_with_info)]
    "MPI_Comm_idup_with_info"(comm: MPI_Comm, info: MPI_Info, made: Made, request: *mut MPI_Request)
        => duplicate(comm, made);

    "MPI_Comm_create"(comm: MPI_Comm, group: MPI_Group, made: Made) => attach(comm, made);
    "MPI_Comm_create_group"(comm: MPI_Comm, group: MPI_Group, tag: c_int, made: Made)
        => attach(comm, made);
    "MPI_Comm_split"(comm: MPI_Comm, color: c_int, key: c_int, made: Made) => attach(comm, made);
    "MPI_Comm_split_type"(comm: MPI_Comm, kind: c_int, key: c_int, info: MPI_Info, made: Made)
        => attach(comm, made);
    "MPI_Intercomm_merge"(comm: MPI_Comm, is_high: c_int, made: Made)
        => attach(ffi::RSMPI_COMM_WORLD, made);

    "MPI_Cart_create"(comm: MPI_Comm, axes: c_int, shape: Ints, periodic: Ints, reorder: c_int, made: Made)
        => attach(comm, made);
    "MPI_Cart_sub"(comm: MPI_Comm, kept: Ints, made: Made) => attach(comm, made);
    "MPI_Graph_create"(comm: MPI_Comm, nodes: c_int, index: Ints, edges: Ints, reorder: c_int, made: Made)
        => attach(comm, made);
    "MPI_Dist_graph_create"(
        comm: MPI_Comm, nodes: c_int, sources: Ints, degrees: Ints, destinations: Ints, weights: Ints,
        info: MPI_Info, reorder: c_int, made: Made
    ) => attach(comm, made);
    "MPI_Dist_graph_create_adjacent"(
        comm: MPI_Comm, ins: c_int, sources: Ints, in_weights: Ints, outs: c_int, destinations: Ints,
        out_weights: Ints, info: MPI_Info, reorder: c_int, made: Made
    ) => attach(comm, made);
}

/// Detaches first, because another thread may be given the same handle as soon as it is free.
unsafe fn release(comm: *mut MPI_Comm, free: impl FnOnce() -> c_int) -> c_int {
    // SAFETY: the caller's promise. A null pointer is for the library to refuse.
    let attached = unsafe { comm.as_ref() }.and_then(|&handle| communicators::remove(handle));
    let code = watched(free);
    if let Some(attached) = attached.filter(|_| code != SUCCESS) {
        communicators::restore(attached);
    }
    code
}

stand_in! {
    fn "MPI_Comm_free"(comm: *mut MPI_Comm) {
        release(comm, || bare!("MPI_Comm_free"(comm)))
    }

    fn "MPI_Comm_disconnect"(comm: *mut MPI_Comm) {
        release(comm, || bare!("MPI_Comm_disconnect"(comm)))
    }
}
