//! A library that uses collecta under `host.c`, with no `Universe`. A failed assertion aborts.
#![allow(unsafe_code)]

use std::sync::Mutex;

use collecta::mpi::topology::SimpleCommunicator;
use collecta::{Comm, ErrorKind, Op, op};

const LEN: usize = 1 << 18;

static COMM: Mutex<Option<Comm>> = Mutex::new(None);
static SUM: Mutex<Option<Op<Vec<i32>>>> = Mutex::new(None);

fn comm() -> Comm {
    COMM.lock().unwrap().clone().unwrap()
}

#[unsafe(no_mangle)]
extern "C" fn guest_before_init() {
    let error = Comm::from_mpi(&SimpleCommunicator::world()).unwrap_err();
    assert!(error.to_string().contains("MPI has not been initialized"), "{error:?}");
}

#[unsafe(no_mangle)]
extern "C" fn guest_work() {
    let comm = Comm::from_mpi(&SimpleCommunicator::world()).unwrap();
    for len in [1, LEN] {
        assert!(comm.allreduce(vec![1; len], op::Sum).wait().unwrap() == vec![comm.size(); len]);
    }
    assert!(COMM.lock().unwrap().replace(comm).is_none(), "the two copies share their state");
}

/// Leaves a sum for `MPI_Finalize` to complete.
#[unsafe(no_mangle)]
extern "C" fn guest_start() {
    *SUM.lock().unwrap() = Some(comm().allreduce(vec![1; LEN], op::Sum));
}

#[unsafe(no_mangle)]
extern "C" fn guest_after_finalize() {
    assert!(SUM.lock().unwrap().take().unwrap().wait().unwrap() == vec![comm().size(); LEN]);
    assert_eq!(comm().barrier().wait().unwrap_err().kind(), ErrorKind::Finalized);
    let attached = Comm::from_mpi(&SimpleCommunicator::world());
    assert_eq!(attached.unwrap_err().kind(), ErrorKind::Finalized);
}
