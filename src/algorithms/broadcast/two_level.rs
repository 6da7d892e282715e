//! A binomial broadcast among the nodes' leaders, then one in each node. The data enters each node
//! once.

use crate::algorithms::prelude::*;

pub const RECIPE: Recipe = Recipe {
    name: "two-level",
    summary: "A binomial tree among nodes, then one in each node",
    restrictions: Restrictions::NONE,
    formula: "⌈lg q⌉ + ⌈lg m⌉ rounds of n bytes",
    cost: |terms| terms.levels().map(|(among, within)| among.binomial().then(within.binomial())),
    body: Body::Rooted(broadcast),
};

fn broadcast(team: &mut Team, root: usize, data: Region) {
    let nodes = Nodes::new(team.problem(), root);
    if let Some((mut leaders, root)) = nodes.leaders(team) {
        super::binomial::broadcast(&mut leaders, root, data);
    }
    within_nodes(team, &nodes, data);
}

/// Passes `data` from each leader to the rest of its node.
pub fn within_nodes(team: &mut Team, nodes: &Nodes, data: Region) {
    let (mut node, leader) = nodes.local(team);
    super::binomial::broadcast(&mut node, leader, data);
}
