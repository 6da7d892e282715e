//! Ranks p/2 apart each take over one half of the blocks, then ranks p/4 apart a quarter, and so
//! on. Ranks beyond a power of two are folded in.

use crate::algorithms::prelude::*;

pub const RECIPE: Recipe = Recipe {
    name: "recursive-halving",
    summary: "Ranks p/2, p/4, … apart split the blocks between them",
    restrictions: Restrictions::COMMUTATIVE,
    formula: "lg p rounds, n(p−1)/p bytes",
    cost: |terms| terms.other_blocks(terms.exact_lg()?),
    body: Body::ReduceScatter(reduce_scatter),
};

fn reduce_scatter(team: &mut Team, input: &Blocks, result: Region) {
    let halvings = |size| doublings(size).rev();
    super::narrow(team, input, result, halvings, |member, _, len| aligned_run(member, len));
}
