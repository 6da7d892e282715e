//! What the simulator's tests share.

use std::fmt::Debug;
use std::sync::Arc;
use std::time::Duration;

use collecta::sim::Simulator;
use collecta::{Comm, Error, ErrorKind, Op, op};

pub const MILLISECOND: Duration = Duration::from_millis(1);
pub const SECOND: Duration = Duration::from_secs(1);

/// Jobs with the first `seeds` seeds. The odd ones buffer no send. Half of them have lanes, and half
/// have tight limits.
pub fn simulators(ranks: usize, seeds: u64) -> impl Iterator<Item = Simulator> {
    (0..seeds).map(move |seed| {
        let simulator = Simulator::new(ranks).seed(seed).buffering(seed % 2 == 0);
        simulator.shared_memory(seed % 4 >= 2).tight_limits(matches!(seed % 8, 1 | 2 | 4 | 7))
    })
}

/// Runs rank code under enough seeds to meet each of the protocols.
#[track_caller]
pub fn simulate(ranks: usize, rank_code: impl Fn(Comm) + Sync) {
    let rank_code: &(dyn Fn(Comm) + Sync) = &rank_code;
    for simulator in simulators(ranks, 8) {
        simulator.run(rank_code).unwrap();
    }
}

#[track_caller]
pub fn assert_fails<T: Debug>(result: Result<T, Error>, kind: ErrorKind, words: &[&str]) {
    let error = result.unwrap_err();
    let says_all = words.iter().all(|word| error.to_string().contains(word));
    assert!(error.kind() == kind && says_all, "expected {kind:?} with {words:?}, not {error:?}");
}

/// The operation failed on `culprit` with this kind of error, and the others were told why.
#[track_caller]
pub fn assert_blames<T: Debug>(
    comm: &Comm,
    culprit: i32,
    result: Result<T, Error>,
    kind: ErrorKind,
    cause: &str,
) {
    if comm.rank() == culprit {
        assert_fails(result, kind, &[cause]);
    } else {
        assert_fails(result, ErrorKind::PeerFailed, &[&format!("rank {culprit}"), cause]);
    }
}

/// Starts to count the ranks.
pub fn census(comm: &Comm) -> Op<Vec<i32>> {
    comm.allreduce(vec![1], op::Sum)
}

#[track_caller]
pub fn assert_usable(comm: &Comm) {
    assert_eq!(census(comm).wait().unwrap(), [comm.size()]);
}

/// A buffer and an operator, whose owners can be counted.
pub struct Tracked {
    buffer: Arc<[i32]>,
    operator: Arc<()>,
}

impl Tracked {
    pub const BLOCK: usize = 40;

    pub fn new(ranks: usize) -> Self {
        Self { buffer: vec![1; ranks * Self::BLOCK].into(), operator: Arc::new(()) }
    }

    /// Starts to count the ranks, in each element of a block.
    pub fn start(&self, comm: &Comm) -> Op<(Arc<[i32]>, Vec<i32>)> {
        let token = self.operator.clone();
        let sum = op::commutative(move |a: i32, b: i32| {
            let _owned_by_the_closure = &token;
            a + b
        });
        comm.reduce_scatter_block(self.buffer.clone(), vec![0; Self::BLOCK], sum)
    }

    /// How many operations still own the buffer, and how many the operator.
    pub fn owners(&self) -> [usize; 2] {
        [Arc::strong_count(&self.buffer) - 1, Arc::strong_count(&self.operator) - 1]
    }
}
