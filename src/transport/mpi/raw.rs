//! MPI calls whose return codes are checked.

use std::ffi::{CStr, c_char, c_int};

use mpi::ffi;

use crate::{Error, ErrorKind};

/// Calls an MPI function, and turns its code into a `Result`. Needs an `unsafe` block around it.
macro_rules! call {
    ($function:ident($($argument:expr),* $(,)?)) => {
        $crate::transport::mpi::check(stringify!($function), ::mpi::ffi::$function($($argument),*))
    };
}
pub(crate) use call;

#[inline]
pub(crate) fn check(function: &str, code: c_int) -> Result<(), Error> {
    if code == ffi::MPI_SUCCESS as c_int { Ok(()) } else { Err(describe(function, code)) }
}

#[cold]
fn describe(function: &str, code: c_int) -> Error {
    let mut text = [0 as c_char; ffi::MPI_MAX_ERROR_STRING as usize + 1];
    // SAFETY: MPI writes at most `MPI_MAX_ERROR_STRING` bytes, so the last one stays NUL.
    let text = unsafe {
        ffi::MPI_Error_string(code, text.as_mut_ptr(), &mut 0);
        CStr::from_ptr(text.as_ptr()).to_string_lossy()
    };
    Error::new(ErrorKind::Transport, format_args!("{function} failed: {text}"))
}

/// A communicator that the engine made for itself.
#[derive(Clone, Copy)]
pub(crate) struct RawComm(pub ffi::MPI_Comm);

// SAFETY: MPI handles belong to the process, and the engine's thread rule governs their use.
unsafe impl Send for RawComm {}
// SAFETY: as for `Send`.
unsafe impl Sync for RawComm {}

impl RawComm {
    /// A duplicate of the world, with the world's error handler.
    ///
    /// # Safety
    /// This thread must be allowed to call MPI.
    pub unsafe fn duplicate_world() -> Result<Self, Error> {
        // SAFETY: the caller's promise.
        unsafe {
            let mut comm = ffi::RSMPI_COMM_NULL;
            call!(MPI_Comm_dup(ffi::RSMPI_COMM_WORLD, &mut comm))?;
            Ok(Self(comm))
        }
    }

    /// Whether `holds` is true on every rank. It blocks, so it is for set-up only.
    ///
    /// # Safety
    /// This thread must be allowed to call MPI.
    pub unsafe fn all(self, holds: bool) -> Result<bool, Error> {
        let (own, mut least) = (i32::from(holds), 0_i32);
        // SAFETY: the caller's promise; both buffers hold one `i32`.
        unsafe {
            call!(MPI_Allreduce(
                (&raw const own).cast(),
                (&raw mut least).cast(),
                1,
                ffi::RSMPI_INT32_T,
                ffi::RSMPI_MIN,
                self.0
            ))?;
        }
        Ok(least == 1)
    }

    /// # Safety
    /// This thread must be allowed to call MPI, and no copy of the handle may be used afterwards.
    pub unsafe fn free(mut self) {
        // SAFETY: the caller's promise. There is nothing to do about a failure.
        unsafe { ffi::MPI_Comm_free(&mut self.0) };
    }
}

/// Whether `request` has completed, which also sets it to null.
///
/// # Safety
/// This thread must be allowed to call MPI, and the request must be live or null.
pub(crate) unsafe fn test(request: &mut ffi::MPI_Request) -> Result<bool, Error> {
    let mut complete = 0;
    // SAFETY: the caller's promise.
    unsafe { call!(MPI_Test(request, &mut complete, ffi::RSMPI_STATUS_IGNORE))? };
    Ok(complete != 0)
}
