//! Measures the link between nodes, in a few milliseconds.

use std::ffi::c_int;
use std::time::{Duration, Instant};

use mpi::ffi;

use super::raw::{RawComm, call, test};
use crate::Error;
use crate::algorithms::LinkClass;

/// A round trip through two kernels' TCP takes longer than this, and one over a fabric does not.
const FABRIC_ROUND_TRIP: Duration = Duration::from_micros(7);
const LONG_LEN: usize = 128 << 10;
/// A link is slow if the long message takes this much more than a short one, as at 2 Gbit/s.
const SLOW_TRANSFER: Duration = Duration::from_micros(600);
/// Only the best try counts, since a rank may lose its core at any time. Each kind of message is
/// tried until it is fast, or until this much time or this many tries are spent.
const TIME_TO_SPEND: Duration = Duration::from_millis(10);
const TRIES: std::ops::Range<usize> = 2..100;

const TAG: c_int = 0;

/// Waits for a request without keeping the core, which the ranks that measure may need.
///
/// # Safety
/// This thread must be allowed to call MPI, and the request be live.
unsafe fn finish(mut request: ffi::MPI_Request, spins: usize) -> Result<(), Error> {
    for tests in 0.. {
        // SAFETY: the caller's promise.
        if unsafe { test(&mut request)? } {
            break;
        }
        if tests >= spins {
            std::thread::yield_now();
        }
    }
    Ok(())
}

/// The class of the link from rank 0 to `far`, on all ranks. Collective.
///
/// # Safety
/// This thread must be allowed to call MPI, and nothing else may be using the communicator.
pub(super) unsafe fn measure(comm: RawComm, rank: usize, far: usize) -> Result<LinkClass, Error> {
    const CLASSES: [LinkClass; 3] = [LinkClass::Fabric, LinkClass::Ethernet, LinkClass::Slow];
    // MPI may keep these after an error, and then they are leaked.
    let mut data =
        std::mem::ManuallyDrop::new(vec![
            0_u8;
            if rank == 0 || rank == far { LONG_LEN } else { 1 }
        ]);
    // SAFETY: the caller's promise. No message is longer than the data, and all requests are ended.
    unsafe {
        let (start, byte, mut request) =
            (data.as_mut_ptr(), ffi::RSMPI_UINT8_T, ffi::RSMPI_REQUEST_NULL);
        let send = |to: usize, len: usize| {
            let mut request = ffi::RSMPI_REQUEST_NULL;
            call!(MPI_Isend(
                start.cast(),
                len as c_int,
                byte,
                to as c_int,
                TAG,
                comm.0,
                &mut request
            ))?;
            finish(request, 16)
        };
        let receive = |from: usize| {
            let mut request = ffi::RSMPI_REQUEST_NULL;
            call!(MPI_Irecv(
                start.cast(),
                LONG_LEN as c_int,
                byte,
                from as c_int,
                TAG,
                comm.0,
                &mut request
            ))?;
            finish(request, 16)
        };
        if rank == 0 {
            let best_time = |len, fast| {
                let (began, mut best) = (Instant::now(), Duration::MAX);
                for tries in 0..TRIES.end {
                    if best < fast || tries >= TRIES.start && began.elapsed() > TIME_TO_SPEND {
                        break;
                    }
                    let sent = Instant::now();
                    send(far, len).and_then(|()| receive(far))?;
                    best = best.min(sent.elapsed());
                }
                Ok::<_, Error>(best)
            };
            // The first message makes the connection.
            send(far, 1).and_then(|()| receive(far))?;
            let round_trip = best_time(1, FABRIC_ROUND_TRIP)?;
            let is_slow =
                best_time(LONG_LEN, round_trip + SLOW_TRANSFER)? >= round_trip + SLOW_TRANSFER;
            // The far rank answers each message that starts with 0.
            start.write(1);
            send(far, 1)?;
            start.write(if is_slow { 2 } else { u8::from(round_trip >= FABRIC_ROUND_TRIP) });
        } else if rank == far {
            while receive(0).map(|()| start.read() == 0)? {
                send(0, 0)?;
            }
        }
        call!(MPI_Ibcast(start.cast(), 1, byte, 0, comm.0, &mut request))?;
        finish(request, 0)?;
    }
    Ok(CLASSES[usize::from(std::mem::ManuallyDrop::into_inner(data)[0])])
}
