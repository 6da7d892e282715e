//! Träff's allreduce: the circulant reduce-scatter, then its mirror image. It moves as few bytes as
//! the ring, in logarithmic rounds for any p.

use crate::algorithms::prelude::*;
use crate::algorithms::{allgather, reduce_scatter};

pub const RECIPE: Recipe = Recipe {
    name: "circulant",
    summary: "A circulant reduce-scatter, then a circulant allgather",
    restrictions: Restrictions::COMMUTATIVE,
    formula: "2⌈lg p⌉ rounds, 2n(p−1)/p bytes",
    cost: |terms| terms.other_blocks(terms.lg()).map(Cost::twice),
    body: Body::Unrooted(allreduce),
};

pub fn allreduce(team: &mut Team, data: Region) {
    super::in_two_phases(
        team,
        data,
        reduce_scatter::circulant::reduce_scatter,
        allgather::circulant::allgather,
    );
}
