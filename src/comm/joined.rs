//! A layout for each peer, as one layout and its counts.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use crate::buffer::Layout;

pub(crate) struct Joined {
    parts: Vec<Layout>,
    pub whole: Layout,
    pub counts: Vec<usize>,
}

/// The latest few, so that a repeated call neither joins nor checks its layouts again.
#[derive(Default)]
pub(super) struct JoinedCache(Mutex<VecDeque<Arc<Joined>>>);

impl JoinedCache {
    const KEPT: usize = 8;

    pub fn get(&self, parts: &[Layout]) -> Arc<Joined> {
        let mut recent = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(joined) = recent.iter().find(|joined| joined.parts == parts) {
            return joined.clone();
        }
        let joined = Arc::new(Joined {
            parts: parts.to_vec(),
            whole: Layout::concat(parts),
            counts: parts.iter().map(Layout::len).collect(),
        });
        recent.truncate(Self::KEPT - 1);
        recent.push_front(joined.clone());
        joined
    }
}
