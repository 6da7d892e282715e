//! The ranks form a line that ends at the root, and each adds its operand to one segment while the
//! next arrives. For an ordered operator, one line comes from either side of the root.

use crate::algorithms::prelude::*;

pub const RECIPE: Recipe = Recipe {
    name: "chain",
    summary: "Segments combine along a line of ranks",
    restrictions: Restrictions::NONE,
    formula: "p + s − 2 rounds, n bytes",
    cost: |terms| Some(terms.chain()),
    body: Body::Rooted(|team, root, data| super::pipeline(team, Tree::chain, root, 0, data)),
};
