//! The ring, with each segment combined and forwarded as soon as it is in. The arithmetic overlaps
//! the transfers.

use crate::algorithms::prelude::*;

pub const RECIPE: Recipe = Recipe {
    name: "segmented-ring",
    summary: "Segments of partial results go round a ring",
    restrictions: Restrictions::COMMUTATIVE,
    formula: "(p−1)⌈s/p⌉ rounds, n(p−1)/p bytes",
    cost: |terms| terms.segmented_ring(Flow::ReducingRing),
    body: Body::ReduceScatter(reduce_scatter),
};

pub fn reduce_scatter(team: &mut Team, input: &Blocks, result: Region) {
    let segments = team.segments(Flow::ReducingRing, input.whole());
    team.expect_operands(segments);
    super::ring::in_segments(team, input, result, segments);
}
