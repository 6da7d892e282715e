//! A group of ranks with its own sequence of operations.

use std::fmt;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use mpi::Rank;

use super::Engine;
use super::joined::{Joined, JoinedCache};
use crate::algorithms::{Topology, catalogue, is_spelling_of};
use crate::buffer::Layout;
use crate::engine::{ContextKey, Group, Label};

/// A communicator, whose methods start collectives.
///
/// All ranks must call the same collectives in the same order. An operation takes its place in that
/// order when it is called, not when it is first polled. A clone shares the order; dropping the
/// last one never blocks, and outstanding operations go on.
#[derive(Clone)]
pub struct Comm {
    inner: Arc<Inner>,
    pub(super) algorithm: Option<Forced>,
    pub(super) label: Option<Arc<Label>>,
}

struct Inner {
    engine: Engine,
    context: ContextKey,
    id: u64,
    group: Arc<Group>,
    topology: Topology,
    families: AtomicU64,
    splits: AtomicU64,
    joined: JoinedCache,
}

/// The name of a forced algorithm.
#[derive(Clone, Debug)]
pub(super) enum Forced {
    /// The first place in the catalogue with this name, which is cheap to compare.
    Listed(usize),
    Unknown(Arc<str>),
}

impl Forced {
    pub fn name(&self) -> &str {
        match self {
            Self::Listed(place) => catalogue()[*place].name(),
            Self::Unknown(name) => name,
        }
    }
}

/// Names the communicators that one call derives from a parent with no messages.
#[derive(Clone, Copy, Debug, Hash)]
pub(crate) struct Family(u64);

impl Drop for Inner {
    fn drop(&mut self) {
        self.engine.shared().close_context(self.context);
    }
}

impl Comm {
    pub(super) fn new(engine: Engine, id: u64, group: Arc<Group>, topology: Topology) -> Self {
        let context = engine.shared().open_context(id, group.clone());
        let inner = Inner {
            engine,
            context,
            id,
            group,
            topology,
            families: AtomicU64::new(0),
            splits: AtomicU64::new(0),
            joined: JoinedCache::default(),
        };
        Self { inner: Arc::new(inner), algorithm: None, label: None }
    }

    /// This process's rank, from 0.
    #[inline]
    pub fn rank(&self) -> Rank {
        self.group().rank as Rank
    }

    /// The number of ranks.
    #[inline]
    pub fn size(&self) -> Rank {
        self.group().size as Rank
    }

    /// The engine that advances this communicator's operations.
    #[inline]
    pub fn engine(&self) -> &Engine {
        &self.inner.engine
    }

    /// Which ranks share a node.
    pub fn topology(&self) -> &Topology {
        &self.inner.topology
    }

    /// A view of this communicator whose collectives use the catalogue's algorithm of this name.
    ///
    /// A call is an argument error if its collective has no such algorithm, or if it is outside the
    /// algorithm's restrictions. There is no fallback. Communicators that are made from the view
    /// have no forced algorithm.
    #[must_use]
    pub fn with_algorithm(&self, name: &str) -> Self {
        let place = catalogue().iter().position(|algorithm| is_spelling_of(name, algorithm.name()));
        Self {
            algorithm: Some(place.map_or_else(|| Forced::Unknown(name.into()), Forced::Listed)),
            ..self.clone()
        }
    }

    /// A view of this communicator whose operations carry a label in errors, reports and traces.
    /// All ranks must give a call the same label. Communicators that are made from the view keep it.
    #[must_use]
    pub fn with_label(&self, label: impl Into<Arc<str>>) -> Self {
        Self { label: Some(Label::new(label.into())), ..self.clone() }
    }

    /// A communicator of the same ranks with its own order of operations, as another task or
    /// thread needs. All ranks must call this, in the same order as other calls that make
    /// communicators from this one, but nothing is sent.
    #[must_use]
    pub fn duplicate(&self) -> Self {
        self.derive(
            (self.new_family(), "duplicate"),
            self.inner.group.clone(),
            self.topology().clone(),
        )
    }

    pub(crate) fn without_options(&self) -> Self {
        Self { inner: self.inner.clone(), algorithm: None, label: None }
    }

    /// Every rank must call this equally often.
    pub(crate) fn new_family(&self) -> Family {
        Family(self.inner.families.fetch_add(1, Ordering::Relaxed))
    }

    /// Tells this rank's splits apart. One may fail on some ranks only, so ranks' counts may differ.
    pub(super) fn new_split(&self) -> u64 {
        self.inner.splits.fetch_add(1, Ordering::Relaxed)
    }

    /// The communicator of `members`, which are distinct ranks of this one and include this rank.
    /// It costs MPI nothing. They all give the same `name`, and give it for no other child.
    pub(crate) fn child(&self, name: impl Hash, members: &[usize]) -> Self {
        let rank = members
            .iter()
            .position(|&member| member == self.group().rank)
            .expect("a rank is a member of its own child");
        let group = Group::listed(
            rank,
            members.iter().map(|&member| self.group().process(member)).collect(),
        );
        let topology =
            Topology::from_labels(members.iter().map(|&member| self.topology().node_of(member)));
        self.derive((name, members), group, topology)
    }

    fn derive(&self, name: impl Hash, group: Arc<Group>, topology: Topology) -> Self {
        let id = context_id((self.inner.id, name));
        Self { label: self.label.clone(), ..Self::new(self.engine().clone(), id, group, topology) }
    }

    #[inline]
    pub(crate) fn group(&self) -> &Group {
        &self.inner.group
    }

    #[inline]
    pub(super) fn context(&self) -> ContextKey {
        self.inner.context
    }

    pub(crate) fn joined(&self, layouts: &[Layout]) -> Arc<Joined> {
        self.inner.joined.get(layouts)
    }

    pub(super) fn context_id(&self) -> u64 {
        self.inner.id
    }
}

/// Members compute a derived context's name alike, with no messages. The top bit keeps it apart
/// from attached ones; two derived ones collide with probability 2⁻⁶³.
fn context_id(origin: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    origin.hash(&mut hasher);
    hasher.finish() | 1 << 63
}

impl fmt::Debug for Comm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Comm")
            .field("rank", &self.rank())
            .field("size", &self.size())
            .finish_non_exhaustive()
    }
}
