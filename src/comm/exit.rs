//! The exit status of a process whose errors nobody received.
#![allow(unsafe_code)]

use std::ffi::{c_int, c_void};
use std::sync::OnceLock;

use super::engine::Engine;

static FINALIZED: OnceLock<Engine> = OnceLock::new();

/// The verdict waits for the exit, because an `Op` can give its error after `MPI_Finalize` too, and
/// what the program does until then must not be cut short.
pub(super) fn judge_at_exit(engine: Engine) {
    if FINALIZED.set(engine).is_ok() {
        // SAFETY: the handler may run on any thread, and does not unwind.
        unsafe { on_exit(judge, std::ptr::null_mut()) };
    }
}

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

extern "C" fn judge(status: c_int, _: *mut c_void) {
    let Some(driver) = FINALIZED.get().map(Engine::driver) else { return };
    let Some(error) = driver.unreceived() else { return };
    driver.report_plainly(&format!("an error that no caller received fails the job: {error}"));
    if status == libc::EXIT_SUCCESS {
        // SAFETY: called from a handler, glibc's `exit` runs the remaining ones with the new status.
        unsafe { libc::exit(libc::EXIT_FAILURE) };
    }
}
