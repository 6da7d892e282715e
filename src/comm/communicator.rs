//! A group of ranks with its own sequence of operations.

use std::fmt;
use std::hash::Hash;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use mpi::Rank;

use super::engine::Engine;
use super::selections::{Joined, Selections};
use crate::algorithms::{Topology, catalogue, is_spelling_of};
use crate::buffer::Layout;
use crate::engine::{ContextKey, Group, Label, Lineage, Place};

/// A communicator, whose methods start collectives.
///
/// All ranks must call the same collectives in the same order. An operation takes its place in that
/// order when it is called, not when it is first polled. A clone shares the order; dropping the
/// last one never blocks, and outstanding operations go on.
#[derive(Clone)]
pub struct Comm {
    inner: Arc<Inner>,
    algorithm: Option<Forced>,
    label: Option<Arc<Label>>,
    size_limit: usize,
}

struct Inner {
    context: OpenContext,
    group: Arc<Group>,
    topology: Topology,
    families: AtomicU64,
    selections: Selections,
}

/// A communicator's place in the engine, which is open while this lives.
pub(super) struct OpenContext {
    engine: Engine,
    key: ContextKey,
    lineage: Lineage,
}

impl OpenContext {
    fn open(engine: Engine, lineage: Lineage, group: Arc<Group>) -> Self {
        Self { key: engine.driver().open_context(lineage.clone(), group), engine, lineage }
    }
}

impl Drop for OpenContext {
    fn drop(&mut self) {
        self.engine.driver().close_context(self.key);
    }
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

/// The communicators that one call derives from a parent with no messages. They count as made once
/// this is dropped.
pub(crate) struct Family<'a> {
    parent: &'a Comm,
    place: Place,
}

impl Family<'_> {
    /// The communicator of `members`, which are distinct ranks of the parent and include this rank.
    /// They all give the same `role`, and give it for no other child. It costs MPI nothing.
    pub fn child(&self, role: impl Hash, members: &[usize]) -> Comm {
        let (group, topology) = self.parent.part(members);
        self.parent.derive(self.place, (role, members), group, topology)
    }
}

impl Drop for Family<'_> {
    fn drop(&mut self) {
        self.parent.engine().driver().count_family(self.parent.context());
    }
}

impl Comm {
    pub(crate) const DEFAULT_SIZE_LIMIT: usize = (1_usize << 30).saturating_mul(8);

    pub(super) fn attached(engine: Engine, id: u64, group: Arc<Group>, topology: Topology) -> Self {
        Self::new(OpenContext::open(engine, Lineage::attached(id), group.clone()), group, topology)
    }

    fn new(context: OpenContext, group: Arc<Group>, topology: Topology) -> Self {
        let inner = Inner {
            context,
            group,
            topology,
            families: AtomicU64::new(0),
            selections: Selections::new(),
        };
        Self {
            inner: Arc::new(inner),
            algorithm: None,
            label: None,
            size_limit: Self::DEFAULT_SIZE_LIMIT,
        }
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
        &self.inner.context.engine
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

    /// A view of this communicator that takes no message of unknown length above `bytes`, in place
    /// of 8 GiB. A longer one fails its receive or exchange before any memory is allocated for it.
    /// Communicators that are made from the view keep it.
    #[must_use]
    pub fn with_size_limit(&self, bytes: usize) -> Self {
        Self { size_limit: bytes, ..self.clone() }
    }

    /// A communicator of the same ranks with its own order of operations, as another task or
    /// thread needs. All ranks must call this, in the same order as other calls that make
    /// communicators from this one, but nothing is sent.
    #[must_use]
    pub fn duplicate(&self) -> Self {
        let family = self.new_family();
        self.derive(family.place, (), self.inner.group.clone(), self.topology().clone())
    }

    pub(crate) fn without_options(&self) -> Self {
        Self {
            inner: self.inner.clone(),
            algorithm: None,
            label: None,
            size_limit: Self::DEFAULT_SIZE_LIMIT,
        }
    }

    /// Every rank must call this equally often.
    pub(crate) fn new_family(&self) -> Family<'_> {
        Family {
            parent: self,
            place: Place::Family(self.inner.families.fetch_add(1, Ordering::Relaxed)),
        }
    }

    /// Opens the communicator of the split that is this one's next operation. Peers may ask about
    /// it before this rank knows its members.
    pub(super) fn reserve_split(&self) -> OpenContext {
        let place = Place::Split(self.engine().driver().next_sequence(self.context()));
        OpenContext::open(
            self.engine().clone(),
            self.inner.context.lineage.child(place, ()),
            self.inner.group.clone(),
        )
    }

    /// The communicator of a split's `members`. After a failure it has this rank alone, and ranks on
    /// which the split succeeded find theirs dropped here.
    pub(super) fn conclude_split(
        &self,
        reserved: OpenContext,
        members: Option<Vec<usize>>,
    ) -> Self {
        let (group, topology) = self.part(members.as_deref().unwrap_or(&[self.group().rank]));
        if members.is_none() {
            static FAILED: AtomicU64 = AtomicU64::new(0);
            return self.derive(
                Place::Split(0),
                FAILED.fetch_add(1, Ordering::Relaxed),
                group,
                topology,
            );
        }
        self.engine().driver().set_group(reserved.key, group.clone());
        self.child(reserved, group, topology)
    }

    fn part(&self, members: &[usize]) -> (Arc<Group>, Topology) {
        let rank = members.iter().position(|&member| member == self.group().rank);
        let group = self.group().part(rank.expect("a rank is a member of its own child"), members);
        (group, self.topology().part(members.iter().copied()))
    }

    fn derive(&self, place: Place, role: impl Hash, group: Arc<Group>, topology: Topology) -> Self {
        let context = OpenContext::open(
            self.engine().clone(),
            self.inner.context.lineage.child(place, role),
            group.clone(),
        );
        self.child(context, group, topology)
    }

    fn child(&self, context: OpenContext, group: Arc<Group>, topology: Topology) -> Self {
        let plain = Self::new(context, group, topology);
        Self { label: self.label.clone(), size_limit: self.size_limit, ..plain }
    }

    #[inline]
    pub(super) fn forced(&self) -> Option<&Forced> {
        self.algorithm.as_ref()
    }

    #[inline]
    pub(crate) fn label(&self) -> Option<&Arc<Label>> {
        self.label.as_ref()
    }

    #[inline]
    pub(crate) fn group(&self) -> &Group {
        &self.inner.group
    }

    #[inline]
    pub(super) fn context(&self) -> ContextKey {
        self.inner.context.key
    }

    pub(crate) fn joined(&self, layouts: &[Layout]) -> Arc<Joined> {
        self.inner.selections.get(layouts, None)
    }

    /// What `part` picks from the elements of `view`.
    pub(super) fn within(&self, part: &Layout, view: &Layout) -> Layout {
        self.inner.selections.get(std::slice::from_ref(part), Some(view)).whole.clone()
    }

    #[inline]
    pub(crate) fn size_limit(&self) -> usize {
        self.size_limit
    }

    pub(super) fn context_id(&self) -> u64 {
        self.inner.context.lineage.id()
    }
}

impl fmt::Debug for Comm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Comm")
            .field("rank", &self.rank())
            .field("size", &self.size())
            .finish_non_exhaustive()
    }
}
