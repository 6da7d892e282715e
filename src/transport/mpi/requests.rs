//! Posted MPI requests, tested as one batch.

use std::ffi::c_int;

use mpi::ffi;

use super::raw::check;
use crate::Error;

/// Requests, each with what it is for. The purposes own or name the memory that MPI is using.
pub(super) struct Requests<P> {
    handles: Vec<ffi::MPI_Request>,
    purposes: Vec<P>,
    indices: Vec<c_int>,
    statuses: Vec<ffi::MPI_Status>,
}

impl<P> Drop for Requests<P> {
    fn drop(&mut self) {
        // Any that are left after a failed shutdown are still MPI's.
        self.purposes.drain(..).for_each(std::mem::forget);
    }
}

impl<P> Requests<P> {
    pub fn with_capacity(capacity: usize) -> Self {
        Self {
            handles: Vec::with_capacity(capacity),
            purposes: Vec::with_capacity(capacity),
            indices: Vec::with_capacity(capacity),
            statuses: Vec::with_capacity(capacity),
        }
    }

    pub fn len(&self) -> usize {
        self.handles.len()
    }

    pub fn push(&mut self, handle: ffi::MPI_Request, purpose: P) {
        self.handles.push(handle);
        self.purposes.push(purpose);
    }

    pub fn purposes(&self) -> &[P] {
        &self.purposes
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = (&mut ffi::MPI_Request, &mut P)> {
        self.handles.iter_mut().zip(&mut self.purposes)
    }

    /// Moves the purposes of the requests that MPI has let go of to `ended`, each with whether it
    /// was cancelled.
    ///
    /// # Safety
    /// This thread must be allowed to call MPI, and every handle must be live.
    pub unsafe fn test(
        &mut self,
        ended: &mut Vec<(P, Result<bool, Error>)>,
        may_be_cancelled: impl Fn(&P) -> bool,
    ) -> Result<(), Error> {
        let posted = self.handles.len();
        self.indices.resize(posted, 0);
        // SAFETY: a status is plain integers.
        self.statuses.resize(posted, unsafe { std::mem::zeroed() });
        let mut count = 0;
        // SAFETY: the caller's promise; the three arrays are `posted` long.
        let code = unsafe {
            ffi::MPI_Testsome(
                posted as c_int,
                self.handles.as_mut_ptr(),
                &mut count,
                self.indices.as_mut_ptr(),
                self.statuses.as_mut_ptr(),
            )
        };
        // MPICH fills the error fields only when this says that one of them is set.
        let errors_in_statuses = code == ffi::MPI_ERR_IN_STATUS as c_int;
        if !errors_in_statuses {
            check("MPI_Testsome", code)?;
        }
        let count = usize::try_from(count).unwrap_or(0);
        let first = ended.len();
        // From the highest index down, so that no removal moves a request that is still to go.
        for (index, status) in self.indices[..count].iter().zip(&mut self.statuses) {
            status.MPI_TAG = *index;
        }
        self.statuses[..count].sort_unstable_by_key(|status| std::cmp::Reverse(status.MPI_TAG));
        for status in &self.statuses[..count] {
            let result =
                if errors_in_statuses { check("a transfer", status.MPI_ERROR) } else { Ok(()) };
            self.handles.swap_remove(status.MPI_TAG as usize);
            let (purpose, mut was_cancelled) =
                (self.purposes.swap_remove(status.MPI_TAG as usize), 0);
            if may_be_cancelled(&purpose) {
                // SAFETY: MPI filled the status, and keeps this fact apart from the tag.
                unsafe { ffi::MPI_Test_cancelled(status, &mut was_cancelled) };
            }
            ended.push((purpose, result.map(|()| was_cancelled != 0)));
        }
        ended[first..].reverse();
        Ok(())
    }
}
