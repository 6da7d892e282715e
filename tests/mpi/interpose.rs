//! Stands between this binary and MPI, through the profiling interface, to count calls and to make
//! them fail. It does nothing else until a thread asks, and then only on that thread.
#![allow(unsafe_code)]

use std::cell::{Cell, RefCell};
use std::ffi::{c_int, c_void};

use mpi::ffi::{self, *};

/// What goes wrong in the next call that it applies to.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    /// MPI is given a rank that does not exist, and so raises a real error.
    Send,
    /// As `Send`, once this many sends have passed.
    LaterSend(usize),
    /// As `Send`.
    Receive,
    /// A request of a batch completes with an error.
    Completion,
}

const NO_SUCH_RANK: c_int = 1 << 20;
/// How many tests a delayed receive lets pass.
const DELAY: u32 = 200;

thread_local! {
    static CALLS: Cell<usize> = const { Cell::new(0) };
    static SENDS: Cell<usize> = const { Cell::new(0) };
    static ARMED: Cell<Option<Fault>> = const { Cell::new(None) };
    static DELAYED: RefCell<Option<Vec<(MPI_Request, u32)>>> = const { RefCell::new(None) };
}

/// How many calls that post or test `body` makes.
pub fn count_calls(body: impl FnOnce()) -> usize {
    let before = CALLS.get();
    body();
    CALLS.get() - before
}

/// How many sends `body` posts.
pub fn count_sends(body: impl FnOnce()) -> usize {
    let before = SENDS.get();
    body();
    SENDS.get() - before
}

/// Runs `body`, which must come to the fault, if there is one.
#[track_caller]
pub fn with_fault<R>(fault: Option<Fault>, body: impl FnOnce() -> R) -> R {
    ARMED.set(fault);
    let result = body();
    assert_eq!(ARMED.take(), None, "no call met the fault");
    result
}

/// Runs `body` with the receives of frames slow to complete, and returns how many it left unfinished.
pub fn with_slow_receives(body: impl FnOnce()) -> usize {
    DELAYED.set(Some(Vec::new()));
    body();
    DELAYED.take().unwrap().len()
}

fn strikes(fault: Fault) -> bool {
    ARMED.get() == Some(fault) && ARMED.take().is_some()
}

fn rank_unless(fault: Fault, rank: c_int) -> c_int {
    if strikes(fault) { NO_SUCH_RANK } else { rank }
}

macro_rules! interpose {
    ($(fn $name:ident($($argument:ident: $type:ty),*) $body:block)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $name($($argument: $type),*) -> c_int {
            CALLS.set(CALLS.get() + 1);
            // SAFETY: the caller keeps the rules of the MPI function that this stands for.
            unsafe { $body }
        }
    )*};
}

interpose! {
    fn MPI_Isend(data: *const c_void, count: c_int, kind: MPI_Datatype, to: c_int, tag: c_int,
                 comm: MPI_Comm, request: *mut MPI_Request) {
        SENDS.set(SENDS.get() + 1);
        if let Some(Fault::LaterSend(spared)) = ARMED.get() {
            ARMED.set(Some(spared.checked_sub(1).map_or(Fault::Send, Fault::LaterSend)));
        }
        PMPI_Isend(data, count, kind, rank_unless(Fault::Send, to), tag, comm, request)
    }

    fn MPI_Irecv(data: *mut c_void, count: c_int, kind: MPI_Datatype, from: c_int, tag: c_int,
                 comm: MPI_Comm, request: *mut MPI_Request) {
        PMPI_Irecv(data, count, kind, rank_unless(Fault::Receive, from), tag, comm, request)
    }

    fn MPI_Start(request: *mut MPI_Request) {
        DELAYED.with_borrow_mut(|delayed| {
            delayed.iter_mut().for_each(|delayed| delayed.push((*request, DELAY)));
        });
        PMPI_Start(request)
    }

    fn MPI_Test(request: *mut MPI_Request, complete: *mut c_int, status: *mut MPI_Status) {
        // No borrow lasts through the call, from which Open MPI may call the engine.
        let (tested, is_held_back) = (*request, DELAYED.with_borrow_mut(|delayed| {
            let slow = delayed.iter_mut().flatten().find(|(slow, left)| *slow == *request && *left > 0);
            slow.map(|(_, tests_left)| *tests_left -= 1).is_some()
        }));
        if is_held_back {
            *complete = 0;
            return ffi::MPI_SUCCESS as c_int;
        }
        let code = PMPI_Test(request, complete, status);
        if *complete != 0 {
            DELAYED.with_borrow_mut(|delayed| {
                delayed.iter_mut().for_each(|delayed| delayed.retain(|(slow, _)| *slow != tested));
            });
        }
        code
    }

    fn MPI_Testsome(posted: c_int, requests: *mut MPI_Request, ended: *mut c_int,
                    indices: *mut c_int, statuses: *mut MPI_Status) {
        let code = PMPI_Testsome(posted, requests, ended, indices, statuses);
        if *ended <= 0 || !strikes(Fault::Completion) {
            return code;
        }
        for place in 0..*ended as usize {
            (*statuses.add(place)).MPI_ERROR = ffi::MPI_ERR_OTHER as c_int;
        }
        ffi::MPI_ERR_IN_STATUS as c_int
    }
}
