//! The queue's own code under loom, which tries the interleavings and stale reads that the memory
//! model allows, and so covers weakly ordered processors too.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::atomic::Ordering::{self, Relaxed};

use loom::cell::UnsafeCell;
use loom::sync::atomic::{AtomicU32, AtomicU64};

use super::geometry::SLOT_BYTES;
use super::tests::{Arena, about_to_wrap, pop_frame, push_frame};
use super::*;

/// The bytes that one loom cell stands for: the size of the smallest field.
const CELL_BYTES: usize = 4;

#[derive(Clone, Copy, PartialEq)]
enum Access {
    LoadStamp,
    StoreStamp,
    LoadPosition,
    StorePosition,
}

/// Memory in which every plain access is also an access to the loom cells of those bytes.
struct Model {
    position: AtomicU64,
    stamps: BTreeMap<usize, AtomicU32>,
    cells: Vec<UnsafeCell<()>>,
    bytes: Shared,
    _arena: Arena,
    /// An access to make `Relaxed`, to show that the model notices.
    weakened: Option<Access>,
}

impl Model {
    fn new(geometry: Geometry, weakened: Option<Access>) -> Self {
        let len = geometry.data_start() + geometry.data_bytes;
        let arena = Arena::new(len);
        let slots = (SLOT_BYTES..geometry.data_start()).step_by(SLOT_BYTES);
        Self {
            position: AtomicU64::new(0),
            stamps: slots.map(|slot| (slot + STAMP, AtomicU32::new(0))).collect(),
            cells: (0..len / CELL_BYTES).map(|_| UnsafeCell::new(())).collect(),
            bytes: Shared::new(arena.base()),
            _arena: arena,
            weakened,
        }
    }

    fn order(&self, access: Access, requested: Ordering) -> Ordering {
        if self.weakened == Some(access) { Relaxed } else { requested }
    }

    fn cells(&self, at: usize, len: usize) -> &[UnsafeCell<()>] {
        &self.cells[at / CELL_BYTES..(at + len).div_ceil(CELL_BYTES)]
    }
}

impl Memory for Rc<Model> {
    unsafe fn load_u32(&self, at: usize, order: Ordering) -> u32 {
        self.stamps[&at].load(self.order(Access::LoadStamp, order))
    }

    unsafe fn store_u32(&self, at: usize, value: u32, order: Ordering) {
        self.stamps[&at].store(value, self.order(Access::StoreStamp, order));
    }

    unsafe fn load_u64(&self, at: usize, order: Ordering) -> u64 {
        assert_eq!(at, POSITION);
        self.position.load(self.order(Access::LoadPosition, order))
    }

    unsafe fn store_u64(&self, at: usize, value: u64, order: Ordering) {
        assert_eq!(at, POSITION);
        self.position.store(value, self.order(Access::StorePosition, order));
    }

    unsafe fn read(&self, at: usize, len: usize) -> &[u8] {
        self.cells(at, len).iter().for_each(|cell| cell.with(|_| ()));
        // SAFETY: the cells exist, so the bytes do, and loom has found no race on them.
        unsafe { self.bytes.read(at, len) }
    }

    unsafe fn write(&self, at: usize, bytes: &[u8]) {
        self.cells(at, bytes.len()).iter().for_each(|cell| cell.with_mut(|_| ()));
        // SAFETY: as in `read`.
        unsafe { self.bytes.write(at, bytes) }
    }
}

/// Each end makes one attempt per frame while the other runs, so that the model is finite. What is
/// left then passes on one thread, which shows that no frame and no space was lost.
fn check(geometry: Geometry, lens: &'static [usize], weakened: Option<Access>) {
    let attempt_all = move |attempt: &mut dyn FnMut(usize, usize) -> bool| {
        lens.iter().fold(0, |done, _| done + usize::from(attempt(done, lens[done])))
    };
    loom::model(move || {
        let model = Rc::new(Model::new(geometry, weakened));
        let (mut producer, mut consumer) = about_to_wrap(|| Rc::clone(&model), geometry);
        let pushing = loom::thread::spawn(move || {
            (attempt_all(&mut |number, len| push_frame(&mut producer, number, len)), producer)
        });
        let popped = attempt_all(&mut |number, len| pop_frame(&mut consumer, number, len));
        let (pushed, mut producer) = pushing.join().unwrap();
        for (number, &len) in lens.iter().enumerate().skip(popped) {
            assert!(number < pushed || push_frame(&mut producer, number, len));
            assert!(pop_frame(&mut consumer, number, len));
        }
        assert!(consumer.peek().is_none());
    });
}

/// The slots run out, and both are used again.
fn check_slots(weakened: Option<Access>) {
    check(Geometry { slots: 2, data_bytes: 256, max_payload: 128 }, &[8, 72, 0, 40], weakened);
}

/// The data ring runs out, and the third payload skips its end and takes the place of the first.
fn check_data(weakened: Option<Access>) {
    check(Geometry { slots: 4, data_bytes: 320, max_payload: 128 }, &[128, 73, 100, 128], weakened);
}

#[test]
fn slots_are_reused_without_a_race() {
    check_slots(None);
}

#[test]
fn the_data_ring_is_reused_without_a_race() {
    check_data(None);
}

#[test]
fn weakening_any_ordering_is_a_race() {
    use Access::*;
    for access in [LoadStamp, StoreStamp, LoadPosition, StorePosition] {
        for check in [check_slots, check_data] {
            let panic = std::panic::catch_unwind(|| check(Some(access))).unwrap_err();
            let message = panic.downcast::<String>().unwrap();
            assert!(message.contains("Causality violation"), "{message}");
        }
    }
}
