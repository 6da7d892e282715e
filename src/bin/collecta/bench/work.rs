//! What the caller does between the start of a collective and its wait.

use std::cell::Cell;
use std::hint::black_box;
use std::time::{Duration, Instant};

#[derive(Clone, Copy)]
pub struct Work {
    pub load: Load,
    /// How often the work stops to test the collective.
    pub polls: u64,
}

#[derive(Clone, Copy)]
pub enum Load {
    /// This many steps of arithmetic, which keep a core busy.
    Compute(u64),
    /// A sleep, which leaves the core free as work on an accelerator does.
    Sleep(Duration),
}

thread_local! {
    static SLEPT: Cell<Duration> = const { Cell::new(Duration::ZERO) };
}

/// How long this thread's work has really slept since the last time that this was asked.
pub fn take_time_asleep() -> Duration {
    SLEPT.take()
}

impl Work {
    #[inline(never)]
    pub fn run(self, mut poll: impl FnMut()) {
        match self.load {
            Load::Compute(steps) => {
                let share = steps / (self.polls + 1);
                for _ in 0..self.polls {
                    compute(share);
                    poll();
                }
                compute(steps - share * self.polls);
            }
            Load::Sleep(total) => {
                let mut slept = Duration::ZERO;
                for naps_left in (1..=self.polls + 1).rev() {
                    // A nap lasts longer than it was asked to, so the later ones make up for it.
                    slept += nap(total.saturating_sub(slept).div_f64(naps_left as f64));
                    if naps_left > 1 {
                        poll();
                    }
                }
                SLEPT.set(SLEPT.get() + slept);
            }
        }
    }
}

/// A chain of dependent steps in registers. One copy of the code serves every caller.
#[inline(never)]
fn compute(steps: u64) {
    black_box((0..steps).fold(black_box(0.5_f64), |x, _| x * 0.75 + 0.5));
}

/// Returns how long it took.
fn nap(length: Duration) -> Duration {
    let start = Instant::now();
    std::thread::sleep(length);
    start.elapsed()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn either_load_polls_as_often_as_it_is_told() {
        for load in [Load::Compute(7), Load::Sleep(Duration::from_micros(7))] {
            for polls in [0, 1, 20] {
                let mut made = 0;
                Work { load, polls }.run(|| made += 1);
                assert_eq!(made, polls);
            }
        }
    }
}
