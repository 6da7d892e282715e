//! How a communicator descends from an attached one.
//!
//! A rank forgets the communicators that it drops. Asked about one that it does not know, it finds
//! the nearest ancestor that it does, whose counters tell "not made yet" from "made and dropped".

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use bytemuck::{Pod, Zeroable};

/// Which call on the parent made a communicator.
#[derive(Clone, Copy, Debug, Hash)]
pub(crate) enum Place {
    /// A duplicate or a grid, by its number among those.
    Family(u64),
    /// A split, by its place in the parent's sequence.
    Split(u64),
}

/// A parent, and the place of its child. A query carries these, from the youngest up.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Generation {
    pub(super) parent: u64,
    place: u64,
}

impl Generation {
    pub(super) fn place(self) -> Place {
        if self.place & 1 == 0 {
            Place::Family(self.place >> 1)
        } else {
            Place::Split(self.place >> 1)
        }
    }
}

/// A communicator's name, which is the same on every member, and its ancestors'.
#[derive(Clone)]
pub(crate) struct Lineage(Arc<Ancestry>);

struct Ancestry {
    id: u64,
    origin: Option<(Lineage, Place)>,
}

impl Drop for Ancestry {
    // A long line of duplicates of duplicates would overflow the stack.
    fn drop(&mut self) {
        let mut origin = self.origin.take();
        while let Some(mut parent) = origin.and_then(|(parent, _)| Arc::into_inner(parent.0)) {
            origin = parent.origin.take();
        }
    }
}

impl Lineage {
    /// `id` must be below 2⁶³, and name no other communicator of any member.
    pub fn attached(id: u64) -> Self {
        Self(Arc::new(Ancestry { id, origin: None }))
    }

    /// Members work the name out alike, with no messages, and `role` tells the children of one place
    /// apart. The top bit keeps it from the attached ones; two others collide with probability 2⁻⁶³.
    pub fn child(&self, place: Place, role: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        (self.id(), place, role).hash(&mut hasher);
        Self(Arc::new(Ancestry {
            id: hasher.finish() | 1 << 63,
            origin: Some((self.clone(), place)),
        }))
    }

    pub fn id(&self) -> u64 {
        self.0.id
    }

    pub(in crate::engine) fn generations(&self) -> impl Iterator<Item = Generation> {
        let origins =
            std::iter::successors(self.0.origin.as_ref(), |(parent, _)| parent.0.origin.as_ref());
        origins.map(|(parent, place)| Generation {
            parent: parent.id(),
            place: match *place {
                Place::Family(number) => number << 1,
                Place::Split(sequence) => sequence << 1 | 1,
            },
        })
    }
}
