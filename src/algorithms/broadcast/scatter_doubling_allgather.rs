//! A binomial scatter, then an allgather at doubling distances: recursive doubling for a power of
//! two ranks, and otherwise the circulant allgather, which takes as few rounds.

use crate::algorithms::allgather::{circulant, recursive_doubling};
use crate::algorithms::prelude::*;

pub const RECIPE: Recipe = Recipe {
    name: "scatter-doubling-allgather",
    summary: "A binomial scatter, then an allgather in ⌈lg p⌉ rounds",
    restrictions: Restrictions::NONE,
    formula: "2 lg p rounds, 2n(p−1)/p bytes",
    cost: |terms| terms.other_blocks(terms.exact_lg()?).map(Cost::twice),
    body: Body::Rooted(broadcast),
};

fn broadcast(team: &mut Team, root: usize, data: Region) {
    let allgather = if team.size.is_power_of_two() {
        recursive_doubling::allgather
    } else {
        circulant::allgather
    };
    super::scatter_allgather(team, root, data, allgather);
}
