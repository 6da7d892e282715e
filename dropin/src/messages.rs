//! Blocking sends, receives and probes, in which the program's thread [polls](crate::standby).

use std::ffi::{c_int, c_void};

use collecta::mpi::ffi::{self, MPI_Comm, MPI_Datatype, MPI_Message, MPI_Request, MPI_Status};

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

/// Runs `meanwhile` while the send that `start` makes is under way.
unsafe fn sending(
    start: impl FnOnce(*mut MPI_Request) -> c_int,
    meanwhile: impl FnOnce() -> c_int,
) -> c_int {
    // SAFETY: the caller's promise.
    unsafe {
        let mut request = ffi::RSMPI_REQUEST_NULL;
        let code = start(&mut request);
        if code != SUCCESS {
            return code;
        }
        let code = meanwhile();
        let sent = ffi::PMPI_Wait(&mut request, ffi::RSMPI_STATUS_IGNORE);
        if code == SUCCESS { sent } else { code }
    }
}

macro_rules! sends {
    ($($name:literal($count:ty) by $start:ident;)*) => {stand_in! {$(
        fn $name(data: Data, count: $count, datatype: MPI_Datatype, to: c_int, tag: c_int, comm: MPI_Comm) {
            if !advance() {
                return real!($name(data, count, datatype, to, tag, comm));
            }
            sending(|request| ffi::$start(data, count, datatype, to, tag, comm, request), || SUCCESS)
        }
    )*}};
}

macro_rules! receives {
    ($receive:literal($count:ty), $both:literal() by $start:ident) => {stand_in! {
        fn $receive(
            data: Data, count: $count, datatype: MPI_Datatype, from: c_int, tag: c_int, comm: MPI_Comm,
            status: Status
        ) {
            once_here((from, tag, comm), || real!($receive(data, count, datatype, from, tag, comm, status)))
        }

        fn $both(
            send: Data, sent: $count, send_type: MPI_Datatype, to: c_int, send_tag: c_int,
            recv: Data, room: $count, recv_type: MPI_Datatype, from: c_int, tag: c_int,
            comm: MPI_Comm, status: Status
        ) {
            if !advance() {
                return real!($both(send, sent, send_type, to, send_tag, recv, room, recv_type, from, tag, comm, status));
            }
            let receive = || real!($receive(recv, room, recv_type, from, tag, comm, status));
            sending(
                |request| ffi::$start(send, sent, send_type, to, send_tag, comm, request),
                || once_here((from, tag, comm), receive),
            )
        }
    }};
}

sends! {
    "MPI_Send"(c_int) by PMPI_Isend;
    "MPI_Ssend"(c_int) by PMPI_Issend;
}
receives!("MPI_Recv"(c_int), "MPI_Sendrecv"() by PMPI_Isend);

#[cfg(has_large_counts)]
sends! {
    "MPI_Send_c"(ffi::MPI_Count) by PMPI_Isend_c;
    "MPI_Ssend_c"(ffi::MPI_Count) by PMPI_Issend_c;
}
#[cfg(has_large_counts)]
receives!("MPI_Recv_c"(ffi::MPI_Count), "MPI_Sendrecv_c"() by PMPI_Isend_c);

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
