//! Each leader gathers its node's blocks, the leaders run the circulant allgather on whole nodes,
//! and each broadcasts the result in its node. If nodes do not hold consecutive ranks, the leaders
//! work in a copy that is ordered by node.

use crate::algorithms::prelude::*;
use crate::algorithms::{broadcast, gather};

pub const RECIPE: Recipe = Recipe {
    name: "two-level",
    summary: "Gather in each node, allgather among nodes, broadcast in each",
    restrictions: Restrictions::NONE,
    formula: "2⌈lg m⌉ + ⌈lg q⌉ rounds, n(⌈lg m⌉ + (q−1)/q) bytes",
    cost,
    body: Body::Allgather(allgather),
};

fn allgather(team: &mut Team, own: Region, all: &Blocks) {
    let nodes = Nodes::new(team.problem(), 0);
    let topology = nodes.topology.clone();
    if !topology.has_hierarchy() {
        return super::circulant::allgather(team, own, all);
    }
    let reordered = (!topology.is_blocked()).then(|| topology.ranks_by_node());
    let staged = reordered.as_ref().map_or(all.clone(), |ranks| {
        // Other ranks need only the lengths of the blocks.
        let leads = topology.index_in_node(team.me) == 0;
        let region = if leads { team.scratch(all.whole().len) } else { all.whole() };
        Blocks::listed(region, ranks.iter().map(|&rank| all.block(rank).len))
    });
    let first = topology.ranks_before(topology.node_of(team.me));
    gather_node(nodes.local(team), own, &staged, first);
    if let Some((mut leaders, _)) = nodes.leaders(team) {
        let by_node = staged.regrouped(leaders.size, move |node| topology.ranks_before(node));
        let own = by_node.block(leaders.me);
        super::circulant::allgather(&mut leaders, own, &by_node);
        for (place, &rank) in reordered.iter().flatten().enumerate() {
            leaders.copy(staged.block(place), all.block(rank));
        }
    }
    broadcast::two_level::within_nodes(team, &nodes, all.whole());
}

/// Gathers into the leader's `staged` blocks from `first` on.
fn gather_node((mut node, leader): (Team, usize), own: Region, staged: &Blocks, first: usize) {
    let local = staged.regrouped(node.size, move |index| first + index);
    gather::binomial::gather(&mut node, leader, own, &local);
}

fn cost(terms: Terms) -> Option<Cost> {
    let (among, within) = terms.levels()?;
    // The leader, which is the busiest sender, only receives in the gather.
    let gather = within.binomial().rounds;
    Some(Cost::new(gather, 0, 0).then(among.other_blocks(among.lg())?).then(within.binomial()))
}
