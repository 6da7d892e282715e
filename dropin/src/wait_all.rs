//! `MPI_Waitall` for the library's own requests, which tests and does not block while the engine is busy.
//!
//! In MPICH 4.0, `MPI_Testall` fails on arrays that a wait takes, and `MPI_Testsome` reports a persistent
//! collective anew in each call. So this calls the latter on a copy, from which it strikes what has ended.

use std::ffi::c_int;

use collecta::mpi::ffi::{self, MPI_Request, MPI_Status};

use crate::deferral::in_library;
use crate::library::{IN_STATUS, SUCCESS, bare, real};

/// Some of the library's requests advance only when they are tested, and a peer may need them to.
#[inline(always)]
pub unsafe fn wait_for_theirs(
    count: c_int,
    handles: *mut MPI_Request,
    statuses: *mut MPI_Status,
    mut is_busy: impl FnMut() -> bool,
) -> c_int {
    // SAFETY: the caller's promise. A null pointer is for the library to refuse.
    unsafe {
        let is_valid = count > 0
            && !handles.is_null()
            && (!statuses.is_null() || statuses == ffi::RSMPI_STATUSES_IGNORE);
        if is_valid && is_busy() {
            let handles = std::slice::from_raw_parts_mut(handles, count as usize);
            test_then_wait(handles, statuses, &mut is_busy)
        } else {
            real!("MPI_Waitall"(count, handles, statuses))
        }
    }
}

unsafe fn test_then_wait(
    handles: &mut [MPI_Request],
    statuses: *mut MPI_Status,
    is_busy: &mut dyn FnMut() -> bool,
) -> c_int {
    let (len, count) = (handles.len(), handles.len() as c_int);
    // SAFETY: the caller's promise. A status is plain integers, and both lists have room for all.
    unsafe {
        let has_statuses = statuses != ffi::RSMPI_STATUSES_IGNORE;
        let (mut left, mut places) = (handles.to_vec(), vec![0 as c_int; len]);
        let mut found = vec![std::mem::zeroed::<MPI_Status>(); len];
        let (mut ended, mut has_failed, mut number) = (Vec::new(), false, 0);
        while number != ffi::RSMPI_UNDEFINED && is_busy() {
            // The program's array must be up to date before a handler runs.
            let code = in_library(|| {
                number = ffi::RSMPI_UNDEFINED;
                let lists = (left.as_mut_ptr(), places.as_mut_ptr(), found.as_mut_ptr());
                let code = bare!("MPI_Testsome"(count, lists.0, &raw mut number, lists.1, lists.2));
                for (&place, &status) in places.iter().zip(&found).take(number.max(0) as usize) {
                    let place = place as usize;
                    handles[place] = std::mem::replace(&mut left[place], ffi::RSMPI_REQUEST_NULL);
                    let own = if code == SUCCESS { SUCCESS } else { status.MPI_ERROR };
                    ended.extend(
                        has_statuses.then_some((place, MPI_Status { MPI_ERROR: own, ..status })),
                    );
                }
                code
            });
            if code != SUCCESS && code != IN_STATUS {
                return code;
            }
            has_failed |= code == IN_STATUS;
        }
        // It gives those that have ended the empty status.
        let code = real!("MPI_Waitall"(count, handles.as_mut_ptr(), statuses));
        if has_failed && has_statuses && code == SUCCESS {
            (0..len).for_each(|place| (*statuses.add(place)).MPI_ERROR = SUCCESS);
        }
        ended.into_iter().for_each(|(place, status)| *statuses.add(place) = status);
        if has_failed && code == SUCCESS { IN_STATUS } else { code }
    }
}
