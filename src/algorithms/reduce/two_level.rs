//! A binomial reduce in each node, then one among the nodes' leaders. One buffer leaves each node.

use crate::algorithms::prelude::*;

pub const RECIPE: Recipe = Recipe {
    name: "two-level",
    summary: "A binomial tree in each node, then one among nodes",
    restrictions: Restrictions::COMMUTATIVE,
    formula: "⌈lg m⌉ + ⌈lg q⌉ rounds of n bytes",
    cost: |terms| terms.levels().map(|(among, within)| within.binomial().then(among.binomial())),
    body: Body::Rooted(reduce),
};

fn reduce(team: &mut Team, root: usize, data: Region) {
    let nodes = Nodes::new(team.problem(), root);
    let partial = within_nodes(team, &nodes, data);
    if let Some((mut leaders, root)) = nodes.leaders(team) {
        super::binomial::reduce(&mut leaders, root, partial);
    }
}

/// Combines each node's `data` on its leader, and returns where the result is there.
pub fn within_nodes(team: &mut Team, nodes: &Nodes, data: Region) -> Region {
    let (mut node, leader) = nodes.local(team);
    super::binomial::reduce(&mut node, leader, data)
}
