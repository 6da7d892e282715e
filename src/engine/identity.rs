//! What an operation is, as its peers and its reports need to know it.

use std::collections::BTreeMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::sync::Arc;

use rustc_hash::FxHasher;

use crate::algorithms::Collective;

/// The method that started an operation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Kind(pub u16);

impl Kind {
    /// The operations that are not in the catalogue, whose codes follow the catalogue's.
    const OTHERS: &[&str] = &[
        "run",
        "exchange",
        "shuffle_setup",
        "shuffle",
        "shuffle_passes",
        "split",
        "neighbor_allgather",
        "neighbor_allgatherv",
        "neighbor_alltoall",
        "neighbor_alltoallv",
        "halo",
        "reproducible_sum",
    ];
    pub const RUN: Self = Self::other(0);
    pub const EXCHANGE: Self = Self::other(1);
    pub const SHUFFLE_SETUP: Self = Self::other(2);
    pub const SHUFFLE: Self = Self::other(3);
    pub const SHUFFLE_PASSES: Self = Self::other(4);
    pub const SPLIT: Self = Self::other(5);
    pub const NEIGHBOR_ALLGATHER: Self = Self::other(6);
    pub const NEIGHBOR_ALLGATHERV: Self = Self::other(7);
    pub const NEIGHBOR_ALLTOALL: Self = Self::other(8);
    pub const NEIGHBOR_ALLTOALLV: Self = Self::other(9);
    pub const HALO: Self = Self::other(10);
    pub const REPRODUCIBLE_SUM: Self = Self::other(11);

    const fn other(index: usize) -> Self {
        Self((Collective::ALL.len() + index) as u16)
    }

    pub const fn of(collective: Collective) -> Self {
        Self(collective as u16)
    }

    pub fn name(self) -> &'static str {
        let names = Collective::ALL.iter().map(|collective| collective.name());
        names
            .chain(Self::OTHERS.iter().copied())
            .nth(self.0.into())
            .unwrap_or("an unknown operation")
    }
}

/// What the caller said about one operation.
#[derive(Clone, Debug)]
pub(crate) struct Call {
    pub kind: Kind,
    pub root: Option<i32>,
    pub element_size: usize,
    pub element_type: &'static str,
    pub label: Option<Arc<str>>,
}

impl Call {
    pub fn new<T>(kind: Kind) -> Self {
        Self {
            kind,
            root: None,
            element_size: size_of::<T>(),
            element_type: std::any::type_name::<T>(),
            label: None,
        }
    }

    #[inline(always)]
    pub(super) fn take_from(&mut self, other: &mut Self) {
        (self.kind, self.root, self.label) = (other.kind, other.root, other.label.take());
        (self.element_size, self.element_type) = (other.element_size, other.element_type);
    }
}

impl fmt::Display for Call {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.kind.name())?;
        if let Some(root) = self.root {
            write!(f, "(root {root})")?;
        }
        self.label.as_ref().map_or(Ok(()), |label| write!(f, " {label:?}"))
    }
}

/// What all ranks' schedules for one operation have in common. Every message carries it, so a
/// receiver notices a peer that disagrees before it takes any data.
#[derive(Clone, Debug, Default)]
pub(crate) struct Agreement {
    pub algorithm: Option<&'static str>,
    /// The size in bytes. Without one, each pair of ranks compares its own total.
    pub size: Option<usize>,
    /// Stands for the rest.
    pub fingerprint: u32,
    /// By rank, a hash of what only that rank and this one must have in common.
    pub pairs: BTreeMap<usize, u32>,
}

impl Agreement {
    /// For ranks that must all have equal `facts`.
    pub fn on(facts: impl Hash) -> Self {
        Self { fingerprint: (hash(facts) >> 24) as u32, ..Self::default() }
    }
}

/// A hash that is the same in every process of a job.
pub(crate) fn hash(value: impl Hash) -> u64 {
    let mut hasher = FxHasher::default();
    value.hash(&mut hasher);
    hasher.finish()
}
