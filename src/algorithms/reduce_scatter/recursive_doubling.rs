//! In round k, ranks 2^k apart swap partial results, so operands meet in rank order. The blocks
//! that a rank still needs are strewn over the buffer; it gets the run from the first of them to
//! the last, which is one message and no copy. Ranks beyond a power of two are folded in.

use crate::algorithms::prelude::*;

pub const RECIPE: Recipe = Recipe {
    name: "recursive-doubling",
    summary: "Ranks 1, 2, 4, … apart swap most of the buffer, in rank order",
    restrictions: Restrictions::NONE,
    formula: "lg p rounds, n((p+1) lg p − 2(p−1))/p bytes",
    cost,
    body: Body::ReduceScatter(reduce_scatter),
};

fn reduce_scatter(team: &mut Team, input: &Blocks, result: Region) {
    super::narrow(team, input, result, doublings, |member, size, distance| {
        let first = member % (2 * distance);
        first..first + size - 2 * distance + 1
    });
}

fn cost(terms: Terms) -> Option<Cost> {
    let (p, lg) = (terms.p, terms.exact_lg()?);
    Some(Cost::new(lg, (p + 1) * lg - 2 * (p - 1), terms.block()?))
}
