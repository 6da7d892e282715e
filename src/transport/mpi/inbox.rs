//! Parcels on their way in.
//!
//! Each is probed before it is received, so it cannot overrun its buffer, and one whose sender is
//! slow holds up only the later ones of that sender.

use std::collections::VecDeque;
use std::mem::MaybeUninit;

use mpi::ffi;

use super::parcel::{Parcel, ParcelPool};
use super::{FRAME_TAG, RawComm, call, test};
use crate::Error;
use crate::transport::{Event, ProcessId};

struct Arriving {
    from: ProcessId,
    request: ffi::MPI_Request,
    parcel: Parcel,
    len: usize,
}

pub(super) struct Inbox {
    arriving: VecDeque<Arriving>,
    /// The parcel that has arrived, with its sender and the offset of its next frame.
    unpacking: Option<(ProcessId, Parcel, usize)>,
}

impl Drop for Inbox {
    fn drop(&mut self) {
        // Any that are left after a failed shutdown are still MPI's to write.
        self.arriving.drain(..).for_each(std::mem::forget);
    }
}

impl Inbox {
    /// Bounds the posted receives.
    const CAPACITY: usize = 64;

    pub fn new() -> Self {
        Self { arriving: VecDeque::with_capacity(Self::CAPACITY), unpacking: None }
    }

    pub fn is_empty(&self) -> bool {
        self.arriving.is_empty() && self.unpacking.is_none()
    }

    /// Reports the next frame of the parcel that has arrived. Returns whether there was a parcel.
    pub fn unpack(&mut self, pool: &mut ParcelPool, sink: &mut dyn FnMut(Event<'_>)) -> bool {
        let Some((from, parcel, offset)) = self.unpacking.take() else { return false };
        // An empty one only confirms the earlier ones, at shutdown.
        let next = parcel.frame_at(offset).map(|(header, payload, next)| {
            sink(Event::Frame { from, header: &header, payload });
            next
        });
        match next.filter(|&next| next < parcel.bytes.len()) {
            Some(next) => self.unpacking = Some((from, parcel, next)),
            None => pool.give(parcel),
        }
        true
    }

    /// Looks for the next parcel to unpack, once the last has been.
    ///
    /// # Safety
    /// This thread must be allowed to call MPI, and `comm` must be live.
    pub unsafe fn receive(&mut self, comm: RawComm, pool: &mut ParcelPool) -> Result<(), Error> {
        if self.arriving.len() < Self::CAPACITY {
            // SAFETY: the caller's promise.
            unsafe { self.probe(comm, pool)? };
        }
        for position in 0..self.arriving.len() {
            let from = self.arriving[position].from;
            if self.arriving.iter().take(position).any(|earlier| earlier.from == from) {
                continue;
            }
            // SAFETY: the request is live until a test completes it or fails.
            let outcome = unsafe { test(&mut self.arriving[position].request) };
            if matches!(outcome, Ok(false)) {
                continue;
            }
            let Some(Arriving { mut parcel, len, .. }) = self.arriving.remove(position) else {
                break;
            };
            if outcome.is_err() {
                // MPI may not have let go of it.
                std::mem::forget(parcel);
                return outcome.map(drop);
            }
            // SAFETY: MPI has written the probed length, for which there was capacity.
            unsafe { parcel.bytes.set_len(len) };
            self.unpacking = Some((from, parcel, 0));
            break;
        }
        Ok(())
    }

    /// # Safety
    /// As for [`Inbox::receive`].
    unsafe fn probe(&mut self, comm: RawComm, pool: &mut ParcelPool) -> Result<(), Error> {
        // SAFETY: the caller may call MPI. The status is filled when `found` is set. The buffer has
        // capacity for the probed length, and stays in `arriving` until the request ends.
        unsafe {
            let (mut found, mut message, mut status) =
                (0, ffi::RSMPI_MESSAGE_NULL, MaybeUninit::zeroed());
            call!(MPI_Improbe(
                ffi::RSMPI_ANY_SOURCE,
                FRAME_TAG,
                comm.0,
                &mut found,
                &mut message,
                status.as_mut_ptr()
            ))?;
            if found == 0 {
                return Ok(());
            }
            let (status, mut len, mut request) = (status.assume_init(), 0, ffi::RSMPI_REQUEST_NULL);
            call!(MPI_Get_count(&status, ffi::RSMPI_UINT8_T, &mut len))?;
            let mut parcel = pool.take();
            parcel.bytes.reserve(len as usize);
            call!(MPI_Imrecv(
                parcel.bytes.as_mut_ptr().cast(),
                len,
                ffi::RSMPI_UINT8_T,
                &mut message,
                &mut request
            ))?;
            let from = ProcessId(status.MPI_SOURCE as u32);
            self.arriving.push_back(Arriving { from, request, parcel, len: len as usize });
        }
        Ok(())
    }
}
