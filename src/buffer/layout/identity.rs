//! Equality and hashing, by the elements selected and not by how a layout was made.

use std::hash::{Hash, Hasher};
use std::sync::Arc;

use rustc_hash::FxHasher;

use super::Layout;

/// At how many places the hash looks at the packed form.
const SAMPLES: usize = 16;

impl Layout {
    /// Whether the two are clones of one layout, and so equal. Never looks at their parts.
    pub(crate) fn is_same(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    /// Equal layouts may have different parts, so this hashes a sample of their elements.
    fn stored_hash(&self) -> u64 {
        *self.0.hash.get_or_init(|| {
            let mut hasher = FxHasher::default();
            (self.len(), &self.0.fault).hash(&mut hasher);
            if let Some(last) = self.len().checked_sub(1) {
                let spread = (0..last).step_by(last / SAMPLES + 1);
                for position in spread.chain([last.min(1), last]) {
                    hasher.write_usize(self.block_at(position).start);
                }
            }
            hasher.finish()
        })
    }

    fn selects_as(&self, other: &Self) -> bool {
        if let (Some(ours), Some(theirs)) = (self.as_run(), other.as_run()) {
            return ours == theirs;
        }
        if self.stored_hash() != other.stored_hash() {
            return false;
        }
        let pairs = self.0.parts.iter().zip(&other.0.parts);
        let mut position = pairs.take_while(|(a, b)| a == b).last().map_or(0, |(part, _)| part.end);
        while position < self.len() {
            let (ours, theirs) = (self.block_at(position), other.block_at(position));
            if ours.start != theirs.start {
                return false;
            }
            position += ours.len().min(theirs.len());
        }
        true
    }
}

impl PartialEq for Layout {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        self.is_same(other)
            || self.len() == other.len() && self.0.fault == other.0.fault && self.selects_as(other)
    }
}

impl Eq for Layout {}

impl Hash for Layout {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.stored_hash());
    }
}
