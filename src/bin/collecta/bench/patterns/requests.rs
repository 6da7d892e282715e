//! The MPI calls that the hand-written versions share, on the world and with `u64` elements.
//!
//! The benchmark calls them from MPI's main thread only. Every length fits an `int`.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::fmt;
use std::mem::MaybeUninit;

use collecta::Rank;
use mpi::ffi::{self, MPI_Comm, MPI_Datatype, MPI_Request, MPI_Status};

/// How the hand-written code waits.
#[derive(Clone, Copy, PartialEq)]
pub enum Waiting {
    InMpi,
    /// MPI's own waits may spin, which starves the peers when ranks outnumber cores.
    Yielding,
}

impl Waiting {
    pub const ALL: [Self; 2] = [Self::InMpi, Self::Yielding];

    /// Comes after a test that found nothing.
    #[inline]
    pub fn pause(self) {
        if self == Self::Yielding {
            std::thread::yield_now();
        }
    }
}

impl fmt::Display for Waiting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::InMpi { "not yielding" } else { "yielding" })
    }
}

#[inline]
pub fn world() -> MPI_Comm {
    // SAFETY: a constant of the library.
    unsafe { ffi::RSMPI_COMM_WORLD }
}

#[inline]
pub fn element() -> MPI_Datatype {
    // SAFETY: a constant of the library.
    unsafe { ffi::RSMPI_UINT64_T }
}

/// The elements in the message that `status` describes.
#[inline]
pub fn count_of(status: &MPI_Status) -> usize {
    let mut count = 0;
    // SAFETY: MPI only reads the status, and writes the count.
    unsafe { ffi::MPI_Get_count(status, element(), &mut count) };
    count as usize
}

#[inline]
pub fn blank_status() -> MPI_Status {
    // SAFETY: a status holds only integers.
    unsafe { MaybeUninit::zeroed().assume_init() }
}

/// Requests that end together. Its memory is reused from call to call.
#[derive(Default)]
pub struct Requests(Vec<MPI_Request>);

impl Requests {
    /// The place for one more request, which the caller starts.
    #[inline]
    pub fn slot(&mut self) -> &mut MPI_Request {
        let at = self.0.len();
        // SAFETY: a constant of the library.
        self.0.push(unsafe { ffi::RSMPI_REQUEST_NULL });
        &mut self.0[at]
    }

    /// # Safety
    /// `data` must stay in place and unwritten until the requests have ended.
    #[inline]
    pub unsafe fn send(&mut self, data: &[u64], to: Rank, tag: c_int) {
        let (start, count) = (data.as_ptr().cast(), data.len() as c_int);
        // SAFETY: the count is the slice's, which lasts by the caller's promise.
        unsafe { ffi::MPI_Isend(start, count, element(), to, tag, world(), self.slot()) };
    }

    /// # Safety
    /// As for [`Self::send`].
    #[inline]
    pub unsafe fn send_synchronously(&mut self, data: &[u64], to: Rank, tag: c_int) {
        let (start, count) = (data.as_ptr().cast(), data.len() as c_int);
        // SAFETY: the count is the slice's, which lasts by the caller's promise.
        unsafe { ffi::MPI_Issend(start, count, element(), to, tag, world(), self.slot()) };
    }

    /// # Safety
    /// `into` must stay in place and untouched until the requests have ended, and the message must
    /// fit it.
    #[inline]
    pub unsafe fn recv(&mut self, into: &mut [u64], from: Rank, tag: c_int) {
        let (start, count) = (into.as_mut_ptr().cast(), into.len() as c_int);
        // SAFETY: the count is the slice's, which lasts by the caller's promise.
        unsafe { ffi::MPI_Irecv(start, count, element(), from, tag, world(), self.slot()) };
    }

    /// Whether all have ended. They are then forgotten.
    #[inline]
    pub fn test_all(&mut self) -> bool {
        // SAFETY: the library's constant for no statuses.
        unsafe { self.test(ffi::RSMPI_STATUSES_IGNORE) }
    }

    #[inline]
    pub fn wait_all(&mut self, waiting: Waiting) {
        // SAFETY: the library's constant for no statuses.
        unsafe { self.wait(waiting, ffi::RSMPI_STATUSES_IGNORE) }
    }

    /// As [`Self::wait_all`], and leaves a status for each request in `statuses`.
    #[inline]
    pub fn wait_for_statuses(&mut self, waiting: Waiting, statuses: &mut Vec<MPI_Status>) {
        statuses.resize(self.0.len(), blank_status());
        // SAFETY: there is now a status for each request.
        unsafe { self.wait(waiting, statuses.as_mut_ptr()) }
    }

    /// # Safety
    /// `statuses` must have room for all requests, or be `MPI_STATUSES_IGNORE`.
    #[inline]
    unsafe fn test(&mut self, statuses: *mut MPI_Status) -> bool {
        let mut done = 0;
        // SAFETY: each request is live or null, and the caller answers for the statuses.
        unsafe {
            ffi::MPI_Testall(self.0.len() as c_int, self.0.as_mut_ptr(), &mut done, statuses)
        };
        if done != 0 {
            self.0.clear();
        }
        done != 0
    }

    /// # Safety
    /// As for [`Self::test`].
    #[inline]
    unsafe fn wait(&mut self, waiting: Waiting, statuses: *mut MPI_Status) {
        if waiting == Waiting::InMpi {
            // SAFETY: each request is live or null, and the caller answers for the statuses.
            unsafe { ffi::MPI_Waitall(self.0.len() as c_int, self.0.as_mut_ptr(), statuses) };
            return self.0.clear();
        }
        // SAFETY: the caller's promise.
        while !unsafe { self.test(statuses) } {
            waiting.pause();
        }
    }
}
