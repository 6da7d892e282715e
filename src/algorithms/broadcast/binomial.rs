//! Every rank that holds the data passes it on, so their number doubles in each round.

use crate::algorithms::prelude::*;

pub const RECIPE: Recipe = Recipe {
    name: "binomial",
    summary: "The whole buffer goes down a binomial tree",
    restrictions: Restrictions::NONE,
    formula: "⌈lg p⌉ rounds, n⌈lg p⌉ bytes",
    cost: |terms| Some(terms.binomial()),
    body: Body::Rooted(broadcast),
};

pub fn broadcast(team: &mut Team, root: usize, data: Region) {
    super::descend(team, &Tree::binomial(team, root), data);
}
