//! Nonblocking and persistent collectives, and the handles by which the program knows them.
//!
//! A handle is a persistent receive of the library's that is never started. So it converts to
//! Fortran's, and the library's own waits and tests pass over it as over a null one.

use std::cell::Cell;
use std::ffi::c_int;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use collecta::Comm;
use collecta::mpi::ffi::{self, MPI_Request};
use rustc_hash::{FxBuildHasher, FxHashMap};

use crate::call::Call;
use crate::communicators::Attached;
use crate::fault::Fault;
use crate::library::{PACKED, SUCCESS, on_own_behalf, real};
use crate::running::{Mode, Running};
use crate::standby::Unattended;

/// Releasing it is a plain store. An atomic one would wait for the frame that has just been written.
type Lock<T> = spin::mutex::SpinMutex<T, spin::Yield>;

enum State {
    Inactive,
    Running(Running, Option<Unattended>),
    /// The program has yet to be told.
    Ended(Result<(), Fault>),
}

struct Issued {
    function: &'static str,
    attached: Arc<Attached>,
    /// A persistent collective has its own order, since ranks may start theirs in any.
    persistent: Option<Comm>,
    call: Call,
    state: State,
}

/// A handle, and the collective that it stands for at present. It is reused and never freed, so
/// nothing needs to count its users.
pub struct Request {
    handle: MPI_Request,
    issued: Lock<Option<Issued>>,
}

// SAFETY: it points only at the program's memory and handles, which the lock and MPI's rules guard.
unsafe impl Sync for Request {}

struct Table {
    all: FxHashMap<usize, &'static Request>,
    spare: Vec<&'static Request>,
}

/// It is never held across a call of MPI or of the engine, whose own tests come here too.
static TABLE: Lock<Table> =
    Lock::new(Table { all: FxHashMap::with_hasher(FxBuildHasher), spare: Vec::new() });
/// How many are not spare, so that a program with none pays nothing.
static LIVE: AtomicUsize = AtomicUsize::new(0);

thread_local! {
    static LATEST: Cell<Option<&'static Request>> = const { Cell::new(None) };
}

fn change_table<R>(change: impl FnOnce(&mut Table) -> R) -> R {
    let table = &mut *TABLE.lock();
    let result = change(table);
    LIVE.store(table.all.len() - table.spare.len(), Relaxed);
    result
}

#[inline]
pub unsafe fn find(handle: *const MPI_Request) -> Option<&'static Request> {
    if LIVE.load(Relaxed) == 0 {
        return None;
    }
    // SAFETY: the caller's promise. A null pointer is for the library to refuse.
    let handle = *unsafe { handle.as_ref() }?;
    let latest = LATEST.get().filter(|latest| latest.handle == handle);
    latest.or_else(|| TABLE.lock().all.get(&(handle.0 as usize)).copied())
}

/// The active ones of ours among the handles, with their places.
#[inline]
pub unsafe fn active_among(
    count: c_int,
    handles: *const MPI_Request,
) -> Vec<(usize, &'static Request)> {
    if LIVE.load(Relaxed) == 0 || count <= 0 || handles.is_null() {
        return Vec::new();
    }
    // SAFETY: the caller's promise.
    let handles = unsafe { std::slice::from_raw_parts(handles, count as usize) };
    let table = TABLE.lock();
    let ours = |(place, handle): (usize, &MPI_Request)| {
        Some((place, *table.all.get(&(handle.0 as usize))?))
    };
    let mut found = Vec::from_iter(handles.iter().enumerate().filter_map(ours));
    drop(table);
    found.retain(|(_, request)| request.is_active());
    found
}

/// Ends the job's requests. The library may give their handles out again, so none is ours any more.
pub unsafe fn free_spare_handles() {
    let spare = std::mem::take(&mut TABLE.lock().spare);
    LIVE.store(0, Relaxed);
    for &Request { mut handle, .. } in spare {
        // SAFETY: the caller's promise; the program has no copy of it.
        unsafe { real!("MPI_Request_free"(&raw mut handle)) };
    }
}

impl Request {
    /// Starts the call unless it is persistent, and gives the program its handle.
    #[inline(always)]
    pub unsafe fn issue(
        function: &'static str,
        attached: &Arc<Attached>,
        persistent: Option<Comm>,
        call: Call,
        handle: *mut MPI_Request,
    ) -> Result<(), Fault> {
        if handle.is_null() {
            return Err(Fault::new(ffi::MPI_ERR_ARG, "the pointer to the request is null"));
        }
        // SAFETY: the caller's promise. The request keeps the call until it has been finished.
        unsafe {
            // The data travels while the rest is done.
            let state =
                if persistent.is_some() { State::Inactive } else { started(&call, &attached.comm) };
            let issued = Issued { function, attached: attached.clone(), persistent, call, state };
            let request =
                match change_table(|table| table.spare.pop()).map_or_else(|| Self::new(), Ok) {
                    Ok(request) => request,
                    Err(fault) => {
                        // The operation goes on in the call's copies.
                        std::mem::forget(issued);
                        return Err(fault);
                    }
                };
            *request.issued.lock() = Some(issued);
            LATEST.set(Some(request));
            *handle = request.handle;
        }
        Ok(())
    }

    #[cold]
    unsafe fn new() -> Result<&'static Self, Fault> {
        // SAFETY: the caller's promise.
        let handle = unsafe { new_handle() }?;
        let request = &*Box::leak(Box::new(Self { handle, issued: Lock::new(None) }));
        change_table(|table| table.all.insert(handle.0 as usize, request));
        Ok(request)
    }

    fn is_active(&self) -> bool {
        self.issued.lock().as_ref().is_some_and(|issued| !matches!(issued.state, State::Inactive))
    }

    pub unsafe fn start(&self) -> c_int {
        // SAFETY: the caller's promise.
        unsafe {
            if let Some(Issued {
                persistent: Some(comm),
                call,
                state: state @ State::Inactive,
                ..
            }) = &mut *self.issued.lock()
            {
                *state = started(call, comm);
                return SUCCESS;
            }
            self.refuse("its request was started while it was active")
        }
    }

    /// Advances all operations a little. Once it says so, the result is in the program's memory.
    pub unsafe fn has_ended(&self) -> bool {
        if let Some(issued) = &mut *self.issued.lock()
            && let State::Running(running, _) = &issued.state
        {
            if !on_own_behalf(|| running.is_done()) {
                return false;
            }
            // SAFETY: the caller's promise.
            issued.state = State::Ended(unsafe { issued.finish() });
        }
        true
    }

    /// Waits, and gives the result. The handle becomes inactive if it is persistent, or else null.
    pub unsafe fn complete(&'static self, handle: *mut MPI_Request) -> c_int {
        // SAFETY: the caller's promise.
        unsafe { self.conclude(handle, false) }
    }

    pub unsafe fn free(&'static self, handle: *mut MPI_Request) -> c_int {
        // SAFETY: the caller's promise.
        unsafe {
            match self.has_ended() {
                true => self.conclude(handle, true),
                false => self.refuse("its request was freed while it was active"),
            }
        }
    }

    unsafe fn conclude(&'static self, handle: *mut MPI_Request, frees: bool) -> c_int {
        let mut slot = self.issued.lock();
        let Some(issued) = &mut *slot else { return SUCCESS };
        // SAFETY: the caller's promise.
        unsafe {
            let failure =
                issued.finish().err().map(|it| (issued.attached.clone(), issued.function, it));
            if frees || issued.persistent.is_none() {
                *slot = None;
                *handle = ffi::RSMPI_REQUEST_NULL;
                change_table(|table| table.spare.push(self));
            }
            drop(slot);
            failure.map_or(SUCCESS, |(attached, function, fault)| attached.raise(function, fault))
        }
    }

    #[cold]
    unsafe fn refuse(&self, why: &str) -> c_int {
        let caller = self.issued.lock().as_ref().map(|it| (it.attached.clone(), it.function));
        let fault = Fault::new(ffi::MPI_ERR_REQUEST, why);
        // SAFETY: the caller's promise.
        unsafe {
            match caller {
                Some((attached, function)) => attached.raise(function, fault),
                None => Fault::new(ffi::MPI_ERR_REQUEST, "its request has been freed")
                    .raise("MPI_Start", ffi::RSMPI_COMM_WORLD),
            }
        }
    }
}

impl Issued {
    /// Waits if need be, and leaves the call inactive.
    #[inline(always)]
    unsafe fn finish(&mut self) -> Result<(), Fault> {
        match std::mem::replace(&mut self.state, State::Inactive) {
            State::Inactive => Ok(()),
            State::Running(running, unattended) => {
                drop(unattended);
                // SAFETY: the caller's promise.
                on_own_behalf(|| unsafe { self.call.finish(running) })
            }
            State::Ended(result) => result,
        }
    }
}

unsafe fn started(call: &Call, comm: &Comm) -> State {
    // SAFETY: the caller's promise.
    let running = on_own_behalf(|| unsafe { call.start(comm, Mode::Nonblocking) });
    running
        .map_or_else(|fault| State::Ended(Err(fault)), |it| State::Running(it, Unattended::new()))
}

unsafe fn new_handle() -> Result<MPI_Request, Fault> {
    // SAFETY: the caller's promise. Nothing is ever received.
    unsafe {
        let (mut handle, nowhere) = (ffi::RSMPI_REQUEST_NULL, std::ptr::null_mut());
        // Not from `MPI_PROC_NULL`: Intel MPI reports such a request as complete though it is inactive.
        let code = ffi::MPI_Recv_init(nowhere, 0, PACKED, 0, 0, ffi::RSMPI_COMM_SELF, &mut handle);
        Fault::check("MPI_Recv_init", code).map(|()| handle)
    }
}
