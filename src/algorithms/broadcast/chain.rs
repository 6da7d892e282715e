//! The ranks form a line from the root, and each forwards one segment while the next arrives. No
//! link carries the data twice.

use crate::algorithms::prelude::*;

pub const RECIPE: Recipe = Recipe {
    name: "chain",
    summary: "Segments flow along a line of ranks",
    restrictions: Restrictions::NONE,
    formula: "p + s − 2 rounds, n bytes",
    cost: |terms| Some(terms.chain()),
    body: Body::Rooted(broadcast),
};

fn broadcast(team: &mut Team, root: usize, data: Region) {
    super::pipeline(&mut team.rotated(root, 0), Tree::chain, 0, data);
}
