//! The ring reduce-scatter, then the ring allgather. Each rank talks only to its neighbours.

use crate::algorithms::prelude::*;
use crate::algorithms::{allgather, reduce_scatter};

pub const RECIPE: Recipe = Recipe {
    name: "ring",
    summary: "A ring reduce-scatter, then a ring allgather",
    restrictions: Restrictions::COMMUTATIVE,
    formula: "2(p−1) rounds, 2n(p−1)/p bytes",
    cost: |terms| terms.other_blocks(terms.p - 1).map(Cost::twice),
    body: Body::Unrooted(allreduce),
};

fn allreduce(team: &mut Team, data: Region) {
    super::in_two_phases(
        team,
        data,
        reduce_scatter::ring::reduce_scatter,
        allgather::ring::allgather,
    );
}
