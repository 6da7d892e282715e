//! MPI's collectives: blocking, nonblocking and persistent, with `int` counts and with large ones.

use std::ffi::{c_int, c_void};
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use collecta::mpi::ffi::{self, MPI_Aint, MPI_Comm, MPI_Datatype, MPI_Op, MPI_Request};

use crate::arguments::Arguments::{self, *};
use crate::arguments::{Blocks, Share};
use crate::communicators::{find, why_not_attached};
use crate::library::{SUCCESS, bare, on_own_behalf, real, stand_in};
use crate::prepare::{Refusal, prepare};
use crate::report;
use crate::requests::Request;
use crate::running::Mode;
use crate::standby::watched;

#[derive(Clone, Copy)]
enum Form {
    Blocking,
    Nonblocking(*mut MPI_Request),
    #[cfg_attr(not(any(has_persistent, has_persistent_extension)), expect(dead_code))]
    Persistent(*mut MPI_Request),
}

/// Lets the library work, as its own collectives do. A short one of ours never calls it.
///
/// Programs also count on a barrier to deliver what peers sent before it, though MPI does not promise that.
#[inline(always)]
unsafe fn advance_library(is_barrier: bool) {
    const CALLS_PER_ADVANCE: u32 = 64;
    static CALLS: AtomicU32 = AtomicU32::new(0);
    let calls = CALLS.load(Relaxed).wrapping_add(1);
    CALLS.store(calls, Relaxed);
    if is_barrier || calls.is_multiple_of(CALLS_PER_ADVANCE) {
        // A probe that finds nothing does it, unless MPICH sees that the communicator has one rank.
        let (from, rare_tag, mut is_found): (c_int, c_int, c_int) = (0, 32_749, 0);
        // SAFETY: the caller's promise.
        unsafe {
            let (world, status) = (ffi::RSMPI_COMM_WORLD, ffi::RSMPI_STATUS_IGNORE);
            real!("MPI_Iprobe"(from, rare_tag, world, &raw mut is_found, status));
        }
    }
}

/// Gives the code to return, or nothing if the call is the library's.
#[inline(never)]
unsafe fn take(
    function: &'static str,
    comm: MPI_Comm,
    arguments: &Arguments,
    form: Form,
) -> Option<c_int> {
    // SAFETY: the caller's promise. A blocking call outlives its operation, and a request keeps its own.
    unsafe {
        let Some(attached) = find(comm) else {
            report::count_passed(|| why_not_attached(comm));
            return None;
        };
        let own = matches!(form, Form::Persistent(_)).then(|| attached.comm.duplicate());
        let result = match (prepare(attached, own.as_ref(), arguments), form) {
            (Err(Refusal::PassOn(reason)), _) => {
                report::count_passed(|| reason);
                return None;
            }
            (Err(Refusal::Fault(fault)), _) => Err(fault),
            (Ok(ref call), Form::Blocking) => on_own_behalf(|| {
                call.start(&attached.comm, Mode::Blocking).and_then(|running| call.finish(running))
            }),
            (Ok(call), Form::Nonblocking(issued) | Form::Persistent(issued)) => {
                Request::issue(function, attached, own, call, issued)
            }
        };
        report::count_taken();
        advance_library(matches!((arguments, form), (Barrier, Form::Blocking)));
        Some(result.map_or_else(|fault| fault.raise(function, comm), |()| SUCCESS))
    }
}

/// Defines every form of each collective. All have these parameters, and then the communicator.
macro_rules! collectives {
    ($($blocking:literal $nonblocking:literal $parameters:tt => $arguments:expr;)*) => {$(
        collectives!(@forms $blocking $nonblocking "" $parameters => $arguments);
        #[cfg(has_large_counts)]
        const _: () = {
            type Count = ffi::MPI_Count;
            #[allow(dead_code)]
            type Counts = *const Count;
            #[allow(dead_code)]
            type Displacements = *const MPI_Aint;
            collectives!(@forms $blocking $nonblocking "_c" $parameters => $arguments);
        };
    )*};
    (@forms $blocking:literal $nonblocking:literal $suffix:literal $parameters:tt => $arguments:expr) => {
        collectives!(@one "MPI_" $blocking $suffix, $parameters () => $arguments, Form::Blocking);
        collectives!(
            @one "MPI_" $nonblocking $suffix, $parameters (request: *mut MPI_Request)
            => $arguments, Form::Nonblocking(request)
        );
        #[cfg(has_persistent)]
        collectives!(
            @one "MPI_" $blocking "_init" $suffix, $parameters (info: ffi::MPI_Info, request: *mut MPI_Request)
            => $arguments, Form::Persistent(request)
        );
        #[cfg(has_persistent_extension)]
        collectives!(
            @one "MPIX_" $blocking "_init" $suffix, $parameters (info: ffi::MPI_Info, request: *mut MPI_Request)
            => $arguments, Form::Persistent(request)
        );
    };
    (
        @one $($name:literal)+, ($($first:ident: $first_type:ty),*) ($($last:ident: $last_type:ty),*)
        => $arguments:expr, $form:expr
    ) => {
        stand_in! {
            fn $($name)+ ($($first: $first_type,)* comm: MPI_Comm $(, $last: $last_type)*) {
                take(concat!($($name),+), comm, &$arguments, $form)
                    .unwrap_or_else(|| watched(|| bare!($($name)+ ($($first,)* comm $(, $last)*))))
            }
        }
    };
}

// The large forms have their own three.
type Count = c_int;
type Counts = *const c_int;
type Displacements = *const c_int;

type Data = *const c_void;
type Type = MPI_Datatype;
type Types = *const MPI_Datatype;

collectives!(@forms "Barrier" "Ibarrier" "" () => Barrier);

collectives! {
    "Bcast" "Ibcast" (data: Data, count: Count, datatype: Type, root: c_int)
        => Broadcast(Blocks::equal(data, count, datatype), root);

    "Gather" "Igather"
        (send: Data, sent: Count, send_type: Type, recv: Data, received: Count, recv_type: Type, root: c_int)
        => Gather(Blocks::equal(send, sent, send_type), Blocks::equal(recv, received, recv_type), root);
    "Gatherv" "Igatherv" (
        send: Data, sent: Count, send_type: Type,
        recv: Data, received: Counts, recv_at: Displacements, recv_type: Type, root: c_int
    ) => Gather(Blocks::equal(send, sent, send_type), Blocks::listed(recv, received, recv_at, recv_type), root);

    "Scatter" "Iscatter"
        (send: Data, sent: Count, send_type: Type, recv: Data, received: Count, recv_type: Type, root: c_int)
        => Scatter(Blocks::equal(send, sent, send_type), Blocks::equal(recv, received, recv_type), root);
    "Scatterv" "Iscatterv" (
        send: Data, sent: Counts, send_at: Displacements, send_type: Type,
        recv: Data, received: Count, recv_type: Type, root: c_int
    ) => Scatter(Blocks::listed(send, sent, send_at, send_type), Blocks::equal(recv, received, recv_type), root);

    "Reduce" "Ireduce" (send: Data, recv: Data, count: Count, datatype: Type, op: MPI_Op, root: c_int)
        => Reduce(Blocks::equal(send, count, datatype), Blocks::equal(recv, count, datatype), op, Share::Root(root));
    "Reduce_scatter" "Ireduce_scatter" (send: Data, recv: Data, counts: Counts, datatype: Type, op: MPI_Op)
        => ReduceScatter(Blocks::equal(send, 1, datatype), Blocks::equal(recv, 1, datatype), op, counts.into());
}

/// Defines the collectives that differ only in the value that their arguments name `$which`.
macro_rules! alike {
    ($($which:ident in [$($blocking:literal $nonblocking:literal $value:expr),+] $parameters:tt => $arguments:expr;)*) => {
        collectives! {$($(
            $blocking $nonblocking $parameters => {
                let $which = $value;
                $arguments
            };
        )+)*}
    };
}

alike! {
    share in [
        "Allreduce" "Iallreduce" Share::All,
        "Scan" "Iscan" Share::Prefix,
        "Exscan" "Iexscan" Share::ExclusivePrefix,
        "Reduce_scatter_block" "Ireduce_scatter_block" Share::EqualBlock
    ] (send: Data, recv: Data, count: Count, datatype: Type, op: MPI_Op)
        => Reduce(Blocks::equal(send, count, datatype), Blocks::equal(recv, count, datatype), op, share);

    kind in [
        "Allgather" "Iallgather" Allgather,
        "Alltoall" "Ialltoall" Alltoall,
        "Neighbor_allgather" "Ineighbor_allgather" NeighborAllgather,
        "Neighbor_alltoall" "Ineighbor_alltoall" NeighborAlltoall
    ] (send: Data, sent: Count, send_type: Type, recv: Data, received: Count, recv_type: Type)
        => kind(Blocks::equal(send, sent, send_type), Blocks::equal(recv, received, recv_type));

    kind in [
        "Allgatherv" "Iallgatherv" Allgather,
        "Neighbor_allgatherv" "Ineighbor_allgatherv" NeighborAllgather
    ] (
        send: Data, sent: Count, send_type: Type,
        recv: Data, received: Counts, recv_at: Displacements, recv_type: Type
    ) => kind(Blocks::equal(send, sent, send_type), Blocks::listed(recv, received, recv_at, recv_type));

    kind in [
        "Alltoallv" "Ialltoallv" Alltoall,
        "Neighbor_alltoallv" "Ineighbor_alltoallv" NeighborAlltoall
    ] (
        send: Data, sent: Counts, send_at: Displacements, send_type: Type,
        recv: Data, received: Counts, recv_at: Displacements, recv_type: Type
    ) => kind(
        Blocks::listed(send, sent, send_at, send_type),
        Blocks::listed(recv, received, recv_at, recv_type),
    );
}

collectives! {
    "Alltoallw" "Ialltoallw" (
        send: Data, sent: Counts, send_at: Displacements, send_types: Types,
        recv: Data, received: Counts, recv_at: Displacements, recv_types: Types
    ) => Alltoall(
        Blocks::typed(send, sent, send_at, send_types),
        Blocks::typed(recv, received, recv_at, recv_types),
    );
    "Neighbor_alltoallw" "Ineighbor_alltoallw" (
        send: Data, sent: Counts, send_at: *const MPI_Aint, send_types: Types,
        recv: Data, received: Counts, recv_at: *const MPI_Aint, recv_types: Types
    ) => NeighborAlltoall(
        Blocks::typed(send, sent, send_at, send_types),
        Blocks::typed(recv, received, recv_at, recv_types),
    );
}
