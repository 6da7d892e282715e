//! The places at which MPI calls the engine: inside its progress loop, and as it is finalized.

use std::ffi::{CStr, c_int, c_void};
use std::sync::OnceLock;

use mpi::ffi;

use super::raw::call;
use crate::Error;

pub(crate) struct MpiHooks {
    /// Runs again and again while the program blocks in MPI, if the library has a way.
    pub progress: fn(),
    /// Runs before the library's `MPI_Finalize` is entered, if the program's call passes this crate.
    pub before_finalize: fn(),
    /// Runs at the start of `MPI_Finalize`, while MPI still works.
    pub finalize: fn(),
}

static HOOKS: OnceLock<MpiHooks> = OnceLock::new();

type Registrar = unsafe extern "C" fn(extern "C" fn() -> c_int) -> c_int;

/// One of Open MPI's functions that add a callback to its progress loop, or remove it.
fn registrar(name: &CStr) -> Option<Registrar> {
    // SAFETY: the name ends in NUL, and Open MPI's functions of these names have this type.
    unsafe {
        std::mem::transmute::<*mut c_void, Option<Registrar>>(libc::dlsym(
            libc::RTLD_DEFAULT,
            name.as_ptr(),
        ))
    }
}

/// Its callbacks run on one turn in eight, so the program's own messages hardly notice.
const REGISTER: &CStr = c"opal_progress_register_lp";

pub(crate) fn has_progress_hook() -> bool {
    registrar(REGISTER).is_some()
}

/// Installs the hooks, unless that has been done.
///
/// # Safety
/// This thread must be allowed to call MPI.
pub(crate) unsafe fn install_hooks(hooks: MpiHooks) -> Result<(), Error> {
    if HOOKS.set(hooks).is_err() {
        return Ok(());
    }
    // SAFETY: the caller's promise. The callbacks have the types that MPI expects.
    unsafe {
        // Attributes of MPI_COMM_SELF are deleted at the start of MPI_Finalize.
        let mut key = 0;
        call!(MPI_Comm_create_keyval(
            Some(do_not_copy),
            Some(on_finalize),
            &mut key,
            std::ptr::null_mut()
        ))?;
        call!(MPI_Comm_set_attr(ffi::RSMPI_COMM_SELF, key, std::ptr::null_mut()))?;
        call!(MPI_Comm_free_keyval(&mut key))?;
        registrar(REGISTER).map(|register| register(on_progress));
    }
    Ok(())
}

pub(crate) fn remove_progress_hook() {
    // SAFETY: the callback was registered, or else this does nothing.
    registrar(c"opal_progress_unregister").map(|unregister| unsafe { unregister(on_progress) });
}

extern "C" fn on_progress() -> c_int {
    HOOKS.get().iter().for_each(|hooks| (hooks.progress)());
    0
}

extern "C" fn on_finalize(_: ffi::MPI_Comm, _: c_int, _: *mut c_void, _: *mut c_void) -> c_int {
    HOOKS.get().iter().for_each(|hooks| (hooks.finalize)());
    ffi::MPI_SUCCESS as c_int
}

extern "C" fn do_not_copy(
    _: ffi::MPI_Comm,
    _: c_int,
    _: *mut c_void,
    _: *mut c_void,
    _: *mut c_void,
    copied: *mut c_int,
) -> c_int {
    // SAFETY: MPI passes a flag for this function to set.
    unsafe { copied.write(0) };
    ffi::MPI_SUCCESS as c_int
}

/// Stands in for `MPI_Finalize`. MPICH stops locking before it deletes any attribute, so a thread
/// that is in MPI must have been stopped sooner than that hook runs.
extern "C" fn finalize() -> c_int {
    HOOKS.get().iter().for_each(|hooks| (hooks.before_finalize)());
    // SAFETY: the name ends in NUL. The next function of that name is a profiler's or the library's.
    unsafe {
        let next = libc::dlsym(libc::RTLD_NEXT, c"MPI_Finalize".as_ptr());
        std::mem::transmute::<*mut c_void, Option<unsafe extern "C" fn() -> c_int>>(next)
            .unwrap_or(ffi::PMPI_Finalize)()
    }
}

/// Whether the program's call of `MPI_Finalize` passes this crate. A shared library's symbol may
/// come too late for that, or not be exported at all.
pub(crate) fn stands_in_for_finalize() -> bool {
    // SAFETY: `dladdr` only looks the address up, and fills in a record of plain pointers.
    let file_of = |address: *const c_void| unsafe {
        let mut found = std::mem::zeroed::<libc::Dl_info>();
        libc::dladdr(address, &mut found);
        found.dli_fbase
    };
    // SAFETY: `getauxval` has no preconditions.
    let entry = unsafe { libc::getauxval(libc::AT_ENTRY) };
    file_of(finalize as *const c_void) == file_of(std::ptr::without_provenance(entry as usize))
}

// A weak symbol, so that a program may have two copies of this crate, or a wrapper of its own.
macro_rules! stand_in_by {
    ($jump:literal) => {
        std::arch::global_asm!(
            ".pushsection .text.MPI_Finalize,\"ax\",%progbits",
            ".p2align 4",
            ".weak MPI_Finalize",
            ".type MPI_Finalize, %function",
            concat!("MPI_Finalize: ", $jump, " {}"),
            ".popsection",
            sym finalize,
        );
    };
}

#[cfg(target_arch = "x86_64")]
stand_in_by!("jmp");
#[cfg(target_arch = "aarch64")]
stand_in_by!("b");
