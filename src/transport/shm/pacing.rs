//! Chooses how to write long frames, by timing both ways at both ends.
//!
//! An ordinary store first takes its cache line back from the consumer, whose read then takes it
//! from the producer again. Between cores that share no cache that takes twice as long as streaming
//! stores, which go through memory; between cores that do, half as long. Which holds can change
//! while a job runs.

use std::time::Instant;

use bytemuck::{Pod, Zeroable};

use super::ring::Stores;

/// Shorter payloads are always cached: a streaming store's fence would cost more than it saves.
pub(super) const LONG_PAYLOAD: usize = 4 << 10;
/// One long frame in this many is timed.
const TIMED_EVERY: u32 = 4;
/// One in this many is written the way that is not in use, to keep its cost known.
const TRIED_EVERY: u32 = 64;

/// Nanoseconds per 64 KiB at one end of a queue, by [`Stores`]. 0 until it has been timed.
#[derive(Clone, Copy, Default, Pod, Zeroable)]
#[repr(transparent)]
pub(super) struct Costs([u32; 2]);

/// The latest three timings of each way. Their median ignores one interruption.
#[derive(Default)]
pub(super) struct Timings([[u32; 3]; 2]);

impl Timings {
    /// Counts a frame of `len` bytes that has been written or read since `start`.
    pub fn stop(&mut self, start: Instant, stores: Stores, len: usize) {
        let cost = (start.elapsed().as_nanos() << 16) / len.max(1) as u128;
        self.record(stores, u32::try_from(cost).unwrap_or(u32::MAX));
    }

    fn record(&mut self, stores: Stores, cost: u32) {
        let latest = &mut self.0[stores as usize];
        *latest = if *latest == [0; 3] { [cost; 3] } else { [latest[1], latest[2], cost] };
    }

    pub fn costs(&self) -> Costs {
        Costs(self.0.map(|mut latest| *latest.select_nth_unstable(1).1))
    }
}

/// The producer's side.
pub(super) struct Pacing {
    frames: u32,
    pub writes: Timings,
    current: Stores,
}

impl Pacing {
    pub fn new() -> Self {
        Self { frames: 0, writes: Timings::default(), current: Stores::Cached }
    }

    /// How to write the next long frame, and whether to time it.
    pub fn next(&self) -> (Stores, bool) {
        let stores = match (self.current, self.frames.is_multiple_of(TRIED_EVERY)) {
            (Stores::Cached, true) | (Stores::Streaming, false) => Stores::Streaming,
            _ => Stores::Cached,
        };
        (stores, self.frames.is_multiple_of(TIMED_EVERY))
    }

    pub fn count_frame(&mut self) {
        self.frames = self.frames.wrapping_add(1);
    }

    /// Takes the way that costs the two ends less together.
    pub fn choose(&mut self, reads: Costs) {
        let writes = self.writes.costs();
        let total = |way: Stores| writes.0[way as usize].saturating_add(reads.0[way as usize]);
        let streams = total(Stores::Streaming) < total(Stores::Cached);
        self.current = if streams { Stores::Streaming } else { Stores::Cached };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The way in use after many frames on a machine with these costs of writes and of reads.
    fn settle(pacing: &mut Pacing, writes: [u32; 2], reads: [u32; 2]) -> Stores {
        for _ in 0..4 * TRIED_EVERY {
            if let (stores, true) = pacing.next() {
                pacing.writes.record(stores, writes[stores as usize]);
                pacing.choose(Costs(reads));
            }
            pacing.count_frame();
        }
        pacing.current
    }

    #[test]
    fn follows_the_cores_as_they_move_apart_and_together() {
        let mut pacing = Pacing::new();
        assert_eq!(settle(&mut pacing, [2_000, 3_000], [2_000, 3_000]), Stores::Cached);
        assert_eq!(settle(&mut pacing, [8_000, 3_000], [9_000, 3_000]), Stores::Streaming);
        assert_eq!(settle(&mut pacing, [2_000, 3_000], [2_000, 3_000]), Stores::Cached);
    }

    #[test]
    fn a_write_that_is_cheap_for_the_producer_alone_is_not_chosen() {
        assert_eq!(settle(&mut Pacing::new(), [6_000, 2_500], [2_000, 9_000]), Stores::Cached);
    }

    #[test]
    fn one_interrupted_write_changes_nothing() {
        let (mut pacing, reads) = (Pacing::new(), [2_000, 3_000]);
        settle(&mut pacing, [2_000, 3_000], reads);
        pacing.writes.record(Stores::Cached, u32::MAX);
        pacing.choose(Costs(reads));
        assert_eq!(pacing.current, Stores::Cached);
    }
}
