//! Which ranks share a node, and what links the nodes.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;

use super::LinkClass;

/// The placement of a communicator's ranks on nodes, and the class of the links between those.
/// Nodes are numbered by their lowest rank.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Topology {
    ranks: usize,
    placement: Placement,
    link: LinkClass,
}

#[derive(Clone, Debug, PartialEq, Eq)]
enum Placement {
    /// Takes no memory, so that a million ranks can be planned.
    Blocked {
        per_node: usize,
    },
    Listed(Arc<Listing>),
}

#[derive(Debug, PartialEq, Eq)]
struct Listing {
    node_of: Vec<usize>,
    members: Vec<Vec<usize>>,
}

impl Topology {
    /// All ranks on one node.
    pub fn one_node(ranks: usize) -> Self {
        Self::blocked(ranks, ranks)
    }

    /// Consecutive ranks fill each node; the last may have fewer than `per_node`.
    pub fn blocked(ranks: usize, per_node: usize) -> Self {
        let placement = Placement::Blocked { per_node: per_node.clamp(1, ranks.max(1)) };
        Self { ranks, placement, link: LinkClass::default() }
    }

    /// Any placement, from one label per rank: ranks with equal labels share a node.
    pub fn from_labels<L: Hash + Eq>(labels: impl IntoIterator<Item = L>) -> Self {
        let mut numbers = HashMap::new();
        let mut listing = Listing { node_of: Vec::new(), members: Vec::new() };
        for (rank, label) in labels.into_iter().enumerate() {
            let node = *numbers.entry(label).or_insert_with(|| {
                listing.members.push(Vec::new());
                listing.members.len() - 1
            });
            listing.members[node].push(rank);
            listing.node_of.push(node);
        }
        let ranks = listing.node_of.len();
        let per_node = listing.members.first().map_or(1, Vec::len);
        if listing.node_of.iter().enumerate().all(|(rank, &node)| node == rank / per_node) {
            return Self::blocked(ranks, per_node);
        }
        Self { ranks, placement: Placement::Listed(Arc::new(listing)), link: LinkClass::default() }
    }

    /// The same placement, with links of this class between the nodes.
    #[must_use]
    pub fn with_link(self, link: LinkClass) -> Self {
        Self { link, ..self }
    }

    /// The class of the links between the nodes: [`LinkClass::Fabric`] unless it was set.
    pub fn link(&self) -> LinkClass {
        self.link
    }

    /// The number of ranks.
    pub fn ranks(&self) -> usize {
        self.ranks
    }

    /// The number of nodes.
    pub fn nodes(&self) -> usize {
        match &self.placement {
            Placement::Blocked { per_node } => self.ranks.div_ceil(*per_node),
            Placement::Listed(listing) => listing.members.len(),
        }
    }

    /// Whether there is more than one node, and a node with more than one rank.
    pub(crate) fn has_hierarchy(&self) -> bool {
        (2..self.ranks).contains(&self.nodes())
    }

    pub(crate) fn has_equal_nodes(&self) -> bool {
        (1..self.nodes()).all(|node| self.node_size(node) == self.node_size(0))
    }

    pub(crate) fn node_of(&self, rank: usize) -> usize {
        match &self.placement {
            Placement::Blocked { per_node } => rank / per_node,
            Placement::Listed(listing) => listing.node_of[rank],
        }
    }

    pub(crate) fn node_size(&self, node: usize) -> usize {
        match &self.placement {
            Placement::Blocked { per_node } => (self.ranks - node * per_node).min(*per_node),
            Placement::Listed(listing) => listing.members[node].len(),
        }
    }

    /// Whether each node holds consecutive ranks, and all but the last equally many.
    pub(crate) fn is_blocked(&self) -> bool {
        matches!(self.placement, Placement::Blocked { .. })
    }

    /// The number of ranks on the nodes below `node`.
    pub(crate) fn ranks_before(&self, node: usize) -> usize {
        match &self.placement {
            Placement::Blocked { per_node } => (node * per_node).min(self.ranks),
            Placement::Listed(listing) => listing.members[..node].iter().map(Vec::len).sum(),
        }
    }

    /// All ranks, node by node.
    pub(crate) fn ranks_by_node(&self) -> Vec<usize> {
        let members = |node| (0..self.node_size(node)).map(move |index| self.member(node, index));
        (0..self.nodes()).flat_map(members).collect()
    }

    /// The number of lower ranks on the node of `rank`.
    pub(crate) fn index_in_node(&self, rank: usize) -> usize {
        match &self.placement {
            Placement::Blocked { per_node } => rank % per_node,
            Placement::Listed(listing) => {
                listing.members[listing.node_of[rank]].partition_point(|&other| other < rank)
            }
        }
    }

    /// The rank that comes `index` places into `node`, in ascending order.
    pub(crate) fn member(&self, node: usize, index: usize) -> usize {
        match &self.placement {
            Placement::Blocked { per_node } => node * per_node + index,
            Placement::Listed(listing) => listing.members[node][index],
        }
    }
}
