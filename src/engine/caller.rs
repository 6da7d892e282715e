//! Who is calling: which thread, and whether from inside user code that the engine runs.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering};

/// The kind of user code that the engine is running on a thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Nested {
    No,
    /// A waker, a destructor or a subscriber. It may poll, as some executors do when woken.
    Other,
    /// An operator or a callback. Its operation stands still meanwhile, so it may not even poll.
    Step,
}

/// Names a thread, and no other after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ThreadMark(u64);

thread_local! {
    static NESTED: Cell<Nested> = const { Cell::new(Nested::No) };
    static MARK: Cell<u64> = const { Cell::new(0) };
}

impl ThreadMark {
    // `std::thread::current` would count a reference on every call.
    pub fn current() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        if MARK.get() == 0 {
            MARK.set(NEXT.fetch_add(1, Ordering::Relaxed));
        }
        Self(MARK.get())
    }

    #[inline]
    pub fn is_current(self) -> bool {
        self.0 == MARK.get()
    }
}

impl Nested {
    #[inline]
    pub fn current() -> Self {
        NESTED.get()
    }

    /// Runs `code`, which must not unwind, as this kind of user code.
    pub fn run<R>(self, code: impl FnOnce() -> R) -> R {
        let outer = NESTED.replace(self.max(NESTED.get()));
        let result = code();
        NESTED.set(outer);
        result
    }
}

/// Ends the process if the section that it guards unwinds, which would free memory that is in flight.
/// Users' panics are caught before they get here, so only a fault of this crate does.
pub(super) struct NoUnwinding;

impl NoUnwinding {
    #[inline(always)]
    pub fn end(self) {
        std::mem::forget(self);
    }
}

impl Drop for NoUnwinding {
    fn drop(&mut self) {
        std::process::abort();
    }
}
