//! Progress while the program is inside a library that has no hook for it.
//!
//! In sends, receives, probes and waits the program's own thread polls. Others, such as those on
//! windows and files, are *watched*: a thread steps in while one blocks. Below `MPI_THREAD_MULTIPLE`
//! it works only then, because the library may run the program's callbacks on any thread that calls it.

use std::ffi::c_int;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Mutex, OnceLock};
use std::thread::{self, JoinHandle, Thread};
use std::time::Duration;

use collecta::Engine;
use collecta::mpi::ffi;

use crate::deferral::{in_library, is_in_library};
use crate::fault::Fault;
use crate::library::{SUCCESS, is_own_call, lock, on_own_behalf};

/// The thread steps in once a call has blocked for this long.
const PATIENCE: Duration = Duration::from_millis(5);
/// It then naps for this long after each burst of polls, since it may share its core.
const NAP: Duration = Duration::from_millis(1);
const BURST: usize = 16;
const CALLS_PER_POLL: usize = 8;

static STANDBY: OnceLock<(Engine, Thread)> = OnceLock::new();
/// Taken to end the thread.
static JOINABLE: Mutex<Option<JoinHandle<()>>> = Mutex::new(None);
static HAS_STOPPED: AtomicBool = AtomicBool::new(false);

/// How many [`Unattended`] there are.
static UNATTENDED: AtomicUsize = AtomicUsize::new(0);
/// How many watched calls are under way.
static WATCHED: AtomicUsize = AtomicUsize::new(0);
/// Changes whenever the program shows that it is not blocked.
static ACTIVITY: AtomicUsize = AtomicUsize::new(0);
static SHORT_CALLS: AtomicUsize = AtomicUsize::new(0);
static IS_HELPING: AtomicBool = AtomicBool::new(false);

/// Starts the thread. If the program allows any thread, another may start a collective at any time
/// during a call, so it is always watched.
pub fn start(engine: &Engine, allows_any_thread: bool) -> Result<(), Fault> {
    WATCHED.store(usize::from(allows_any_thread), SeqCst);
    let builder = thread::Builder::new().name("collecta-standby".to_owned());
    let joinable = builder.spawn(|| on_own_behalf(stand_by)).map_err(|cause| {
        Fault::new(ffi::MPI_ERR_OTHER, format_args!("could not start a thread: {cause}"))
    })?;
    STANDBY.get_or_init(|| (engine.clone(), joinable.thread().clone()));
    *lock(&JOINABLE) = Some(joinable);
    Ok(())
}

pub fn stop() {
    HAS_STOPPED.store(true, SeqCst);
    if let Some(joinable) = lock(&JOINABLE).take() {
        joinable.thread().unpark();
        drop(joinable.join());
    }
}

/// Stands for a collective that has started, until the program waits for it.
pub struct Unattended(());

impl Unattended {
    #[inline]
    pub fn new() -> Option<Self> {
        let (_, thread) = STANDBY.get().filter(|_| !cfg!(has_progress_hook))?;
        note_activity();
        if UNATTENDED.fetch_add(1, SeqCst) == 0 {
            thread.unpark();
        }
        Some(Self(()))
    }
}

impl Drop for Unattended {
    fn drop(&mut self) {
        UNATTENDED.fetch_sub(1, Relaxed);
    }
}

fn note_activity() {
    ACTIVITY.store(ACTIVITY.load(Relaxed).wrapping_add(1), Relaxed);
}

/// The engine's own calls of MPI come here too, with its lock held.
#[inline(always)]
fn is_needed() -> bool {
    !cfg!(has_progress_hook)
        && UNATTENDED.load(Relaxed) > 0
        && !is_own_call()
        && !HAS_STOPPED.load(Relaxed)
}

/// Returns whether operations are left.
fn poll() -> bool {
    let is_busy = |engine: &Engine| engine.progress().outstanding.is_ok_and(|left| left > 0);
    STANDBY.get().is_some_and(|(engine, _)| is_busy(engine))
}

/// Advances all operations a little, on the program's thread. Returns whether any are left.
#[inline(always)]
pub fn advance() -> bool {
    is_needed() && {
        note_activity();
        on_own_behalf(poll)
    }
}

/// Repeats `test`, which sets a flag, for as long as operations need this thread. Gives its code if
/// it succeeded or failed, and nothing if the caller may now block instead.
#[inline(always)]
pub fn polling(mut test: impl FnMut(*mut c_int) -> c_int) -> Option<c_int> {
    while advance() {
        // MPICH 5 returns success once a handler has seen an error, and leaves this as it is.
        let mut has_ended = 1;
        let code = test(&mut has_ended);
        if code != SUCCESS || has_ended != 0 {
            return Some(code);
        }
    }
    None
}

/// Makes a [bare](crate::library::bare) call of the library that may block.
#[inline(always)]
pub fn watched(call: impl FnOnce() -> c_int) -> c_int {
    let watch = is_needed().then(Watch::begin);
    // The watch must have ended when a handler runs, which may never return.
    in_library(|| {
        let _watch = watch;
        call()
    })
}

struct Watch {
    /// Inside a callback this thread may hold a lock of the library's.
    is_nested: bool,
}

impl Watch {
    fn begin() -> Self {
        let is_nested = is_in_library();
        // A program may repeat short calls until a peer has acted, and so never block.
        if !is_nested && SHORT_CALLS.fetch_add(1, Relaxed).is_multiple_of(CALLS_PER_POLL) {
            advance();
        }
        WATCHED.fetch_add(1, SeqCst);
        Self { is_nested }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        if WATCHED.fetch_sub(1, SeqCst) > 1 {
            return;
        }
        note_activity();
        while !self.is_nested && IS_HELPING.load(SeqCst) {
            thread::yield_now();
        }
    }
}

fn stand_by() {
    let has_stopped = || HAS_STOPPED.load(SeqCst);
    let (mut seen, mut rest) = (None, PATIENCE);
    while !has_stopped() {
        if UNATTENDED.load(SeqCst) == 0 {
            thread::park();
        }
        // Not a park, which every new collective would cut short by a system call.
        thread::sleep(rest);
        let now = (WATCHED.load(Relaxed) > 0).then(|| ACTIVITY.load(Relaxed));
        let is_blocked = now.is_some() && now == std::mem::replace(&mut seen, now);
        IS_HELPING.store(true, SeqCst);
        let may_help = || WATCHED.load(SeqCst) > 0 && UNATTENDED.load(Relaxed) > 0;
        let is_busy = is_blocked && (0..BURST).all(|_| may_help() && poll());
        IS_HELPING.store(false, SeqCst);
        rest = if is_busy { NAP } else { PATIENCE };
    }
}
