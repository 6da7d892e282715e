//! Each rank combines its operand with those of its children and sends the result up. Subtrees are
//! runs of ranks for every root, so operands meet in rank order.

use crate::algorithms::prelude::*;

pub const RECIPE: Recipe = Recipe {
    name: "binomial",
    summary: "Whole buffers combine up a binomial tree",
    restrictions: Restrictions::NONE,
    formula: "⌈lg p⌉ rounds, n⌈lg p⌉ bytes",
    cost: |terms| Some(terms.binomial()),
    body: Body::Rooted(|team, root, data| _ = reduce(team, root, data)),
};

/// Returns where this member's partial result is.
pub fn reduce(team: &mut Team, root: usize, data: Region) -> Region {
    super::ascend(team, &Tree::binomial(team, root), data)
}
