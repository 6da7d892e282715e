//! Standing in for the MPI library's functions, and reaching the real ones.

use std::cell::Cell;
use std::ffi::{CStr, c_int, c_void};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, MutexGuard, PoisonError};

use collecta::mpi::ffi::{self, MPI_Datatype, MPI_Op};

use crate::deferral::with_flag;

pub const SUCCESS: c_int = ffi::MPI_SUCCESS as c_int;
pub const IN_STATUS: c_int = ffi::MPI_ERR_IN_STATUS as c_int;

unsafe extern "C" {
    #[link_name = "collecta_in_place"]
    pub safe static IN_PLACE: *const c_void;
    #[link_name = "collecta_packed"]
    pub safe static PACKED: MPI_Datatype;
    #[link_name = "collecta_minloc"]
    pub safe static MINLOC: MPI_Op;
    #[link_name = "collecta_maxloc"]
    pub safe static MAXLOC: MPI_Op;
    #[link_name = "collecta_replace"]
    pub safe static REPLACE: MPI_Op;
    #[link_name = "collecta_no_op"]
    pub safe static NO_OP: MPI_Op;
    #[link_name = "collecta_op_null"]
    pub safe static OP_NULL: MPI_Op;
}

/// Defines an MPI function under both of its names, since Fortran bindings call the `PMPI_` one.
///
/// The body runs with the caller's promises. An error handler may throw a C++ exception through it.
macro_rules! stand_in {
    ($($(#[$condition:meta])? fn $($name:literal)+ ($($parameter:ident: $type:ty),*) $body:block)*) => {$(
        $(#[$condition])?
        const _: () = {
            #[unsafe(export_name = concat!($($name),+))]
            unsafe extern "C-unwind" fn public($($parameter: $type),*) -> ::std::ffi::c_int {
                // SAFETY: the program calls this as the standard says.
                unsafe { $body }
            }

            #[unsafe(export_name = concat!("P", $($name),+))]
            unsafe extern "C-unwind" fn profiled($($parameter: $type),*) -> ::std::ffi::c_int {
                // SAFETY: it is the same function.
                unsafe { public($($parameter),*) }
            }
        };
    )*};
}
pub(crate) use stand_in;

/// Calls the library's own function of a name that the drop-in defines too. It needs an `unsafe`
/// block, and arguments of exactly the function's types.
macro_rules! real {
    ($($call:tt)+) => { $crate::deferral::in_library(|| $crate::library::bare!($($call)+)) };
}
pub(crate) use real;

/// As [`real`], for a caller that sees to what is [deferred](crate::deferral).
macro_rules! bare {
    (@any $argument:expr) => { _ };
    (@named $($name:literal)+ ($($argument:expr),*)) => {{
        static FUNCTION: $crate::library::Function =
            $crate::library::Function::named(concat!($($name,)+ "\0"));
        let function: unsafe extern "C-unwind" fn(
            $($crate::library::bare!(@any $argument)),*
        ) -> ::std::ffi::c_int = ::std::mem::transmute_copy(&FUNCTION.address());
        function($($argument),*)
    }};
    ($($name:literal)+ ($($argument:expr),*)) => {
        $crate::library::bare!(@named "P" $($name)+ ($($argument),*))
    };
}
pub(crate) use bare;

/// A function of the library, looked up at its first call.
pub struct Function {
    name: &'static CStr,
    address: AtomicPtr<c_void>,
}

impl Function {
    pub const fn named(name: &'static str) -> Self {
        let Ok(name) = CStr::from_bytes_with_nul(name.as_bytes()) else {
            panic!("a function's name ends in NUL")
        };
        Self { name, address: AtomicPtr::new(std::ptr::null_mut()) }
    }

    #[inline]
    pub fn address(&self) -> *mut c_void {
        let address = self.address.load(Relaxed);
        if address.is_null() { self.look_up() } else { address }
    }

    #[cold]
    fn look_up(&self) -> *mut c_void {
        // SAFETY: the name ends in NUL.
        let address = unsafe { libc::dlsym(libc::RTLD_NEXT, self.name.as_ptr()) };
        if address.is_null() {
            refuse(&format!(
                "no library after libcollecta_mpi.so defines {}; link it before the MPI library",
                self.name.to_string_lossy()
            ));
        }
        self.address.store(address, Relaxed);
        address
    }
}

/// A function that only some libraries have.
pub fn optional_function(name: &CStr) -> Option<unsafe extern "C" fn() -> c_int> {
    // SAFETY: the name ends in NUL, and a null address is `None`.
    unsafe { std::mem::transmute_copy(&libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr())) }
}

/// Writes to stderr at one go, so that the lines of several ranks do not mix.
pub fn say(text: &str) {
    let _ = std::io::Write::write_all(&mut std::io::stderr(), format!("{text}\n").as_bytes());
}

/// Ends a process in which the drop-in cannot work.
pub fn refuse(why: &str) -> ! {
    say(&format!("collecta: {why}"));
    std::process::exit(1)
}

thread_local! {
    static IS_OWN_CALL: Cell<bool> = const { Cell::new(false) };
}

/// Runs code whose MPI calls are not the program's.
#[inline(always)]
pub fn on_own_behalf<R>(body: impl FnOnce() -> R) -> R {
    IS_OWN_CALL.with(|is_own| with_flag(is_own, body))
}

pub fn is_own_call() -> bool {
    IS_OWN_CALL.get()
}

/// An MPI handle, which is a pointer in some libraries, as a value that threads may share.
#[derive(Clone, Copy)]
pub struct Shared<H>(pub H);

// SAFETY: a handle belongs to the process, and the thread level governs the calls that use it.
unsafe impl<H: Copy> Send for Shared<H> {}
// SAFETY: as for `Send`.
unsafe impl<H: Copy> Sync for Shared<H> {}

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
