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

/// An MPI communicator.
#[derive(Clone, Copy)]
pub(crate) struct RawComm(pub ffi::MPI_Comm);

// SAFETY: MPI handles belong to the process, and the engine's thread rule governs their use.
unsafe impl Send for RawComm {}
// SAFETY: as for `Send`.
unsafe impl Sync for RawComm {}

impl RawComm {
    /// A new communicator of the same ranks, with the same error handler. Unlike a duplicate it
    /// copies no attributes, so none of the program's callbacks runs.
    ///
    /// # Safety
    /// Here and below, this thread must be allowed to call MPI, and the communicator be live.
    pub unsafe fn twin(self) -> Result<Self, Error> {
        // SAFETY: the caller's promise.
        unsafe {
            let (mut group, mut twin) = (ffi::RSMPI_GROUP_NULL, ffi::RSMPI_COMM_NULL);
            call!(MPI_Comm_group(self.0, &mut group))?;
            let made = call!(MPI_Comm_create(self.0, group, &mut twin));
            ffi::MPI_Group_free(&mut group);
            made.map(|()| Self(twin))
        }
    }

    /// This process's rank, and the number of ranks.
    ///
    /// # Safety
    /// As above.
    pub unsafe fn rank_and_size(self) -> Result<(usize, usize), Error> {
        let (mut rank, mut size) = (0, 0);
        // SAFETY: the caller's promise.
        unsafe {
            call!(MPI_Comm_rank(self.0, &mut rank))?;
            call!(MPI_Comm_size(self.0, &mut size))?;
        }
        Ok((rank as usize, size as usize))
    }

    /// The ranks in `other` of this communicator's, if it has them all.
    ///
    /// # Safety
    /// As above, for both.
    pub unsafe fn ranks_in(self, other: Self) -> Result<Option<Vec<u32>>, Error> {
        // SAFETY: the caller's promise; both arrays have an entry for each rank.
        unsafe {
            let size = self.rank_and_size()?.1 as c_int;
            let (ranks, mut found) = (Vec::from_iter(0..size), vec![0; size as usize]);
            let [mut own, mut others] = [ffi::RSMPI_GROUP_NULL; 2];
            call!(MPI_Comm_group(self.0, &mut own))?;
            call!(MPI_Comm_group(other.0, &mut others))?;
            let translated = call!(MPI_Group_translate_ranks(
                own,
                size,
                ranks.as_ptr(),
                others,
                found.as_mut_ptr()
            ));
            ffi::MPI_Group_free(&mut own);
            ffi::MPI_Group_free(&mut others);
            translated.map(|()| found.into_iter().map(|rank| u32::try_from(rank).ok()).collect())
        }
    }

    /// Every rank's value. It blocks, so it is for set-up only.
    ///
    /// # Safety
    /// As above.
    pub unsafe fn gather_all<T: bytemuck::Pod>(self, own: T) -> Result<Vec<T>, Error> {
        // SAFETY: the caller's promise; there is room for a value from each rank.
        unsafe {
            let (mut all, len, byte) =
                (vec![own; self.rank_and_size()?.1], size_of::<T>() as c_int, ffi::RSMPI_UINT8_T);
            call!(MPI_Allgather(
                (&raw const own).cast(),
                len,
                byte,
                all.as_mut_ptr().cast(),
                len,
                byte,
                self.0
            ))?;
            Ok(all)
        }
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
