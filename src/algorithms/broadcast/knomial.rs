//! A tree of radix 4 has half the levels of a binomial one. That pays when messages are so short
//! that a rank's three sends per level overlap.

use crate::algorithms::prelude::*;

pub const RECIPE: Recipe = Recipe {
    name: "knomial",
    summary: "The whole buffer goes down a tree of radix 4",
    restrictions: Restrictions::NONE,
    formula: "3 log₄ p rounds in log₄ p levels, 3n log₄ p bytes",
    cost: |terms| terms.knomial(),
    body: Body::Rooted(broadcast),
};

fn broadcast(team: &mut Team, root: usize, data: Region) {
    super::descend(team, &Tree::knomial(team, root, RADIX), data);
}
