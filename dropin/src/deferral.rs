//! Puts a callback of the program's off until the library has returned.
//!
//! At `MPI_THREAD_MULTIPLE`, MPICH holds its locks while it calls an error handler, or cancels or frees
//! a generalized request. A callback that calls MPI, throws or jumps would end the job, though the
//! program never asked for that level.

use std::cell::Cell;
use std::ffi::c_int;
use std::mem::ManuallyDrop;

/// Makes the call. It is given the code that the library has returned, and gives the one to return.
pub type Deferred = Box<dyn FnOnce(c_int) -> c_int>;

struct ThreadState {
    is_in_library: Cell<bool>,
    /// The length of `deferred`, which is quicker to ask.
    waiting: Cell<usize>,
    deferred: Cell<Vec<Deferred>>,
}

thread_local! {
    /// With a destructor it could not be used as the process exits, where programs finalize MPI.
    static STATE: ManuallyDrop<ThreadState> = const {
        ManuallyDrop::new(ThreadState {
            is_in_library: Cell::new(false),
            waiting: Cell::new(0),
            deferred: Cell::new(Vec::new()),
        })
    };
}

impl ThreadState {
    /// The first `outer` belong to the calls that this one is nested in.
    #[cold]
    fn run_deferred(&self, outer: usize, code: c_int) -> c_int {
        let mut own = self.deferred.take();
        self.deferred.set(Vec::from_iter(own.drain(..outer)));
        self.waiting.set(outer);
        own.into_iter().fold(code, |code, callback| callback(code))
    }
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

/// Makes a call of the library, and then those that were deferred during it.
#[inline(always)]
pub fn in_library(call: impl FnOnce() -> c_int) -> c_int {
    if cfg!(has_progress_hook) {
        return call();
    }
    STATE.with(|state| {
        let outer = state.waiting.get();
        let code = with_flag(&state.is_in_library, call);
        if state.waiting.get() > outer { state.run_deferred(outer, code) } else { code }
    })
}

/// Whether the library has called back into the code that runs now.
pub fn is_in_library() -> bool {
    STATE.with(|state| state.is_in_library.get())
}

/// Gives the callback back if it has to run at once, because the call did not pass the drop-in.
#[cfg(not(has_progress_hook))]
pub fn defer(callback: Deferred) -> Option<Deferred> {
    if !is_in_library() {
        return Some(callback);
    }
    STATE.with(|state| {
        let mut all = state.deferred.take();
        all.push(callback);
        state.waiting.set(all.len());
        state.deferred.set(all);
    });
    None
}
