//! The MPI shared window that holds the queues.

use std::ffi::c_void;
use std::ptr;

use mpi::ffi;

use super::pacing::Pacing;
use super::ring::{Consumer, Producer};
use super::{Lane, Lanes, PAGE, queue_len};
use crate::Error;
use crate::transport::ProcessId;
use crate::transport::mpi::{RawComm, call};

/// The queues into one process, and room to align them: Open MPI's base is not page-aligned.
pub(super) fn segment_len(processes: usize, queue_len: usize) -> usize {
    (processes - 1) * queue_len + PAGE
}

/// Owns the memory of a process's [`Lanes`].
pub(crate) struct Window(ffi::MPI_Win);

// SAFETY: MPI handles belong to the process, and the engine's thread rule governs their use.
unsafe impl Send for Window {}

impl Window {
    /// Collective over `node`, whose ranks are `processes`. All of them get queues, or none.
    ///
    /// # Safety
    /// This thread must be allowed to call MPI, and the lanes must be dropped before `free`.
    pub unsafe fn open(
        node: RawComm,
        processes: &[ProcessId],
        me: usize,
    ) -> Result<Option<(Self, Lanes)>, Error> {
        let Some(queue_len) = queue_len(processes.len()) else { return Ok(None) };
        let segment_len = segment_len(processes.len(), queue_len);
        // SAFETY: the caller may call MPI, and every pointer is to a local of the right type.
        unsafe {
            if !node.all(has_room(segment_len * processes.len()))? {
                return Ok(None);
            }
            let mut window = ffi::RSMPI_WIN_NULL;
            let mut own = ptr::null_mut::<c_void>();
            let allocated = call!(MPI_Win_allocate_shared(
                segment_len as ffi::MPI_Aint,
                1,
                ffi::RSMPI_INFO_NULL,
                node.0,
                (&raw mut own).cast(),
                &mut window
            ));
            // Freeing is collective, so a window that only some ranks got has to be leaked.
            if !node.all(allocated.is_ok())? {
                return Ok(None);
            }
            let window = Self(window);
            // A window does not inherit its communicator's handler: its errors start out fatal.
            let segments: Result<Vec<_>, _> =
                call!(MPI_Win_set_errhandler(window.0, ffi::RSMPI_ERRORS_RETURN))
                    .and_then(|()| (0..processes.len()).map(|rank| window.segment(rank)).collect());
            if let Ok(segments) = &segments {
                segments[me].write_bytes(0, segment_len - PAGE);
            }
            // This also keeps every producer back until its queue is zeroed.
            std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
            let (true, Ok(segments)) = (node.all(segments.is_ok())?, segments) else {
                window.free();
                return Ok(None);
            };
            let queue = |from: usize, to: usize| {
                segments[to].add((from - usize::from(from > to)) * queue_len)
            };
            let lanes = (0..processes.len()).filter(|&peer| peer != me).map(|peer| Lane {
                peer: processes[peer],
                pacing: Pacing::new(),
                readable: true,
                // Each queue is zeroed, page-aligned, and has this one producer and one consumer.
                outgoing: Producer::new(queue(me, peer), queue_len),
                incoming: Consumer::new(queue(peer, me), queue_len),
            });
            Ok(Some((window, Lanes(lanes.collect()))))
        }
    }

    /// The first page boundary of a rank's memory. Mappings are page-aligned, so every process
    /// finds the same byte.
    ///
    /// # Safety
    /// This thread must be allowed to call MPI.
    unsafe fn segment(&self, rank: usize) -> Result<*mut u8, Error> {
        let (mut len, mut unit, mut base) = (0, 0, ptr::null_mut::<u8>());
        // SAFETY: the window is live, and the pointers are to locals.
        unsafe {
            call!(MPI_Win_shared_query(
                self.0,
                rank as i32,
                &mut len,
                &mut unit,
                (&raw mut base).cast()
            ))?;
        }
        Ok(base.map_addr(|address| address.next_multiple_of(PAGE)))
    }

    /// Collective over the node.
    ///
    /// # Safety
    /// This thread must be allowed to call MPI, and the lanes must be gone.
    pub unsafe fn free(mut self) {
        // SAFETY: the caller's promise. There is nothing to do about a failure.
        unsafe { ffi::MPI_Win_free(&mut self.0) };
    }
}

/// Whether the file system behind shared windows can hold `len` bytes. A window that it cannot
/// hold may still be granted, and then kills the process when touched.
fn has_room(len: usize) -> bool {
    let mut space = std::mem::MaybeUninit::<libc::statvfs>::uninit();
    // SAFETY: the path ends in NUL, and `space` is read only if the call filled it.
    unsafe {
        libc::statvfs(c"/dev/shm".as_ptr(), space.as_mut_ptr()) != 0 || {
            let space = space.assume_init();
            u128::from(space.f_bavail) * u128::from(space.f_frsize) >= 2 * len as u128
        }
    }
}
