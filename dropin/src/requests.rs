//! Nonblocking and persistent collectives, and the handles by which the program knows them.
//!
//! A handle is a persistent receive of the library's that is never started. So it converts to
//! Fortran's, and the library's own waits and tests pass over it as over a null one.

use std::ffi::c_int;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, LazyLock, Mutex};

use collecta::Comm;
use collecta::mpi::ffi::{self, MPI_Request};
use rustc_hash::FxHashMap;

use crate::call::Call;
use crate::communicators::Attached;
use crate::fault::Fault;
use crate::library::{PACKED, SUCCESS, Shared, lock, on_own_behalf, real};
use crate::running::{Mode, Running};
use crate::standby::Unattended;

enum State {
    Inactive,
    Running(Running, Option<Unattended>),
    /// The program has yet to be told.
    Ended(Result<(), Fault>),
}

struct Progress {
    call: Call,
    state: State,
}

pub struct Request {
    function: &'static str,
    attached: Arc<Attached>,
    /// A persistent collective has its own order, since ranks may start theirs in any.
    persistent: Option<Comm>,
    progress: Mutex<Progress>,
}

// SAFETY: it points only at the program's memory and handles, which the mutex and MPI's rules guard.
unsafe impl Send for Request {}
// SAFETY: as for `Send`.
unsafe impl Sync for Request {}

#[derive(Default)]
struct Table {
    live: FxHashMap<usize, Arc<Request>>,
    spare: Vec<Shared<MPI_Request>>,
}

/// It is never held across a call of MPI or of the engine, whose own tests come here too.
static TABLE: LazyLock<Mutex<Table>> = LazyLock::new(Mutex::default);
/// The length of `live`, so that a program with none pays nothing.
static LIVE: AtomicUsize = AtomicUsize::new(0);

#[inline]
pub unsafe fn find(handle: *const MPI_Request) -> Option<Arc<Request>> {
    if LIVE.load(Relaxed) == 0 {
        return None;
    }
    // SAFETY: the caller's promise. A null pointer is for the library to refuse.
    let key = unsafe { handle.as_ref() }?.0 as usize;
    lock(&TABLE).live.get(&key).cloned()
}

/// The active ones of ours among the handles, with their places.
#[inline]
pub unsafe fn active_among(
    count: c_int,
    handles: *const MPI_Request,
) -> Vec<(usize, Arc<Request>)> {
    if LIVE.load(Relaxed) == 0 || count <= 0 || handles.is_null() {
        return Vec::new();
    }
    // SAFETY: the caller's promise.
    let handles = unsafe { std::slice::from_raw_parts(handles, count as usize) };
    let table = lock(&TABLE);
    let ours = |(place, handle): (usize, &MPI_Request)| {
        Some((place, table.live.get(&(handle.0 as usize))?.clone()))
    };
    let mut found = Vec::from_iter(handles.iter().enumerate().filter_map(ours));
    drop(table);
    found.retain(|(_, request)| request.is_active());
    found
}

pub unsafe fn free_spare_handles() {
    let spare = std::mem::take(&mut lock(&TABLE).spare);
    for Shared(mut handle) in spare {
        // SAFETY: the caller's promise; the program has no copy of it.
        unsafe { real!("MPI_Request_free"(&raw mut handle)) };
    }
}

impl Request {
    /// Starts the call unless it is persistent, and gives the program its handle.
    pub unsafe fn issue(
        function: &'static str,
        attached: &Arc<Attached>,
        persistent: Option<Comm>,
        call: Call,
        issued: *mut MPI_Request,
    ) -> Result<(), Fault> {
        if issued.is_null() {
            return Err(Fault::new(ffi::MPI_ERR_ARG, "the pointer to the request is null"));
        }
        // SAFETY: the caller's promise. The table keeps the call until it has been finished.
        unsafe {
            // The data travels while the rest is done.
            let state =
                if persistent.is_some() { State::Inactive } else { started(&call, &attached.comm) };
            let progress = Mutex::new(Progress { call, state });
            let request =
                Arc::new(Self { function, attached: attached.clone(), persistent, progress });
            let spare = lock(&TABLE).spare.pop();
            let handle = spare.map_or_else(|| new_handle(), |Shared(handle)| Ok(handle));
            let handle = handle.inspect_err(|_| std::mem::forget(request.clone()))?;
            let table = &mut *lock(&TABLE);
            table.live.insert(handle.0 as usize, request);
            LIVE.store(table.live.len(), Relaxed);
            *issued = handle;
        }
        Ok(())
    }

    fn is_active(&self) -> bool {
        !matches!(lock(&self.progress).state, State::Inactive)
    }

    pub unsafe fn start(&self) -> c_int {
        let mut progress = lock(&self.progress);
        // SAFETY: the caller's promise.
        unsafe {
            if let (Some(comm), State::Inactive) = (&self.persistent, &progress.state) {
                progress.state = started(&progress.call, comm);
                return SUCCESS;
            }
            drop(progress);
            self.raise(Fault::new(
                ffi::MPI_ERR_REQUEST,
                "its request was started while it was active",
            ))
        }
    }

    /// Advances all operations a little. Once it says so, the result is in the program's memory.
    pub unsafe fn has_ended(&self) -> bool {
        let progress = &mut *lock(&self.progress);
        if let State::Running(running, _) = &progress.state {
            if !on_own_behalf(|| running.is_done()) {
                return false;
            }
            // SAFETY: the caller's promise.
            progress.state = State::Ended(unsafe { progress.finish() });
        }
        true
    }

    /// Waits, and gives the result. The handle becomes inactive if it is persistent, or else null.
    pub unsafe fn complete(&self, handle: *mut MPI_Request) -> c_int {
        // SAFETY: the caller's promise.
        unsafe {
            if self.persistent.is_none() {
                recycle(handle);
            }
            let result = lock(&self.progress).finish();
            result.map_or_else(|fault| self.raise(fault), |()| SUCCESS)
        }
    }

    pub unsafe fn free(&self, handle: *mut MPI_Request) -> c_int {
        // SAFETY: the caller's promise.
        unsafe {
            if !self.has_ended() {
                return self.raise(Fault::new(
                    ffi::MPI_ERR_REQUEST,
                    "its request was freed while it was active",
                ));
            }
            let result = lock(&self.progress).finish();
            recycle(handle);
            result.map_or_else(|fault| self.raise(fault), |()| SUCCESS)
        }
    }

    unsafe fn raise(&self, fault: Fault) -> c_int {
        // SAFETY: the caller's promise.
        unsafe { self.attached.raise(self.function, fault) }
    }
}

impl Progress {
    /// Waits if need be, and leaves the call inactive.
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
        let (mut handle, nobody, nowhere) =
            (ffi::RSMPI_REQUEST_NULL, ffi::RSMPI_PROC_NULL, std::ptr::null_mut());
        let code =
            ffi::MPI_Recv_init(nowhere, 0, PACKED, nobody, 0, ffi::RSMPI_COMM_SELF, &mut handle);
        Fault::check("MPI_Recv_init", code).map(|()| handle)
    }
}

/// The caller still has the request, so nothing of it is dropped under the lock.
unsafe fn recycle(handle: *mut MPI_Request) {
    // SAFETY: the caller's promise.
    let handle = unsafe { handle.replace(ffi::RSMPI_REQUEST_NULL) };
    let table = &mut *lock(&TABLE);
    if table.live.remove(&(handle.0 as usize)).is_some() {
        table.spare.push(Shared(handle));
    }
    LIVE.store(table.live.len(), Relaxed);
}
