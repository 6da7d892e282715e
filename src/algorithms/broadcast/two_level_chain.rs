//! Segments flow along a chain of the nodes' leaders, and each goes down a binomial tree in its
//! node as it passes. Every link between nodes carries the data once.

use crate::algorithms::prelude::*;

pub const RECIPE: Recipe = Recipe {
    name: "two-level-chain",
    summary: "Segments flow along a line of nodes, and down a tree in each",
    restrictions: Restrictions::NONE,
    formula: "q − 2 + s(1 + ⌈lg m⌉) rounds, n(1 + ⌈lg m⌉) bytes",
    cost,
    body: Body::Rooted(broadcast),
};

fn broadcast(team: &mut Team, root: usize, data: Region) {
    let nodes = Nodes::new(team.problem(), root);
    for segment in team.segments(Flow::Pipeline, data).of(data) {
        if let Some((mut leaders, root)) = nodes.leaders(team) {
            let mut line = leaders.rotated(root, 0);
            let chain = Tree::chain(&line, 0);
            super::descend(&mut line, &chain, segment);
        }
        super::two_level::within_nodes(team, &nodes, segment);
    }
}

fn cost(terms: Terms) -> Option<Cost> {
    let (among, within) = terms.levels()?;
    let in_node = Cost::new(terms.pipelined() * within.lg(), within.lg(), terms.n);
    Some(among.chain().then(in_node))
}
