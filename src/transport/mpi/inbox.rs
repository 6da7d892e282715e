//! Frames on their way in.
//!
//! Each is probed before it is received, so it cannot overrun its buffer, and a frame whose sender
//! is slow holds up only the later frames of that sender.

use std::collections::VecDeque;
use std::mem::MaybeUninit;

use mpi::ffi;

use super::{FRAME_TAG, FramePool, RawComm, call, test};
use crate::Error;
use crate::transport::{Event, Header, ProcessId};

struct Arriving {
    from: ProcessId,
    request: ffi::MPI_Request,
    bytes: Vec<u8>,
    len: usize,
}

pub(super) struct Inbox {
    arriving: VecDeque<Arriving>,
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
        Self { arriving: VecDeque::with_capacity(Self::CAPACITY) }
    }

    pub fn is_empty(&self) -> bool {
        self.arriving.is_empty()
    }

    /// Reports at most one frame.
    ///
    /// # Safety
    /// This thread must be allowed to call MPI, and `comm` must be live.
    pub unsafe fn poll(
        &mut self,
        comm: RawComm,
        pool: &mut FramePool,
        sink: &mut dyn FnMut(Event<'_>),
    ) -> Result<(), Error> {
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
            let Some(mut frame) = self.arriving.remove(position) else { break };
            if outcome.is_err() {
                // MPI may not have let go of it.
                std::mem::forget(frame.bytes);
                return outcome.map(drop);
            }
            // SAFETY: MPI has written the probed length, for which there was capacity.
            unsafe { frame.bytes.set_len(frame.len) };
            // A frame without a header only confirms the earlier ones, at shutdown.
            if let Some((header, payload)) = frame.bytes.split_at_checked(size_of::<Header>()) {
                sink(Event::Frame { from, header: &bytemuck::pod_read_unaligned(header), payload });
            }
            pool.give(frame.bytes);
            break;
        }
        Ok(())
    }

    /// # Safety
    /// As for [`Inbox::poll`].
    unsafe fn probe(&mut self, comm: RawComm, pool: &mut FramePool) -> Result<(), Error> {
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
            let mut bytes = pool.take();
            bytes.reserve(len as usize);
            call!(MPI_Imrecv(
                bytes.as_mut_ptr().cast(),
                len,
                ffi::RSMPI_UINT8_T,
                &mut message,
                &mut request
            ))?;
            let from = ProcessId(status.MPI_SOURCE as u32);
            self.arriving.push_back(Arriving { from, request, bytes, len: len as usize });
        }
        Ok(())
    }
}
