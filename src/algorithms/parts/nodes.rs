//! The two levels of the node-aware algorithms.

use super::Team;
use crate::algorithms::{Problem, Topology};

/// The nodes, each with a leader: the root on its own node, and the lowest rank elsewhere.
///
/// Where there is no hierarchy every rank is its own node, so only the leaders' algorithm runs.
pub struct Nodes {
    pub topology: Topology,
    root: usize,
}

impl Nodes {
    pub fn new(problem: &Problem, root: usize) -> Self {
        let placed = &problem.topology;
        let topology = if placed.has_hierarchy() {
            placed.clone()
        } else {
            Topology::blocked(placed.ranks(), 1)
        };
        Self { topology, root }
    }

    /// The ranks on this rank's node, and the leader's number among them.
    pub fn local<'a, 'p>(&'a self, all: &'a mut Team<'_, 'p>) -> (Team<'a, 'p>, usize) {
        let topology = &self.topology;
        let node = topology.node_of(all.me);
        let (me, size) = (topology.index_in_node(all.me), topology.node_size(node));
        let team = all.subteam(me, size, move |index| topology.member(node, index));
        (team, topology.index_in_node(self.leader(node)))
    }

    /// If this rank leads its node: the leaders, and the root's number among them.
    pub fn leaders<'a, 'p>(&'a self, all: &'a mut Team<'_, 'p>) -> Option<(Team<'a, 'p>, usize)> {
        let node = self.topology.node_of(all.me);
        (self.leader(node) == all.me).then(|| {
            let team = all.subteam(node, self.topology.nodes(), |node| self.leader(node));
            (team, self.topology.node_of(self.root))
        })
    }

    /// The size of every node, if they are all alike.
    pub fn common_size(&self) -> Option<usize> {
        self.topology.has_equal_nodes().then(|| self.topology.node_size(0))
    }

    fn leader(&self, node: usize) -> usize {
        if node == self.topology.node_of(self.root) {
            self.root
        } else {
            self.topology.member(node, 0)
        }
    }
}
