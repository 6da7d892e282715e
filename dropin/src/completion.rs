//! Every call that starts, waits for, tests or frees requests, of which some may be the drop-in's.
//!
//! The library is given the whole array each time. It takes our handles for inactive ones, and so
//! deals with its own alone.

use std::ffi::c_int;

use collecta::mpi::ffi::{self, MPI_Request, MPI_Status};

use crate::library::{IN_STATUS, SUCCESS, real, stand_in};
use crate::packing::with_endless_request;
use crate::requests::{Request, active_among, find};
use crate::standby::{advance, polling};
use crate::wait_all::wait_for_theirs;

type Handles = *mut MPI_Request;
type Statuses = *mut MPI_Status;
type Int = *mut c_int;

/// What a test does with a request that has ended.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Then {
    Complete,
    /// As `MPI_Request_get_status` does.
    Keep,
}

/// An array of requests, and those in it that are ours and active.
struct Mixed {
    handles: Handles,
    ours: Vec<(usize, &'static Request)>,
    then: Then,
}

impl Mixed {
    #[inline]
    unsafe fn new(count: c_int, handles: Handles, then: Then) -> Self {
        advance();
        // SAFETY: the caller's promise.
        Self { handles, ours: unsafe { active_among(count, handles) }, then }
    }

    /// Gives the code of one of ours, whose status becomes the empty one.
    unsafe fn settle(
        &self,
        (place, request): &(usize, &'static Request),
        status: Statuses,
    ) -> c_int {
        // SAFETY: the caller's promise.
        unsafe {
            clear(status);
            if self.then == Then::Keep {
                SUCCESS
            } else {
                request.complete(self.handles.add(*place))
            }
        }
    }

    /// Settles some of ours after the library returned `code`, and gives the code for them all.
    /// Each has the place of its status, of which there are `count` in the end.
    unsafe fn settle_many<'a>(
        &self,
        ended: impl Iterator<Item = (usize, &'a (usize, &'static Request))>,
        (statuses, count): (Statuses, c_int),
        mut code: c_int,
    ) -> c_int {
        // SAFETY: the caller's promise.
        unsafe {
            let has_statuses = statuses != ffi::RSMPI_STATUSES_IGNORE;
            for (place, one) in ended {
                let status =
                    if has_statuses { statuses.add(place) } else { ffi::RSMPI_STATUS_IGNORE };
                let own = self.settle(one, status);
                if own != SUCCESS && code == SUCCESS {
                    // The error fields are set only together with this code.
                    code = IN_STATUS;
                    for place in (0..count as usize).filter(|_| has_statuses) {
                        (*statuses.add(place)).MPI_ERROR = SUCCESS;
                    }
                }
                if has_statuses && code == IN_STATUS {
                    (*status).MPI_ERROR = own;
                }
            }
        }
        code
    }

    unsafe fn settle_all(&self, count: c_int, statuses: Statuses, code: c_int) -> c_int {
        if code != SUCCESS && code != IN_STATUS {
            return code;
        }
        // SAFETY: the caller's promise.
        unsafe {
            self.settle_many(self.ours.iter().map(|one| (one.0, one)), (statuses, count), code)
        }
    }

    unsafe fn wait_all(&self, count: c_int, statuses: Statuses) -> c_int {
        // SAFETY: the caller's promise.
        unsafe {
            let mut left = self.ours.iter().peekable();
            let is_busy = || {
                while left.next_if(|(_, request)| request.has_ended()).is_some() {}
                left.peek().is_some() || advance()
            };
            let code = match self.ours.len() == count as usize {
                true => SUCCESS,
                false => wait_for_theirs(count, self.handles, statuses, is_busy),
            };
            self.settle_all(count, statuses, code)
        }
    }

    unsafe fn test_all(
        &self,
        count: c_int,
        flag: Int,
        statuses: Statuses,
        theirs: impl FnOnce() -> c_int,
    ) -> c_int {
        // SAFETY: the caller's promise.
        unsafe {
            if !self.ours.iter().all(|(_, request)| request.has_ended()) {
                *flag = 0;
                let has_theirs = self.ours.len() < count as usize && self.then == Then::Complete;
                return if has_theirs { self.only_advance(theirs) } else { SUCCESS };
            }
            let code = theirs();
            if self.ours.is_empty() || code == SUCCESS && *flag == 0 {
                return code;
            }
            self.settle_all(count, statuses, code)
        }
    }

    /// Runs the library's test of all, so that it completes none. MPICH's file requests advance
    /// only inside such a test, and a peer may need them to before it joins ours.
    unsafe fn only_advance(&self, theirs: impl FnOnce() -> c_int) -> c_int {
        // SAFETY: the caller's promise; each place is in the array, and gets its handle back.
        unsafe {
            with_endless_request(|endless| {
                let slots = || self.ours.iter().map(|&(place, _)| self.handles.add(place));
                let own = Vec::from_iter(slots().map(|slot| slot.replace(endless)));
                let code = theirs();
                slots().zip(own).for_each(|(slot, handle)| slot.write(handle));
                code
            })
        }
    }

    unsafe fn test_any(
        &self,
        index: Int,
        flag: Int,
        status: Statuses,
        theirs: impl FnOnce() -> c_int,
    ) -> c_int {
        let code = theirs();
        // SAFETY: the caller's promise.
        unsafe {
            if self.ours.is_empty()
                || code != SUCCESS
                || *flag != 0 && *index != ffi::RSMPI_UNDEFINED
            {
                return code;
            }
            let ended = self.ours.iter().find(|(_, request)| request.has_ended());
            *flag = c_int::from(ended.is_some());
            *index = ended.map_or(ffi::RSMPI_UNDEFINED, |&(place, _)| place as c_int);
            ended.map_or(SUCCESS, |one| self.settle(one, status))
        }
    }

    unsafe fn test_some(
        &self,
        found: Int,
        indices: Int,
        statuses: Statuses,
        theirs: impl FnOnce() -> c_int,
    ) -> c_int {
        let code = theirs();
        if self.ours.is_empty() || code != SUCCESS && code != IN_STATUS {
            return code;
        }
        // SAFETY: the caller's promise. No request is listed twice, so the arrays have room.
        unsafe {
            let first = if *found == ffi::RSMPI_UNDEFINED { 0 } else { *found as usize };
            let ended = self.ours.iter().filter(|(_, request)| request.has_ended());
            let ended = Vec::from_iter((first..).zip(ended));
            ended.iter().for_each(|&(at, (place, _))| *indices.add(at) = *place as c_int);
            *found = (first + ended.len()) as c_int;
            self.settle_many(ended.into_iter(), (statuses, *found), code)
        }
    }
}

/// Makes a status the empty one.
#[inline]
unsafe fn clear(status: Statuses) {
    // SAFETY: the caller's promise. That is what a wait for the null request does.
    unsafe {
        if status != ffi::RSMPI_STATUS_IGNORE {
            let mut null = ffi::RSMPI_REQUEST_NULL;
            real!("MPI_Wait"(&raw mut null, status));
        }
    }
}

stand_in! {
    fn "MPI_Start"(handle: Handles) {
        find(handle).map_or_else(|| real!("MPI_Start"(handle)), |request| request.start())
    }

    fn "MPI_Startall"(count: c_int, handles: Handles) {
        let each = (0..count.max(0) as usize).map(|place| handles.wrapping_add(place));
        if handles.is_null() || each.clone().all(|handle| find(handle).is_none()) {
            return real!("MPI_Startall"(count, handles));
        }
        each.map(|handle| ffi::PMPI_Start(handle)).find(|&code| code != SUCCESS).unwrap_or(SUCCESS)
    }

    fn "MPI_Request_free"(handle: Handles) {
        find(handle).map_or_else(|| real!("MPI_Request_free"(handle)), |request| request.free(handle))
    }

    fn "MPI_Request_get_status"(handle: MPI_Request, flag: Int, status: Statuses) {
        if !flag.is_null() && find(&handle).is_some_and(|request| !request.has_ended()) {
            *flag = 0;
            return SUCCESS;
        }
        advance();
        real!("MPI_Request_get_status"(handle, flag, status))
    }

    fn "MPI_Wait"(handle: Handles, status: Statuses) {
        let Some(request) = find(handle) else {
            return polling(|flag| real!("MPI_Test"(handle, flag, status)))
                .unwrap_or_else(|| real!("MPI_Wait"(handle, status)));
        };
        clear(status);
        request.complete(handle)
    }

    fn "MPI_Test"(handle: Handles, flag: Int, status: Statuses) {
        let Some(request) = find(handle).filter(|_| !flag.is_null()) else {
            advance();
            return real!("MPI_Test"(handle, flag, status));
        };
        *flag = c_int::from(request.has_ended());
        if *flag == 0 {
            return SUCCESS;
        }
        clear(status);
        request.complete(handle)
    }

    fn "MPI_Waitall"(count: c_int, handles: Handles, statuses: Statuses) {
        match Mixed::new(count, handles, Then::Complete) {
            mixed if mixed.ours.is_empty() => wait_for_theirs(count, handles, statuses, advance),
            mixed => mixed.wait_all(count, statuses),
        }
    }

    fn "MPI_Testall"(count: c_int, handles: Handles, flag: Int, statuses: Statuses) {
        let theirs = || real!("MPI_Testall"(count, handles, flag, statuses));
        if flag.is_null() {
            return theirs();
        }
        Mixed::new(count, handles, Then::Complete).test_all(count, flag, statuses, theirs)
    }

    fn "MPI_Waitany"(count: c_int, handles: Handles, index: Int, status: Statuses) {
        let (mixed, mut found) = (Mixed::new(count, handles, Then::Complete), 0);
        if mixed.ours.is_empty() {
            return polling(|flag| real!("MPI_Testany"(count, handles, index, flag, status)))
                .unwrap_or_else(|| real!("MPI_Waitany"(count, handles, index, status)));
        }
        let flag: Int = &raw mut found;
        loop {
            let theirs = || real!("MPI_Testany"(count, handles, index, flag, status));
            let code = mixed.test_any(index, flag, status, theirs);
            if code != SUCCESS || *flag != 0 {
                return code;
            }
        }
    }

    fn "MPI_Testany"(count: c_int, handles: Handles, index: Int, flag: Int, status: Statuses) {
        let theirs = || real!("MPI_Testany"(count, handles, index, flag, status));
        Mixed::new(count, handles, Then::Complete).test_any(index, flag, status, theirs)
    }

    fn "MPI_Waitsome"(count: c_int, handles: Handles, found: Int, indices: Int, statuses: Statuses) {
        let mixed = Mixed::new(count, handles, Then::Complete);
        loop {
            if mixed.ours.is_empty() && !advance() {
                return real!("MPI_Waitsome"(count, handles, found, indices, statuses));
            }
            let theirs = || real!("MPI_Testsome"(count, handles, found, indices, statuses));
            let code = mixed.test_some(found, indices, statuses, theirs);
            if code != SUCCESS || *found != 0 {
                return code;
            }
        }
    }

    fn "MPI_Testsome"(count: c_int, handles: Handles, found: Int, indices: Int, statuses: Statuses) {
        let theirs = || real!("MPI_Testsome"(count, handles, found, indices, statuses));
        Mixed::new(count, handles, Then::Complete).test_some(found, indices, statuses, theirs)
    }

    #[cfg(has_status_of_many)]
    fn "MPI_Request_get_status_all"(count: c_int, handles: Handles, flag: Int, statuses: Statuses) {
        let theirs = || real!("MPI_Request_get_status_all"(count, handles, flag, statuses));
        Mixed::new(count, handles, Then::Keep).test_all(count, flag, statuses, theirs)
    }

    #[cfg(has_status_of_many)]
    fn "MPI_Request_get_status_any"(count: c_int, handles: Handles, index: Int, flag: Int, status: Statuses) {
        let theirs = || real!("MPI_Request_get_status_any"(count, handles, index, flag, status));
        Mixed::new(count, handles, Then::Keep).test_any(index, flag, status, theirs)
    }

    #[cfg(has_status_of_many)]
    fn "MPI_Request_get_status_some"(count: c_int, handles: Handles, found: Int, indices: Int, statuses: Statuses) {
        let theirs = || real!("MPI_Request_get_status_some"(count, handles, found, indices, statuses));
        Mixed::new(count, handles, Then::Keep).test_some(found, indices, statuses, theirs)
    }
}
