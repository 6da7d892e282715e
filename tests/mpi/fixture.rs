//! What the tests of the engine's guarantees have in common.

use std::fmt::Debug;

use collecta::{Comm, Engine, Error, ErrorKind, Op, op};
use mpi::environment::Universe;

use crate::support::Job;

/// Lengths in `u64` of a message that is sent at once, and of one that waits for its receiver.
pub const SHORT: usize = 6;
pub const LONG: usize = 3 << 16;

/// A job whose ranks talk through shared memory, and one whose ranks talk through MPI.
pub fn both_paths() -> [Job; 2] {
    ["1", "0"].map(|switch| Job::new().env("COLLECTA_SHM", switch))
}

pub fn attach_world(universe: &Universe) -> Comm {
    Engine::new(universe).unwrap().attach(&universe.world()).unwrap()
}

#[track_caller]
pub fn on_both_paths(ranks: usize, body: impl Fn(&Universe, &Comm)) {
    for job in both_paths() {
        job.on_ranks(&[ranks], |universe| body(universe, &attach_world(universe)));
    }
}

/// This rank's operand of the sum that [`assert_sum`] expects.
pub fn addends(comm: &Comm, len: usize) -> Vec<u64> {
    (1..=len as u64).map(|place| place * (comm.rank() as u64 + 1)).collect()
}

pub fn start_sum(comm: &Comm, len: usize) -> Op<Vec<u64>> {
    comm.allreduce(addends(comm, len), op::Sum)
}

#[track_caller]
pub fn assert_sum(ranks: i32, len: usize, sum: &[u64]) {
    let weight = (1..=ranks as u64).sum::<u64>();
    assert!(sum.iter().copied().eq((1..=len as u64).map(|place| place * weight)), "a wrong sum");
}

#[track_caller]
pub fn assert_usable(comm: &Comm) {
    for len in [SHORT, LONG] {
        assert_sum(comm.size(), len, &start_sum(comm, len).wait().unwrap());
    }
}

/// The result is an error of one of the `kinds`, whose message has all the `phrases`.
#[track_caller]
pub fn assert_fails<T: Debug>(result: Result<T, Error>, kinds: &[ErrorKind], phrases: &[&str]) {
    let error = result.unwrap_err();
    println!("{error:?}");
    assert!(kinds.contains(&error.kind()), "expected {kinds:?}, not {error:?}");
    for phrase in phrases {
        assert!(error.to_string().contains(phrase), "expected {phrase:?} in {error:?}");
    }
}

/// Gives `body` a slice with guard values on both sides, and checks that they survive.
#[track_caller]
pub fn guarded<R>(len: usize, body: impl FnOnce(&mut [u64]) -> R) -> R {
    const GUARD: u64 = 0xA5A5_A5A5_A5A5_A5A5;
    let mut memory = vec![GUARD; LONG + len + LONG];
    memory[LONG..][..len].fill(1);
    let result = body(&mut memory[LONG..][..len]);
    let mut guards = memory[..LONG].iter().chain(&memory[LONG + len..]);
    assert!(guards.all(|&value| value == GUARD), "a write outside the buffer");
    result
}
