//! Blocking sends, receives and probes, in which the program's thread [polls](crate::standby).

use std::ffi::{c_int, c_void};

use collecta::mpi::ffi::{self, MPI_Comm, MPI_Datatype, MPI_Message, MPI_Status};

use crate::library::{SUCCESS, real, stand_in};
use crate::standby::{advance, polling};

type Data = *mut c_void;
type Status = *mut MPI_Status;

/// Polls until a message has come, and then runs `receive`. That is not made a request, whose errors
/// MPICH would give to another communicator's handler.
#[inline(always)]
unsafe fn once_here(
    (from, tag, comm): (c_int, c_int, MPI_Comm),
    receive: impl FnOnce() -> c_int,
) -> c_int {
    // SAFETY: the caller's promise.
    let probe =
        |flag| unsafe { real!("MPI_Iprobe"(from, tag, comm, flag, ffi::RSMPI_STATUS_IGNORE)) };
    polling(probe).filter(|&code| code != SUCCESS).unwrap_or_else(receive)
}

macro_rules! sends {
    ($($name:literal($count:ty) by $start:ident;)*) => {stand_in! {$(
        fn $name(data: Data, count: $count, datatype: MPI_Datatype, to: c_int, tag: c_int, comm: MPI_Comm) {
            if !advance() {
                return real!($name(data, count, datatype, to, tag, comm));
            }
            let mut request = ffi::RSMPI_REQUEST_NULL;
            match ffi::$start(data, count, datatype, to, tag, comm, &mut request) {
                SUCCESS => ffi::PMPI_Wait(&mut request, ffi::RSMPI_STATUS_IGNORE),
                code => code,
            }
        }
    )*}};
}

macro_rules! receive {
    ($name:literal($count:ty)) => {stand_in! {
        fn $name(
            data: Data, count: $count, datatype: MPI_Datatype, from: c_int, tag: c_int, comm: MPI_Comm,
            status: Status
        ) {
            let receive = |from: c_int| real!($name(data, count, datatype, from, tag, comm, status));
            if !advance() {
                return receive(from);
            }
            // A bad argument must not wait for a message to be reported.
            match receive(ffi::RSMPI_PROC_NULL) {
                SUCCESS => once_here((from, tag, comm), || receive(from)),
                code => code,
            }
        }
    }};
}

sends! {
    "MPI_Send"(c_int) by PMPI_Isend;
    "MPI_Ssend"(c_int) by PMPI_Issend;
}
receive!("MPI_Recv"(c_int));

#[cfg(has_large_counts)]
sends! {
    "MPI_Send_c"(ffi::MPI_Count) by PMPI_Isend_c;
    "MPI_Ssend_c"(ffi::MPI_Count) by PMPI_Issend_c;
}
#[cfg(has_large_counts)]
receive!("MPI_Recv_c"(ffi::MPI_Count));

stand_in! {
    fn "MPI_Probe"(from: c_int, tag: c_int, comm: MPI_Comm, status: Status) {
        once_here((from, tag, comm), || real!("MPI_Probe"(from, tag, comm, status)))
    }

    fn "MPI_Mprobe"(from: c_int, tag: c_int, comm: MPI_Comm, message: *mut MPI_Message, status: Status) {
        once_here((from, tag, comm), || real!("MPI_Mprobe"(from, tag, comm, message, status)))
    }

    fn "MPI_Iprobe"(from: c_int, tag: c_int, comm: MPI_Comm, flag: *mut c_int, status: Status) {
        advance();
        real!("MPI_Iprobe"(from, tag, comm, flag, status))
    }
}
