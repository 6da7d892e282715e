//! The slab of operations. A vacant slot keeps its vectors, so that reusing it allocates nothing.

use std::ops::{Index, IndexMut};

use super::operation::{Lifecycle, OpKey, Operation};
use crate::engine::settings::Limits;

pub(super) struct Slots {
    slots: Vec<Operation>,
    vacant: Vec<u32>,
    serial: u32,
    /// Slots past these keep nothing, and go once the slab is empty.
    kept: usize,
}

impl Slots {
    pub fn new(limits: &Limits) -> Self {
        Self {
            slots: Vec::with_capacity(4),
            vacant: Vec::new(),
            serial: limits.first_serial,
            kept: limits.slots,
        }
    }

    /// The key that [`occupy`](Self::occupy) will give next.
    #[inline(always)]
    pub fn next_key(&self) -> OpKey {
        OpKey {
            slot: self.vacant.last().map_or(self.slots.len() as u32, |&slot| slot),
            serial: self.serial.wrapping_add(1),
        }
    }

    /// A slot, whose fields hold what its last operation left.
    #[inline(always)]
    pub fn occupy(&mut self) -> &mut Operation {
        let slot = self.vacant.pop().unwrap_or_else(|| self.grow());
        self.serial = self.serial.wrapping_add(1);
        let op = &mut self.slots[slot as usize];
        op.key.serial = self.serial;
        op
    }

    #[cold]
    fn grow(&mut self) -> u32 {
        let slot = self.slots.len() as u32;
        self.slots.push(Operation::vacant(slot));
        slot
    }

    #[inline(always)]
    pub fn vacate(&mut self, slot: u32) {
        self[slot].lifecycle = Lifecycle::Vacant;
        self.vacant.push(slot);
        if self.slots.len() > self.kept {
            self.shrink(slot);
        }
    }

    #[cold]
    fn shrink(&mut self, vacated: u32) {
        if vacated as usize >= self.kept {
            self[vacated] = Operation::vacant(vacated);
        }
        if self.vacant.len() == self.slots.len() {
            self.slots.truncate(self.kept);
            self.slots.shrink_to_fit();
            self.vacant = (0..self.kept as u32).rev().collect();
        }
    }

    /// The slot of this key, which may have become vacant but has not been reused.
    #[inline(always)]
    pub fn get(&self, key: OpKey) -> Option<&Operation> {
        self.slots.get(key.slot as usize).filter(|op| op.key.serial == key.serial)
    }

    #[inline(always)]
    pub fn get_mut(&mut self, key: OpKey) -> Option<&mut Operation> {
        self.slots.get_mut(key.slot as usize).filter(|op| op.key.serial == key.serial)
    }

    pub fn all(&self) -> &[Operation] {
        &self.slots
    }
}

impl Index<u32> for Slots {
    type Output = Operation;

    #[inline(always)]
    fn index(&self, slot: u32) -> &Operation {
        &self.slots[slot as usize]
    }
}

impl IndexMut<u32> for Slots {
    #[inline(always)]
    fn index_mut(&mut self, slot: u32) -> &mut Operation {
        &mut self.slots[slot as usize]
    }
}
