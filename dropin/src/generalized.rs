//! Generalized requests, whose callbacks for cancelling and freeing are [deferred](crate::deferral).

use std::cell::Cell;
use std::ffi::{c_int, c_void};

use collecta::mpi::ffi::{self, MPI_Request};

use crate::deferral::defer;
use crate::job::has_raised_level;
use crate::library::{SUCCESS, bare, real, stand_in};

type Any = *mut c_void;
/// It takes the state, and in C at most one more word. Fortran's sets a last argument to its code.
type Callback = unsafe extern "C-unwind" fn(Any, Any, Any) -> c_int;

#[derive(Clone, Copy)]
struct Callbacks {
    query: Callback,
    free: Callback,
    cancel: Callback,
    state: Any,
    is_fortran: bool,
}

thread_local! {
    /// Those of the request that this thread has just made, if it has relays.
    static LATEST: Cell<*mut Callbacks> = const { Cell::new(std::ptr::null_mut()) };
}

impl Callbacks {
    /// Has `call` run once the library has returned, and tells the library that it has succeeded.
    /// It is given the place for Fortran's code, as this function is.
    unsafe fn later(self, code: Any, call: impl FnOnce(Any) -> c_int + 'static) -> c_int {
        let run = move |returned| {
            let mut set = SUCCESS;
            let given = call((&raw mut set).cast());
            let own = if self.is_fortran { set } else { given };
            if own == SUCCESS || returned != SUCCESS {
                return returned;
            }
            // SAFETY: the caller's promise.
            unsafe { ffi::PMPI_Comm_call_errhandler(ffi::RSMPI_COMM_WORLD, own) };
            own
        };
        if self.is_fortran {
            // SAFETY: the caller's promise.
            unsafe { *code.cast() = SUCCESS };
        }
        defer(Box::new(run)).map_or(SUCCESS, |at_once| at_once(SUCCESS))
    }
}

unsafe extern "C-unwind" fn query(callbacks: Any, status: Any, code: Any) -> c_int {
    // SAFETY: the library passes what it was given, until it has called `free`.
    unsafe {
        let Callbacks { query, state, .. } = *callbacks.cast();
        query(state, status, code)
    }
}

unsafe extern "C-unwind" fn free(callbacks: Any, code: Any, _: Any) -> c_int {
    // SAFETY: as in `query`, and this is the last call.
    unsafe {
        let all = *Box::from_raw(callbacks.cast::<Callbacks>());
        all.later(code, move |code| (all.free)(all.state, code, code))
    }
}

unsafe extern "C-unwind" fn cancel(callbacks: Any, is_complete: Any, code: Any) -> c_int {
    // SAFETY: as in `query`. Fortran passes the flag by its address.
    unsafe {
        let all = *callbacks.cast::<Callbacks>();
        let mut flag = all.is_fortran.then(|| *is_complete.cast::<c_int>());
        all.later(code, move |code| {
            let flag = flag.as_mut().map_or(is_complete, |flag| std::ptr::from_mut(flag).cast());
            (all.cancel)(all.state, flag, code)
        })
    }
}

type Given = Option<Callback>;

stand_in! {
    fn "MPI_Grequest_start"(on_query: Given, on_free: Given, on_cancel: Given, state: Any, made: *mut MPI_Request) {
        LATEST.set(std::ptr::null_mut());
        // A program with threads may rely on the lock to keep a free from overtaking a cancel.
        let (Some(on_query), Some(on_free), Some(on_cancel), true) = (on_query, on_free, on_cancel, has_raised_level())
        else {
            return real!("MPI_Grequest_start"(on_query, on_free, on_cancel, state, made));
        };
        let given = Callbacks { query: on_query, free: on_free, cancel: on_cancel, state, is_fortran: false };
        let (given, [query, free, cancel]) = (Box::into_raw(Box::new(given)), [query as Callback, free, cancel]);
        LATEST.set(given);
        real!("MPI_Grequest_start"(query, free, cancel, given, made))
    }
}

/// MPICH's Fortran bindings call this on each request that they have made.
#[unsafe(export_name = "MPII_Grequest_set_lang_f77")]
unsafe extern "C-unwind" fn set_fortran(made: MPI_Request) {
    // SAFETY: the request is still alive. The argument is the caller's, and there is no code to use.
    unsafe {
        if let Some(callbacks) = LATEST.replace(std::ptr::null_mut()).as_mut() {
            callbacks.is_fortran = true;
        }
        bare!(@named "MPII_Grequest_set_lang_f77"(made));
    }
}
