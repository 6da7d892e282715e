//! Operators, callbacks, wakers and destructors that panic, wait or call back in; and other threads.

use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};
use std::thread;

use collecta::schedule::{Builder, Callback};
use collecta::{Comm, Error, ErrorKind, Hooks, InPlace, op};
use futures::FutureExt;
use futures::executor::block_on;

use crate::rig::*;

#[test]
fn a_panic_in_an_operator_fails_its_operation_and_no_other() {
    simulate(4, |comm| {
        let rank = comm.rank();
        let faulty =
            op::commutative(move |a: i32, b| if rank == 1 { panic!("oh no") } else { a + b });
        let earlier = census(&comm);
        let failed = comm.with_algorithm("ring").allreduce(vec![1; 100], faulty);
        let (buffer, result) = failed.finish().wait();
        assert_eq!(buffer.len(), 100);
        assert_blames(&comm, 1, result, ErrorKind::Panic, "the operator panicked: oh no");
        assert_eq!(earlier.wait().unwrap(), [4]);
        assert_usable(&comm);
    });
}

/// Runs `code` as the only step of an operation.
fn in_callback(comm: &Comm, mut code: impl FnMut() + Send + 'static) -> Result<(), Error> {
    let mut builder = Builder::new(comm.rank() as usize, comm.size() as usize);
    let data = builder.scratch(0);
    builder.callback(Callback::User { id: 0, data });
    let hooks = Hooks::<u8>::new().callback(move |_| {
        code();
        Ok(())
    });
    comm.run(&builder.finish(), InPlace, InPlace, hooks).wait().map(drop)
}

#[test]
fn a_panic_in_a_callback_fails_its_operation() {
    simulate(2, |comm| {
        let result = in_callback(&comm, || panic!("oh no"));
        assert_fails(result, ErrorKind::Panic, &["the callback panicked: oh no"]);
        assert_usable(&comm);
    });
}

#[test]
fn each_wait_nested_in_a_callback_is_an_error_and_its_operation_runs_on() {
    simulate(2, |comm| {
        let (inner, engine) = (comm.duplicate(), comm.engine().clone());
        let nested = move || {
            assert_fails(census(&inner).wait(), ErrorKind::NestedWait, &["must not wait"]);
            assert_fails(census(&inner).now_or_never().unwrap(), ErrorKind::NestedWait, &[]);
            assert_fails(engine.drain(), ErrorKind::NestedWait, &[]);
            assert_fails(engine.progress().outstanding, ErrorKind::NestedWait, &[]);
        };
        in_callback(&comm, nested).unwrap();
        comm.engine().drain().unwrap();
    });
}

#[test]
fn a_scope_nested_in_a_callback_lends_nothing() {
    simulate(2, |comm| {
        let inner = comm.duplicate();
        let nested = move || {
            let mut values = [1];
            inner.engine().scope(|scope| drop(inner.allreduce(scope.lend(&mut values), op::Sum)));
        };
        in_callback(&comm, nested).unwrap();
        assert_fails(comm.engine().drain(), ErrorKind::NestedWait, &[]);
    });
}

/// Calls into the engine when it is woken or dropped, which would deadlock under the engine's lock.
struct Intruder(Comm, Arc<Mutex<Vec<Result<(), Error>>>>);

impl Wake for Intruder {
    fn wake(self: Arc<Self>) {
        assert!(self.0.engine().pending().len() <= 1);
    }
}

impl Drop for Intruder {
    fn drop(&mut self) {
        self.1.lock().unwrap().push(self.0.engine().drain());
    }
}

#[test]
fn operators_and_their_destructors_run_outside_the_lock_and_may_not_wait() {
    simulate(2, |comm| {
        let drains = Arc::new(Mutex::new(Vec::new()));
        let intruder = Intruder(comm.clone(), drains.clone());
        let sum = op::commutative(move |a: i32, b| {
            let Intruder(comm, drains) = &intruder;
            drains.lock().unwrap().push(comm.engine().drain());
            a + b + comm.engine().pending().len() as i32
        });
        let sum = comm.with_algorithm("recursive-doubling").allreduce(vec![10], sum);
        assert_eq!(sum.wait().unwrap(), [21]);
        let drains = drains.lock().unwrap().clone();
        assert_eq!(drains.len(), 2);
        drains.into_iter().for_each(|drain| assert_fails(drain, ErrorKind::NestedWait, &[]));
    });
}

#[test]
fn a_waker_may_call_the_engine() {
    simulate(2, |comm| {
        let waker = Waker::from(Arc::new(Intruder(comm.clone(), Arc::default())));
        let (mut sum, mut context) = (census(&comm), Context::from_waker(&waker));
        let mut polls = std::iter::repeat_with(|| sum.poll_unpin(&mut context));
        let ready = polls.find(|poll| poll.is_ready()).unwrap();
        assert_eq!(ready.map(Result::unwrap), std::task::Poll::Ready(vec![2]));
    });
}

#[test]
fn on_another_thread_a_call_poll_or_wait_is_an_error_and_a_drop_is_not() {
    simulate(2, |comm| {
        let [waited, polled, finished, dropped] = [(); 4].map(|()| census(&comm));
        let refused = |result: Result<(), Error>| {
            assert_fails(result, ErrorKind::WrongThread, &["Threading::Multiple"]);
        };
        let elsewhere = || {
            refused(comm.barrier().wait());
            refused(waited.wait().map(drop));
            refused(block_on(polled).map(drop));
            refused(comm.engine().drain());
            refused(comm.engine().progress().outstanding.map(drop));
            let (buffer, result) = finished.finish().wait();
            refused(result);
            assert!(buffer.is_empty(), "the running operation has to keep its memory");
            drop(dropped);
        };
        thread::scope(|threads| threads.spawn(elsewhere).join().unwrap());
        comm.engine().drain().unwrap();
        assert_usable(&comm);
    });
}
