//! The queue on real memory, and the frames that the model shares with these tests.

use std::cell::UnsafeCell;
use std::thread;

use super::geometry::{MAX_INLINE, SLOT_BYTES};
use super::*;

#[repr(align(128))]
struct Chunk(#[expect(dead_code, reason = "reached through `base`")] UnsafeCell<[u8; SLOT_BYTES]>);

/// Zeroed, aligned memory for one queue.
pub(super) struct Arena(Vec<Chunk>);

impl Arena {
    pub fn new(bytes: usize) -> Self {
        let chunks = bytes.div_ceil(SLOT_BYTES);
        Self((0..chunks).map(|_| Chunk(UnsafeCell::new([0; SLOT_BYTES]))).collect())
    }

    pub fn base(&self) -> *mut u8 {
        self.0.as_ptr().cast_mut().cast()
    }
}

/// The ends of a queue whose frame and byte counts wrap soon after the first lap.
pub(super) fn about_to_wrap<M: Memory>(
    memory: impl Fn() -> M,
    geometry: Geometry,
) -> (Producer<M>, Consumer<M>) {
    let position = Position { frames: u32::MAX - geometry.slots as u32, data: u32::MAX - 200 };
    let cursor = Cursor { position, data_offset: 0 };
    // SAFETY: the position is the first word of any queue.
    unsafe { memory().store_u64(POSITION, position.to_bits(), Release) };
    (Producer::over(memory(), geometry, cursor), Consumer { memory: memory(), geometry, cursor })
}

fn frame(number: usize, len: usize) -> ([u64; 6], Vec<u8>) {
    let mut random = fastrand::Rng::with_seed(number as u64);
    let mut payload = vec![0; len];
    random.fill(&mut payload);
    (std::array::from_fn(|_| random.u64(..)), payload)
}

pub(super) fn push_frame(producer: &mut Producer<impl Memory>, number: usize, len: usize) -> bool {
    let (header, payload) = frame(number, len);
    producer.try_push(&header, &payload, [Stores::Cached, Stores::Streaming][number % 2])
}

/// Takes a frame if there is one, which must be the one that `push_frame` makes.
pub(super) fn pop_frame(consumer: &mut Consumer<impl Memory>, number: usize, len: usize) -> bool {
    let Some((header, payload)) = consumer.peek() else { return false };
    assert!((header, payload.to_vec()) == frame(number, len), "frame {number} is damaged");
    let alignment = if len > MAX_INLINE { 64 } else { 8 };
    assert!(payload.as_ptr().addr().is_multiple_of(alignment));
    consumer.pop();
    true
}

fn with_queue(bytes: usize, test: impl FnOnce(Producer, Consumer)) {
    let arena = Arena::new(bytes);
    // SAFETY: fresh memory, which outlives the test.
    unsafe { test(Producer::new(arena.base(), bytes), Consumer::new(arena.base(), bytes)) }
}

#[test]
fn every_size_of_queue_stays_within_its_memory() {
    for bytes in (16 << 10..=600 << 10).step_by(1000) {
        let geometry = Geometry::new(bytes);
        assert!(geometry.data_start() + geometry.data_bytes <= bytes);
        assert!(geometry.max_payload.is_multiple_of(64));
        assert!((2 << 10..=geometry.data_bytes / 4).contains(&geometry.max_payload));
    }
    assert_eq!(Geometry::new(512 << 10).max_payload, 32 << 10);
}

#[test]
fn an_empty_queue_takes_a_payload_of_any_length() {
    with_queue(16 << 10, |mut producer, mut consumer| {
        for len in 0..=producer.max_payload() {
            assert!(consumer.peek().is_none());
            consumer.pop();
            assert!(push_frame(&mut producer, len, len));
            assert!(pop_frame(&mut consumer, len, len));
        }
    });
}

#[test]
fn a_full_queue_refuses_a_frame_until_one_is_popped() {
    let Geometry { slots, max_payload, .. } = Geometry::new(16 << 10);
    for (len, capacity) in [(MAX_INLINE, slots), (max_payload, 4)] {
        with_queue(16 << 10, |mut producer, mut consumer| {
            assert!((0..capacity).all(|number| push_frame(&mut producer, number, len)));
            assert!(!push_frame(&mut producer, capacity, len));
            assert!(pop_frame(&mut consumer, 0, len));
            assert!(push_frame(&mut producer, capacity, len));
            assert!((1..=capacity).all(|number| pop_frame(&mut consumer, number, len)));
        });
    }
}

#[test]
#[should_panic(expected = "a payload must fit one frame")]
fn an_oversized_payload_is_refused() {
    with_queue(16 << 10, |mut producer, _| {
        let len = producer.max_payload() + 1;
        push_frame(&mut producer, 0, len);
    });
}

#[test]
fn two_threads_pass_frames_of_mixed_lengths_across_the_wrap() {
    for (bytes, frames) in [(16 << 10, 40_000), (500_000, 20_000)] {
        let (arena, geometry) = (Arena::new(bytes), Geometry::new(bytes));
        let (mut producer, mut consumer) = about_to_wrap(|| Shared::new(arena.base()), geometry);
        let mut random = fastrand::Rng::with_seed(7);
        let limits = [8, 2 * MAX_INLINE, geometry.max_payload];
        let lens: Vec<_> = (0..frames).map(|i| random.usize(..=limits[i % 7 % 3])).collect();

        let for_each_frame = |attempt: &mut dyn FnMut(usize, usize) -> bool| {
            for (number, &len) in lens.iter().enumerate() {
                let waiting_since = std::time::Instant::now();
                while !attempt(number, len) {
                    assert!(waiting_since.elapsed().as_secs() < 60, "the other end has stopped");
                    thread::yield_now();
                }
            }
        };
        thread::scope(|scope| {
            scope.spawn(|| for_each_frame(&mut |n, len| push_frame(&mut producer, n, len)));
            for_each_frame(&mut |n, len| pop_frame(&mut consumer, n, len));
        });
        assert!(consumer.peek().is_none());
    }
}
