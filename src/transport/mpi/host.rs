//! The real clock and the operating system's scheduler.

use std::io::Write;
use std::time::{Duration, Instant};

use mpi::ffi;

use crate::transport::Host;

/// How long an abort waits for the launcher to read this process's output.
const LAUNCHER_PATIENCE: Duration = Duration::from_secs(3);

pub(crate) struct SystemHost {
    epoch: Instant,
}

impl SystemHost {
    pub fn new() -> Self {
        Self { epoch: Instant::now() }
    }
}

impl Host for SystemHost {
    fn now(&self) -> Duration {
        self.epoch.elapsed()
    }

    fn idle(&self, _streak: u32, _blocked_until: Option<Duration>) {
        std::thread::yield_now();
    }

    fn report(&self, line: &str) {
        // One write, so that the lines of several ranks do not mix.
        let _ = std::io::stderr().write_all(format!("{line}\n").as_bytes());
    }

    fn abort(&self) {
        // MPICH's launcher drops unread output when the abort comes, and that output says why.
        let deadline = Instant::now() + LAUNCHER_PATIENCE;
        while has_unread_output() && Instant::now() < deadline {
            std::thread::sleep(Duration::from_millis(1));
        }
        let mut is_main = 0;
        // SAFETY: any thread may ask whether it is the main one, and the main one may call MPI.
        unsafe {
            ffi::MPI_Is_thread_main(&mut is_main);
            if is_main != 0 {
                ffi::MPI_Abort(ffi::RSMPI_COMM_WORLD, 101);
            }
        }
        std::process::abort();
    }
}

/// Whether bytes lie in the pipes to the launcher.
fn has_unread_output() -> bool {
    [libc::STDOUT_FILENO, libc::STDERR_FILENO].into_iter().any(|output| {
        let mut unread: libc::c_int = 0;
        // SAFETY: this request writes one `int`, or nothing if it fails.
        unsafe { libc::ioctl(output, libc::FIONREAD, &mut unread) };
        unread > 0
    })
}
