//! The program's error handlers. The library is given a relay for each, which [defers](crate::deferral) it.

use std::ffi::{c_int, c_void};
use std::sync::Mutex;

use collecta::mpi::ffi::{self, MPI_Errhandler};

use crate::deferral::defer;
use crate::library::{SUCCESS, lock, real, stand_in};

type Function = unsafe extern "C-unwind" fn(*mut c_void, *mut c_int, ...);
type Relay = unsafe extern "C-unwind" fn(*mut c_void, *mut c_int);
/// How MPICH's `MPI::` classes call a handler, which takes an object and no handle.
type Adapter = unsafe extern "C-unwind" fn(c_int, *mut c_void, *mut c_int, Function);

/// What a handler is for, as an [`Adapter`] numbers it.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Object {
    Communicator,
    File,
    Window,
    #[cfg(has_sessions)]
    Session,
}

#[derive(Clone, Copy)]
struct Handler {
    function: Function,
    object: Object,
    handle_len: usize,
    adapter: Option<Adapter>,
    /// The handle that was last made for it, while no other handler has been given the same.
    latest: Option<usize>,
}

/// A handler has the relay of its place. Neither is ever given up, so a program may make handles for
/// one function without end.
static HANDLERS: Mutex<Vec<Handler>> = Mutex::new(Vec::new());

macro_rules! relays {
    ($($row:literal)+) => { [$(relays!(@row $row: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15)),+] };
    (@row $row:literal: $($column:literal)+) => { [$(relay::<{ 16 * $row + $column }>),+] };
}

/// The library tells a handler nothing of itself, so each needs a function of its own.
static RELAYS: [[Relay; 16]; 16] = relays!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15);

unsafe extern "C-unwind" fn relay<const PLACE: usize>(handle: *mut c_void, code: *mut c_int) {
    // SAFETY: the library calls this as it would the handler.
    unsafe { relay_to(PLACE, handle, code) }
}

#[inline(never)]
unsafe fn relay_to(place: usize, handle: *mut c_void, code: *mut c_int) {
    let Handler { function, object, handle_len, adapter, .. } = lock(&HANDLERS)[place];
    let mut copy = 0_u64;
    // SAFETY: the caller's promise, and no handle is longer than the copy.
    let raised = unsafe {
        (&raw mut copy).cast::<u8>().copy_from(handle.cast(), handle_len);
        *code
    };
    let call = move |returned: c_int| {
        let (mut copy, mut changed) = (copy, raised);
        let handle = (&raw mut copy).cast();
        // SAFETY: these are the arguments that the library gives, with a last one as MPICH adds.
        unsafe {
            match adapter {
                Some(adapter) => {
                    adapter(object as c_int, handle, &mut changed, function);
                    // Or else the classes would raise it again.
                    changed = SUCCESS;
                }
                None => function(handle, &mut changed, std::ptr::null::<c_void>()),
            }
        }
        if returned == raised { changed } else { returned }
    };
    if let Some(at_once) = defer(Box::new(call)) {
        // SAFETY: the caller's promise.
        unsafe { *code = at_once(raised) };
    }
}

/// Has the library `create` a handle for the function's relay, or for itself if none is left.
unsafe fn make<Handle>(
    object: Object,
    function: Option<Function>,
    made: *mut MPI_Errhandler,
    create: impl FnOnce(*const ()) -> c_int,
) -> c_int {
    const { assert!(size_of::<Handle>() <= size_of::<u64>()) };
    let Some(function) = function else { return create(std::ptr::null()) };
    let mut handlers = lock(&HANDLERS);
    let is_same =
        |known: &Handler| std::ptr::fn_addr_eq(known.function, function) && known.object == object;
    let place = handlers.iter().position(is_same).unwrap_or_else(|| {
        let handle_len = size_of::<Handle>();
        handlers.push(Handler { function, object, handle_len, adapter: None, latest: None });
        handlers.len() - 1
    });
    drop(handlers);
    let relay = RELAYS.as_flattened().get(place);
    let code = create(relay.map_or(function as *const (), |&relay| relay as *const ()));
    if code == SUCCESS {
        // SAFETY: the library has just written it.
        let (handle, handlers) = (Some(unsafe { *made }.0 as usize), &mut *lock(&HANDLERS));
        handlers.iter_mut().filter(|it| it.latest == handle).for_each(|it| it.latest = None);
        handlers[place].latest = handle.filter(|_| relay.is_some());
    }
    code
}

macro_rules! creators {
    ($($(#[$condition:meta])? $name:literal($object:ident, $handle:ty);)*) => {
        stand_in! {$(
            $(#[$condition])?
            fn $name(function: Option<Function>, made: *mut MPI_Errhandler) {
                make::<$handle>(Object::$object, function, made, |given| real!($name(given, made)))
            }
        )*}
    };
}

creators! {
    "MPI_Comm_create_errhandler"(Communicator, ffi::MPI_Comm);
    #[cfg(has_mpi_1)]
    "MPI_Errhandler_create"(Communicator, ffi::MPI_Comm);
    "MPI_File_create_errhandler"(File, ffi::MPI_File);
    "MPI_Win_create_errhandler"(Window, ffi::MPI_Win);
    #[cfg(has_sessions)]
    "MPI_Session_create_errhandler"(Session, ffi::MPI_Session);
}

/// MPICH's `MPI::` classes call this on each handle that they have made.
#[unsafe(export_name = "MPII_Errhandler_set_cxx")]
unsafe extern "C-unwind" fn set_adapter(made: MPI_Errhandler, adapter: Adapter) {
    let is_made = |handler: &&mut Handler| handler.latest == Some(made.0 as usize);
    if let Some(handler) = lock(&HANDLERS).iter_mut().find(is_made) {
        return handler.adapter = Some(adapter);
    }
    // SAFETY: these are the caller's arguments, and the code, which is none, is not used.
    unsafe { real!(@named "MPII_Errhandler_set_cxx"(made, adapter)) };
}

/// MPICH 5's handlers with a state of their own, which its Fortran and C++ bindings make.
#[cfg(has_stateful_handlers)]
mod stateful {
    use super::*;

    type Function<Handle> = unsafe extern "C-unwind" fn(Handle, c_int, *mut c_void);
    type Destructor = Option<unsafe extern "C-unwind" fn(*mut c_void)>;
    type Given<Handle> = (Function<Handle>, Destructor, *mut c_void);

    unsafe extern "C-unwind" fn relay<H: Copy + 'static>(
        handle: H,
        code: c_int,
        given: *mut c_void,
    ) {
        // SAFETY: the library passes what it was given, and the object keeps its handler during a call.
        unsafe {
            let (function, _, state) = *given.cast::<Given<H>>();
            let call = move |returned| {
                function(handle, code, state);
                returned
            };
            defer(Box::new(call)).map(|at_once| at_once(code));
        }
    }

    unsafe extern "C-unwind" fn destroy<H>(given: *mut c_void) {
        // SAFETY: the library passes what it was given, for the last time.
        unsafe {
            let (_, destructor, state) = *Box::from_raw(given.cast::<Given<H>>());
            destructor.iter().for_each(|destructor| destructor(state));
        }
    }

    macro_rules! creators {
        ($($name:literal($handle:ty);)*) => {stand_in! {$(
            fn $name(
                function: Option<Function<$handle>>, destructor: Destructor, state: *mut c_void,
                made: *mut MPI_Errhandler
            ) {
                let Some(function) = function else { return real!($name(function, destructor, state, made)) };
                let given: *mut Given<$handle> = Box::into_raw(Box::new((function, destructor, state)));
                let (relay, destroy): (Function<$handle>, Destructor) = (relay::<$handle>, Some(destroy::<$handle>));
                real!($name(relay, destroy, given, made))
            }
        )*}};
    }

    creators! {
        "MPIX_Comm_create_errhandler_x"(ffi::MPI_Comm);
        "MPIX_File_create_errhandler_x"(ffi::MPI_File);
        "MPIX_Win_create_errhandler_x"(ffi::MPI_Win);
        "MPIX_Session_create_errhandler_x"(ffi::MPI_Session);
    }
}
