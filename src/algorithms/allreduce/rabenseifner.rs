//! Halving leaves each rank with a share of the result, and the shares then retrace those steps,
//! doubling. Neighbours combine first, so operands meet in rank order. Ranks beyond a power of two
//! are folded in before and served after.

use crate::algorithms::prelude::*;

pub const RECIPE: Recipe = Recipe {
    name: "rabenseifner",
    summary: "A reduce-scatter by halving, then an allgather by doubling",
    restrictions: Restrictions::NONE,
    formula: "2 lg p rounds, 2n(p−1)/p bytes",
    cost: |terms| terms.other_blocks(terms.exact_lg()?).map(Cost::twice),
    body: Body::Unrooted(allreduce),
};

fn allreduce(team: &mut Team, data: Region) {
    Fold::to_power_of_two(team.size).around(team, data, |core| {
        for split in halve(core, data, None).iter().rev() {
            core.send(split.partner, split.kept);
            core.recv(split.partner, split.given);
        }
    });
}
