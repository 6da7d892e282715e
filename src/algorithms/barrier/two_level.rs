//! Each node reports to its leader up a binomial tree, the leaders disseminate, and the release
//! goes back down the trees.

use crate::algorithms::prelude::*;

pub const RECIPE: Recipe = Recipe {
    name: "two-level",
    summary: "A tree in each node, dissemination among nodes",
    restrictions: Restrictions::NONE,
    formula: "2⌈lg m⌉ + ⌈lg q⌉ rounds, 0 bytes",
    cost: |terms| {
        terms.levels().map(|(among, within)| within.binomial().twice().then(among.binomial()))
    },
    body: Body::Barrier(barrier),
};

fn barrier(team: &mut Team) {
    let nodes = Nodes::new(team.problem(), 0);
    let mut heard = report(nodes.local(team));
    if let Some((mut leaders, _)) = nodes.leaders(team) {
        disseminate(&mut leaders, &mut heard);
    }
    let (mut node, leader) = nodes.local(team);
    for child in Tree::binomial(&node, leader).children.iter().rev() {
        node.signal(child.member, &heard);
    }
}

/// Tells the parent when the subtree has arrived. Returns the signals that the release waits for.
fn report((mut node, leader): (Team, usize)) -> Vec<StepId> {
    let tree = Tree::binomial(&node, leader);
    let heard: Vec<_> = tree.children.iter().map(|child| node.await_signal(child.member)).collect();
    let Some(parent) = tree.parent else { return heard };
    node.signal(parent, &heard);
    vec![node.await_signal(parent)]
}
