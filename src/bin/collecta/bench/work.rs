//! A fixed amount of computation, to overlap with a collective.

use std::hint::black_box;

#[derive(Clone, Copy)]
pub struct Work {
    pub steps: u64,
    /// How often the computation stops to test the collective.
    pub polls: u64,
}

impl Work {
    #[inline(never)]
    pub fn run(self, mut poll: impl FnMut()) {
        let share = self.steps / (self.polls + 1);
        for _ in 0..self.polls {
            compute(share);
            poll();
        }
        compute(self.steps - share * self.polls);
    }
}

/// A chain of dependent steps in registers. One copy of the code serves every caller.
#[inline(never)]
fn compute(steps: u64) {
    black_box((0..steps).fold(black_box(0.5_f64), |x, _| x * 0.75 + 0.5));
}
