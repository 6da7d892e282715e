//! The MPI library's own calls, with nothing between them and the loop.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::ptr::without_provenance_mut;

use collecta::algorithms::Collective::*;
use mpi::ffi;

use super::buffers::Buffers;
use super::case::{Case, ELEMENT};
use super::contender::{Completion, Contender, Form, root_of};
use super::work::Work;

pub struct Library {
    case: Case,
    rank: c_int,
    counts: Vec<c_int>,
    offsets: Vec<c_int>,
    byte_offsets: Vec<c_int>,
    types: Vec<ffi::MPI_Datatype>,
}

/// MPICH and the libraries derived from it have `int` handles, and Open MPI has pointers.
const IS_MPICH: bool = size_of::<ffi::MPI_Comm>() == size_of::<c_int>();
/// `MPI_IN_PLACE` is a macro that the `mpi` crate does not export.
pub const IN_PLACE: *mut c_void = without_provenance_mut(if IS_MPICH { usize::MAX } else { 1 });

/// # Safety
/// The request must be live, and this thread allowed to call MPI.
#[inline]
unsafe fn finish(request: &mut ffi::MPI_Request, completion: Completion, work: Option<Work>) {
    let mut test = || {
        let mut done = 0;
        // SAFETY: the caller's promise; a request that has completed is null, and may be tested.
        unsafe { ffi::MPI_Test(request, &mut done, ffi::RSMPI_STATUS_IGNORE) };
        done != 0
    };
    if let Some(work) = work {
        work.run(|| _ = test());
    }
    if completion == Completion::TestAndYield {
        while !test() {
            std::thread::yield_now();
        }
    } else {
        // SAFETY: as above.
        unsafe { ffi::MPI_Wait(request, ffi::RSMPI_STATUS_IGNORE) };
    }
}

impl Library {
    /// A case's buffers are short enough for every count and offset to fit.
    pub fn new(case: Case, rank: usize) -> Self {
        let offsets =
            |unit| (0..case.ranks).map(|rank| (rank * case.count * unit) as c_int).collect();
        Self {
            case,
            rank: rank as c_int,
            counts: vec![case.count as c_int; case.ranks],
            offsets: offsets(1),
            byte_offsets: offsets(ELEMENT),
            // SAFETY: a constant of the library.
            types: vec![unsafe { ffi::RSMPI_DOUBLE }; case.ranks],
        }
    }

    /// An error ends the job, by the world's error handler.
    pub fn run(
        &self,
        completion: Completion,
        &Contender { form, work, .. }: &Contender,
        buffers: &mut Buffers,
        calls: Range<usize>,
    ) {
        assert_eq!((buffers.send.len(), buffers.recv.len()), self.case.lengths());
        // SAFETY: constants of the library.
        let (world, double, sum) =
            unsafe { (ffi::RSMPI_COMM_WORLD, ffi::RSMPI_DOUBLE, ffi::RSMPI_SUM) };

        macro_rules! repeat {
            ($blocking:ident, $nonblocking:ident, |$root:pat_param| $($argument:expr),*) => {
                if completion == Completion::Blocking {
                    for $root in calls.map(root_of) {
                        // SAFETY: this is MPI's main thread, and the buffers have the case's lengths.
                        unsafe { ffi::$blocking($($argument,)* world) };
                    }
                } else {
                    for $root in calls.map(root_of) {
                        // SAFETY: as above, and the request ends before the buffers are used again.
                        unsafe {
                            let mut request = ffi::RSMPI_REQUEST_NULL;
                            ffi::$nonblocking($($argument,)* world, &mut request);
                            finish(&mut request, completion, work);
                        }
                    }
                }
            };
        }

        let send: *mut c_void = buffers.send.as_mut_ptr().cast();
        let recv: *mut c_void = buffers.recv.as_mut_ptr().cast();
        let (n, counts, types) =
            (self.case.count as c_int, self.counts.as_ptr(), self.types.as_ptr());
        let (offsets, bytes) = (self.offsets.as_ptr(), self.byte_offsets.as_ptr());
        let (rank, in_place) = (self.rank, form == Form::InPlace);
        // In place, the input lies in `recv`, but for a reduce-scatter's, which fits only `send`.
        let (source, input, scattered) =
            if in_place { (IN_PLACE, recv, send) } else { (send, send, recv) };
        let at = |root, other| if in_place && root == rank { IN_PLACE } else { other };

        match self.case.collective {
            Barrier => repeat!(MPI_Barrier, MPI_Ibarrier, |_|),
            Broadcast => repeat!(MPI_Bcast, MPI_Ibcast, |root| recv, n, double, root),
            Gather => repeat! {
                MPI_Gather, MPI_Igather, |root| at(root, send), n, double, recv, n, double, root
            },
            Gatherv => repeat! {
                MPI_Gatherv, MPI_Igatherv,
                |root| at(root, send), n, double, recv, counts, offsets, double, root
            },
            Scatter => repeat! {
                MPI_Scatter, MPI_Iscatter, |root| send, n, double, at(root, recv), n, double, root
            },
            Scatterv => repeat! {
                MPI_Scatterv, MPI_Iscatterv,
                |root| send, counts, offsets, double, at(root, recv), n, double, root
            },
            Allgather => repeat! {
                MPI_Allgather, MPI_Iallgather, |_| source, n, double, recv, n, double
            },
            Allgatherv => repeat! {
                MPI_Allgatherv, MPI_Iallgatherv, |_| source, n, double, recv, counts, offsets, double
            },
            Alltoall => repeat! {
                MPI_Alltoall, MPI_Ialltoall, |_| source, n, double, recv, n, double
            },
            Alltoallv => repeat! {
                MPI_Alltoallv, MPI_Ialltoallv,
                |_| source, counts, offsets, double, recv, counts, offsets, double
            },
            Alltoallw => repeat! {
                MPI_Alltoallw, MPI_Ialltoallw,
                |_| source, counts, bytes, types, recv, counts, bytes, types
            },
            // MPICH 4.0's blocking call crashes in place on any other root than 0.
            Reduce if IS_MPICH && completion == Completion::Blocking => repeat! {
                MPI_Reduce, MPI_Ireduce,
                |root| if root == 0 { at(root, input) } else { send }, recv, n, double, sum, root
            },
            Reduce => repeat! {
                MPI_Reduce, MPI_Ireduce, |root| at(root, input), recv, n, double, sum, root
            },
            Allreduce => repeat! {
                MPI_Allreduce, MPI_Iallreduce, |_| source, recv, n, double, sum
            },
            ReduceScatter => repeat! {
                MPI_Reduce_scatter, MPI_Ireduce_scatter, |_| source, scattered, counts, double, sum
            },
            ReduceScatterBlock => repeat! {
                MPI_Reduce_scatter_block, MPI_Ireduce_scatter_block,
                |_| source, scattered, n, double, sum
            },
            Scan => repeat! { MPI_Scan, MPI_Iscan, |_| source, recv, n, double, sum },
            Exscan => repeat! { MPI_Exscan, MPI_Iexscan, |_| source, recv, n, double, sum },
            other => unreachable!("a test benchmarks every collective, but not {other}"),
        }
    }
}
