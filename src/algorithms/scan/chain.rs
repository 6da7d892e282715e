//! Each rank puts the previous rank's result on the left of its operand and passes it on, segment
//! by segment.

use crate::algorithms::prelude::*;
use crate::algorithms::reduce;

pub const RECIPE: Recipe = Recipe {
    name: "chain",
    summary: "Segments combine along the ranks in order",
    restrictions: Restrictions::NONE,
    formula: "p + s − 2 rounds, n bytes",
    cost: |terms| Some(terms.chain()),
    body: Body::Unrooted(scan),
};

fn scan(team: &mut Team, data: Region) {
    let chain = Tree::chain(team, team.size - 1);
    for segment in team.segments(Flow::Pipeline, data).of(data) {
        reduce::ascend(team, &chain, segment);
    }
}
