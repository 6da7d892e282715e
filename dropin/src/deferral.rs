//! Puts the program's error handler off until the library has returned.
//!
//! At `MPI_THREAD_MULTIPLE`, MPICH calls a handler with its locks held. One that calls MPI, throws or
//! jumps would end the job, though the program never asked for that level.

use std::cell::Cell;
use std::ffi::c_int;
use std::mem::ManuallyDrop;

/// Calls a handler. It is given the code that the library has returned, and gives the one to return.
pub type Deferred = Box<dyn FnOnce(c_int) -> c_int>;

struct ThreadState {
    is_in_library: Cell<bool>,
    deferred: Cell<Option<Deferred>>,
}

thread_local! {
    /// With a destructor it could not be used as the process exits, where programs finalize MPI.
    static STATE: ManuallyDrop<ThreadState> = const {
        ManuallyDrop::new(ThreadState { is_in_library: Cell::new(false), deferred: Cell::new(None) })
    };
}

/// Runs `body` with the flag set, and puts that back even if a callback throws.
#[inline(always)]
pub fn with_flag<R>(flag: &Cell<bool>, body: impl FnOnce() -> R) -> R {
    struct Restore<'a>(&'a Cell<bool>, bool);
    impl Drop for Restore<'_> {
        #[inline(always)]
        fn drop(&mut self) {
            self.0.set(self.1);
        }
    }
    let _outer = Restore(flag, flag.replace(true));
    body()
}

/// Makes a call of the library, and then that of the handler, if there was an error.
#[inline(always)]
pub fn in_library(call: impl FnOnce() -> c_int) -> c_int {
    if cfg!(has_progress_hook) {
        return call();
    }
    STATE.with(|state| {
        let code = with_flag(&state.is_in_library, call);
        state.deferred.take().map_or(code, |handler| handler(code))
    })
}

/// Whether the library has called back into the code that runs now.
pub fn is_in_library() -> bool {
    STATE.with(|state| state.is_in_library.get())
}

/// Gives a handler that has to run at once: this one if the call did not pass the drop-in, or the
/// earlier one of a call that raises two errors.
#[cfg(not(has_progress_hook))]
pub fn defer(handler: Deferred) -> Option<Deferred> {
    if is_in_library() {
        STATE.with(|state| state.deferred.replace(Some(handler)))
    } else {
        Some(handler)
    }
}
