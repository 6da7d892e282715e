//! As the binomial reduce, but with up to three children on each of half as many levels.

use crate::algorithms::prelude::*;

pub const RECIPE: Recipe = Recipe {
    name: "knomial",
    summary: "Whole buffers combine up a tree of radix 4",
    restrictions: Restrictions::NONE,
    formula: "3 log₄ p rounds in log₄ p levels, 3n log₄ p bytes",
    cost: |terms| terms.knomial(),
    body: Body::Rooted(reduce),
};

fn reduce(team: &mut Team, root: usize, data: Region) {
    super::ascend(team, &Tree::knomial(team, root, RADIX), data);
}
