//! Who is calling: which thread, and whether from inside user code that the engine runs.

use std::any::Any;
use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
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

    /// Runs `code` as this kind of user code. Its panic, which the hook has already shown, does not
    /// unwind the engine.
    pub fn contain<R>(self, code: impl FnOnce() -> R) -> Result<R, Panic> {
        let outer = NESTED.replace(self.max(NESTED.get()));
        let result = catch_unwind(AssertUnwindSafe(code));
        NESTED.set(outer);
        result.map_err(|payload| Panic(Some(payload)))
    }
}

/// The payload of a user's panic, whose destructor is user code too.
pub(crate) struct Panic(Option<Box<dyn Any + Send>>);

impl Panic {
    pub fn payload(&self) -> &(dyn Any + Send) {
        self.0.as_deref().unwrap_or(&())
    }
}

impl Drop for Panic {
    fn drop(&mut self) {
        let payload = self.0.take();
        std::mem::forget(Nested::Other.contain(|| drop(payload)));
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
