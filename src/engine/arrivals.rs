//! Frames that came before their operation or their receive was ready for them.

use std::ops::{Index, IndexMut};

use rustc_hash::FxHashMap;
use slab::Slab;

use crate::transport::{Header, ProcessId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ArrivalKey(u32);

/// A frame, with the payloads of those that continued it.
pub(super) struct Arrival {
    pub from: ProcessId,
    pub header: Header,
    pub payload: Vec<u8>,
    next: Option<ArrivalKey>,
}

pub(super) struct Arrivals {
    slab: Slab<Arrival>,
    /// By context and sequence number, the first and the last of a list in order of arrival.
    shelves: FxHashMap<(u64, u64), (ArrivalKey, ArrivalKey)>,
    spare: Vec<Vec<u8>>,
}

impl Arrivals {
    /// Whether a frame is early is a matter of timing, so the room for some is made up front.
    const PREPARED: usize = 32;
    const PREPARED_LEN: usize = 1 << 10;
    const SPARE_KEPT: usize = 128;

    pub fn new() -> Self {
        let mut spare = Vec::with_capacity(Self::SPARE_KEPT);
        spare.resize_with(Self::PREPARED, || Vec::with_capacity(Self::PREPARED_LEN));
        let shelves = FxHashMap::with_capacity_and_hasher(4 * Self::PREPARED, Default::default());
        Self { slab: Slab::with_capacity(Self::PREPARED), shelves, spare }
    }

    pub fn insert(&mut self, from: ProcessId, header: &Header, bytes: &[u8]) -> ArrivalKey {
        let mut payload =
            if bytes.is_empty() { Vec::new() } else { self.spare.pop().unwrap_or_default() };
        payload.extend_from_slice(bytes);
        ArrivalKey(self.slab.insert(Arrival { from, header: *header, payload, next: None }) as u32)
    }

    /// Frees an arrival, whose payload the caller has taken.
    pub fn remove(&mut self, key: ArrivalKey, mut payload: Vec<u8>) {
        self.slab.remove(key.0 as usize);
        if payload.capacity() > 0 && self.spare.len() < Self::SPARE_KEPT {
            payload.clear();
            self.spare.push(payload);
        }
    }

    /// Keeps an arrival until its operation claims it.
    pub fn shelve(&mut self, key: ArrivalKey) {
        let Header { context, sequence, .. } = self[key].header;
        let (_, last) = self.shelves.entry((context, sequence)).or_insert((key, key));
        let previous = std::mem::replace(last, key);
        if previous != key {
            self[previous].next = Some(key);
        }
    }

    /// Empties an operation's shelf, and returns the first of the list.
    pub fn unshelve(&mut self, context: u64, sequence: u64) -> Option<ArrivalKey> {
        self.shelves.remove(&(context, sequence)).map(|(first, _)| first)
    }

    #[inline(always)]
    pub fn has_shelved(&self) -> bool {
        !self.shelves.is_empty()
    }

    /// Unlinks an unshelved arrival from the rest of its list, and returns the rest.
    pub fn unlink(&mut self, key: ArrivalKey) -> Option<ArrivalKey> {
        self[key].next.take()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Arrival> {
        self.slab.iter().map(|(_, arrival)| arrival)
    }
}

impl Index<ArrivalKey> for Arrivals {
    type Output = Arrival;

    fn index(&self, key: ArrivalKey) -> &Arrival {
        &self.slab[key.0 as usize]
    }
}

impl IndexMut<ArrivalKey> for Arrivals {
    fn index_mut(&mut self, key: ArrivalKey) -> &mut Arrival {
        &mut self.slab[key.0 as usize]
    }
}
