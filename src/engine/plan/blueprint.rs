//! What a plan is compiled from.

use std::collections::BTreeMap;
use std::hash::Hash;

use crate::engine::call::digest;
use crate::schedule::Schedule;

/// A schedule, and what else the engine needs to compile it.
pub(crate) struct Blueprint {
    pub schedule: Schedule,
    pub agreement: Agreement,
    /// Whether the output is a reduction of one operand, which no reduce step has touched.
    pub lone_operand: bool,
}

impl Blueprint {
    pub fn new(schedule: Schedule, agreement: Agreement) -> Self {
        Self { schedule, agreement, lone_operand: false }
    }
}

/// What all ranks' schedules for one operation have in common, beyond the call. Every message
/// carries it, so a receiver notices a peer that disagrees before it takes any data.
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
        Self { fingerprint: digest(facts), ..Self::default() }
    }
}
