//! Each node reduces to its leader, the leaders run an allreduce, and each broadcasts the result in
//! its node. The leaders use recursive doubling for a short buffer and the circulant allreduce for
//! a long one.

use super::{circulant, recursive_doubling};
use crate::algorithms::prelude::*;
use crate::algorithms::{broadcast, reduce};

pub const RECIPE: Recipe = Recipe {
    name: "two-level",
    summary: "Reduce in each node, allreduce among nodes, broadcast in each",
    restrictions: Restrictions::COMMUTATIVE,
    formula: "2⌈lg m⌉ rounds and n⌈lg m⌉ bytes, plus the allreduce of q ranks",
    cost,
    body: Body::Unrooted(allreduce),
};

/// Up to this length, rounds matter more than bytes.
const SHORT_BYTES: usize = 16 * 1024;

fn allreduce(team: &mut Team, data: Region) {
    let nodes = Nodes::new(team.problem(), 0);
    reduce::two_level::within_nodes(team, &nodes, data);
    match nodes.leaders(team) {
        Some((mut leaders, _)) if data.len <= SHORT_BYTES => {
            recursive_doubling::allreduce(&mut leaders, data);
        }
        Some((mut leaders, _)) => circulant::allreduce(&mut leaders, data),
        None => {}
    }
    broadcast::two_level::within_nodes(team, &nodes, data);
}

fn cost(terms: Terms) -> Option<Cost> {
    let (among, within) = terms.levels()?;
    let leaders =
        if terms.n <= SHORT_BYTES { recursive_doubling::RECIPE } else { circulant::RECIPE };
    // A leader only receives in the reduce, and only sends in the broadcast.
    Some(Cost::new(2 * within.lg(), within.lg(), terms.n).then((leaders.cost)(among)?))
}
