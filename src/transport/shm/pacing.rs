//! Chooses how to write long frames, by timing both ways.
//!
//! An ordinary store first takes its cache line back from the consumer. Between cores that share no
//! cache that is ten times slower than a streaming store, which goes to memory; between cores that
//! do, streaming only makes the consumer's reads slower. Which holds can change while a job runs.

use std::time::Instant;

use super::ring::Stores;

/// Shorter payloads are always cached: a streaming store's fence would cost more than it saves.
pub(super) const LONG_PAYLOAD: usize = 4 << 10;
/// One long frame in this many is timed.
const TIMED_EVERY: u32 = 4;
/// One in this many is written the way that is not in use, to keep its cost known.
const TRIED_EVERY: u32 = 64;
/// What reading from memory adds for the consumer, in units of the fastest streaming write.
const READ_PENALTY: u32 = 5;

/// The latest three costs in nanoseconds per 64 KiB. Their median ignores one interruption.
#[derive(Clone, Copy, Default)]
struct Costs([u32; 3]);

impl Costs {
    fn record(&mut self, cost: u32) {
        self.0 = if self.0 == [0; 3] { [cost; 3] } else { [self.0[1], self.0[2], cost] };
    }

    fn median(mut self) -> u32 {
        self.0.sort_unstable();
        self.0[1]
    }
}

pub(super) struct Pacing {
    frames: u32,
    cached: Costs,
    streaming: Costs,
    fastest_streaming: u32,
    current: Stores,
}

impl Pacing {
    pub fn new() -> Self {
        Self {
            frames: 0,
            cached: Costs::default(),
            streaming: Costs::default(),
            fastest_streaming: u32::MAX,
            current: Stores::Cached,
        }
    }

    /// Has `push` write a payload of `len` bytes, and returns whether it found room.
    pub fn write(&mut self, len: usize, push: impl FnOnce(Stores) -> bool) -> bool {
        let stores = self.next_stores();
        let start = self.frames.is_multiple_of(TIMED_EVERY).then(Instant::now);
        if !push(stores) {
            return false;
        }
        self.frames = self.frames.wrapping_add(1);
        if let Some(start) = start {
            self.record(
                stores,
                u32::try_from((start.elapsed().as_nanos() << 16) / len as u128).unwrap_or(u32::MAX),
            );
        }
        true
    }

    fn next_stores(&self) -> Stores {
        match (self.current, self.frames.is_multiple_of(TRIED_EVERY)) {
            (Stores::Cached, true) | (Stores::Streaming, false) => Stores::Streaming,
            _ => Stores::Cached,
        }
    }

    fn record(&mut self, stores: Stores, cost: u32) {
        match stores {
            Stores::Cached => self.cached.record(cost),
            Stores::Streaming => {
                self.streaming.record(cost);
                self.fastest_streaming = self.fastest_streaming.min(cost);
            }
        }
        let break_even = self
            .streaming
            .median()
            .saturating_add(self.fastest_streaming.saturating_mul(READ_PENALTY));
        self.current =
            if self.cached.median() > break_even { Stores::Streaming } else { Stores::Cached };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The way in use after many frames on a machine with these costs.
    fn settle(pacing: &mut Pacing, cached: u32, streaming: u32) -> Stores {
        for _ in 0..4 * TRIED_EVERY {
            let stores = pacing.next_stores();
            pacing.frames += 1;
            pacing.record(stores, if stores == Stores::Cached { cached } else { streaming });
        }
        pacing.current
    }

    #[test]
    fn follows_the_cores_as_they_move_apart_and_together() {
        let mut pacing = Pacing::new();
        assert_eq!(settle(&mut pacing, 6_000, 2_500), Stores::Cached);
        assert_eq!(settle(&mut pacing, 32_000, 2_500), Stores::Streaming);
        assert_eq!(settle(&mut pacing, 6_000, 2_500), Stores::Cached);
    }

    #[test]
    fn one_interrupted_write_changes_nothing() {
        let mut pacing = Pacing::new();
        settle(&mut pacing, 6_000, 2_500);
        pacing.record(Stores::Cached, u32::MAX);
        assert_eq!(pacing.current, Stores::Cached);
    }
}
