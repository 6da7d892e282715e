//! However a scope is left, none of its loans is still in flight.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Mutex;
use std::time::Duration;

use collecta::sim::Simulator;
use collecta::{Comm, Engine, op};

use crate::rig::*;
use crate::verdicts::Misses;

/// Each rank drops two loans, of which the second is queued, and leaves their scope by any way.
/// Returns how many operations were outstanding just after.
fn left_in_flight(simulator: Simulator, lend: impl Fn(&Comm, [&mut [i32]; 2]) + Sync) -> usize {
    // The memory outlives the job, so that a fault is a failed assertion and no wild write.
    let memory = [(); 2].map(|()| Mutex::new([[1; 64]; 2]));
    let outstanding = Mutex::new(Vec::new());
    let rank_code = |comm: Comm| {
        let [first, second] = &mut *memory[comm.rank() as usize].lock().unwrap();
        let _ = catch_unwind(AssertUnwindSafe(|| lend(&comm, [first, second])));
        let count = comm.engine().pending().len();
        outstanding.lock().unwrap().push(count);
    };
    let simulator = simulator.engine(Engine::builder().window(1));
    // The job may fail, or pass a panic on: only the loans matter here.
    let _ = catch_unwind(AssertUnwindSafe(|| simulator.run(rank_code)));
    let outstanding = outstanding.into_inner().unwrap();
    assert_eq!(outstanding.len(), 2, "a rank never left its scope");
    outstanding.into_iter().sum()
}

#[test]
fn a_job_that_is_halted_while_a_scope_waits_leaves_no_loan_in_flight() {
    let mut misses = Misses::default();
    for (seed, simulator) in simulators(2, 300).enumerate() {
        for deadlocks in [false, true] {
            let impatient = simulator.clone().patience(Duration::from_micros(50));
            let left = left_in_flight(impatient, |comm, slices| {
                let comms = [comm.duplicate(), comm.duplicate()];
                let comm = &comms[if deadlocks { comm.rank() as usize } else { 0 }];
                comm.engine().scope(|scope| {
                    slices.map(|slice| drop(comm.allreduce(scope.lend(slice), op::Sum)))
                });
            });
            misses.expect(left == 0, (seed, deadlocks), left);
        }
    }
    misses.assert_none();
}

struct PanicsOnDrop;

impl Drop for PanicsOnDrop {
    fn drop(&mut self) {
        assert!(std::thread::panicking(), "an operator's destructor panics");
    }
}

#[test]
fn a_destructor_that_panics_while_a_scope_waits_leaves_no_loan_in_flight() {
    for simulator in simulators(2, 4) {
        let left = left_in_flight(simulator, |comm, [first, second]| {
            let owned = PanicsOnDrop;
            let add = op::commutative(move |a: i32, b: i32| {
                let _owned_by_the_closure = &owned;
                a + b
            });
            comm.engine().scope(|scope| {
                drop(comm.allreduce(scope.lend(first), add));
                drop(comm.allreduce(scope.lend(second), op::Sum));
            });
        });
        assert_eq!(left, 0);
    }
}

#[test]
fn a_destructor_may_use_a_scope_while_a_panic_unwinds() {
    struct SumsOnDrop<'a>(&'a Comm, &'a mut [i32]);
    impl Drop for SumsOnDrop<'_> {
        fn drop(&mut self) {
            self.0.engine().scope(|scope| drop(self.0.allreduce(scope.lend(self.1), op::Sum)));
        }
    }
    simulate(2, |comm| {
        let mut values = [1; 64];
        let caught = catch_unwind(AssertUnwindSafe(|| {
            let _guard = SumsOnDrop(&comm, &mut values);
            std::panic::resume_unwind(Box::new("caught"))
        }));
        assert!(caught.is_err() && values == [2; 64]);
    });
}
