//! The exit status of a process whose errors nobody received.
#![allow(unsafe_code)]

use std::sync::OnceLock;

use super::engine::Engine;

static FINALIZED: OnceLock<Engine> = OnceLock::new();

/// The verdict waits for the exit, because an `Op` can give its error after `MPI_Finalize` too, and
/// what the program does until then must not be cut short.
pub(super) fn judge_at_exit(engine: Engine) {
    if FINALIZED.set(engine).is_ok() {
        // SAFETY: the handler may run on any thread, and does not unwind.
        unsafe { libc::atexit(judge) };
    }
}

extern "C" fn judge() {
    let Some(driver) = FINALIZED.get().map(Engine::driver) else { return };
    let Some(error) = driver.unreceived() else { return };
    driver.report_plainly(&format!("an error that no caller received fails the job: {error}"));
    // SAFETY: a null stream means all of them. `_exit` would not flush them, and `exit` must not be
    // called twice.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        libc::_exit(libc::EXIT_FAILURE);
    }
}
