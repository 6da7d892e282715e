//! The cases of the model, carried out by the MPI library's own collectives.

#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};

use collecta::algorithms::Collective::*;
use mpi::ffi::{self, MPI_Datatype, MPI_Op};
use mpi::raw::AsRaw;
use mpi::topology::{Communicator, SimpleCommunicator};

use crate::model::{Case, Operator, compose};

/// The library's collectives on the world.
pub struct Library {
    world: SimpleCommunicator,
    compose: MPI_Op,
}

unsafe extern "C" fn compose_all(
    left: *mut c_void,
    right: *mut c_void,
    len: *mut c_int,
    _: *mut MPI_Datatype,
) {
    // SAFETY: MPI passes two arrays of `len` elements of the call's type, and wants the result in
    // the second.
    unsafe {
        for index in 0..*len as usize {
            let [left, right] = [left, right].map(|array| array.cast::<u64>().add(index));
            right.write_unaligned(compose(left.read_unaligned(), right.read_unaligned()));
        }
    }
}

/// The counts and the displacements, in units of `unit`, of blocks that lie back to back.
fn blocks(counts: Vec<usize>, unit: c_int) -> (Vec<c_int>, Vec<c_int>) {
    let counts = Vec::from_iter(counts.into_iter().map(|count| count as c_int));
    let starts = (0..counts.len()).map(|end| unit * counts[..end].iter().sum::<c_int>()).collect();
    (counts, starts)
}

impl Library {
    pub fn new(world: SimpleCommunicator) -> Self {
        let mut compose = std::mem::MaybeUninit::uninit();
        // SAFETY: MPI is initialised, and it ends the job unless it writes the handle.
        unsafe {
            ffi::MPI_Op_create(Some(compose_all), 0, compose.as_mut_ptr());
            Self { world, compose: compose.assume_init() }
        }
    }

    /// This rank's result, with blocks back to back. The blocking calls would spin where ranks
    /// outnumber cores, so this tests a nonblocking one and yields.
    #[rustfmt::skip]
    pub fn result(&self, case: &Case) -> Vec<u64> {
        let (rank, root, comm) = (self.world.rank() as usize, case.root as c_int, self.world.as_raw());
        let input = case.input(rank);
        // MPI leaves this alone where the model says that a rank keeps its input.
        let mut output =
            if case.collective.has_one_buffer() { input.clone() } else { vec![0; case.result(rank).len()] };
        // Empty vectors have one address, which MPICH takes for aliasing.
        output.reserve(1);
        let (from, to) = (input.as_ptr().cast(), output.as_mut_ptr().cast());
        let (n, own) = (case.count as c_int, case.counts()[rank] as c_int);
        let unit = if case.collective == Alltoallw { size_of::<u64>() as c_int } else { 1 };
        let lists = [case.counts(), case.send_counts(rank), case.recv_counts(rank)].map(|counts| blocks(counts, unit));
        let [(counts, starts), (sends, send_starts), (recvs, recv_starts)] =
            lists.each_ref().map(|(counts, starts)| (counts.as_ptr(), starts.as_ptr()));

        // SAFETY: the buffers have the case's lengths, and they and the lists outlive the request.
        unsafe {
            let (word, mut request, mut done) = (ffi::RSMPI_UINT64_T, ffi::RSMPI_REQUEST_NULL, 0);
            let op = if case.operator == Operator::Ordered { self.compose } else { ffi::RSMPI_SUM };
            let (types, started) = (vec![word; case.ranks], &raw mut request);
            match case.collective {
                Barrier => ffi::MPI_Ibarrier(comm, started),
                Broadcast => ffi::MPI_Ibcast(to, n, word, root, comm, started),
                Gather => ffi::MPI_Igather(from, n, word, to, n, word, root, comm, started),
                Gatherv => ffi::MPI_Igatherv(from, own, word, to, counts, starts, word, root, comm, started),
                Scatter => ffi::MPI_Iscatter(from, n, word, to, n, word, root, comm, started),
                Scatterv => ffi::MPI_Iscatterv(from, counts, starts, word, to, own, word, root, comm, started),
                Allgather => ffi::MPI_Iallgather(from, n, word, to, n, word, comm, started),
                Allgatherv => ffi::MPI_Iallgatherv(from, own, word, to, counts, starts, word, comm, started),
                Alltoall => ffi::MPI_Ialltoall(from, n, word, to, n, word, comm, started),
                Alltoallv => ffi::MPI_Ialltoallv(from, sends, send_starts, word, to, recvs, recv_starts, word, comm, started),
                Alltoallw => ffi::MPI_Ialltoallw(from, sends, send_starts, types.as_ptr(), to, recvs, recv_starts, types.as_ptr(), comm, started),
                Reduce => ffi::MPI_Ireduce(from, to, n, word, op, root, comm, started),
                Allreduce => ffi::MPI_Iallreduce(from, to, n, word, op, comm, started),
                ReduceScatter => ffi::MPI_Ireduce_scatter(from, to, counts, word, op, comm, started),
                ReduceScatterBlock => ffi::MPI_Ireduce_scatter_block(from, to, n, word, op, comm, started),
                Scan => ffi::MPI_Iscan(from, to, n, word, op, comm, started),
                Exscan => ffi::MPI_Iexscan(from, to, n, word, op, comm, started),
                other => panic!("no call of the library is listed for {other}"),
            };
            while done == 0 {
                ffi::MPI_Test(started, &mut done, ffi::RSMPI_STATUS_IGNORE);
                std::thread::yield_now();
            }
        }
        output
    }
}
