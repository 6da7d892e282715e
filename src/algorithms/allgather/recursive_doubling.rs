//! In round k, ranks 2^k apart swap the 2^k blocks that they hold.

use crate::algorithms::prelude::*;

pub const RECIPE: Recipe = Recipe {
    name: "recursive-doubling",
    summary: "Ranks 1, 2, 4, … apart swap all that they hold",
    restrictions: Restrictions::POWER_OF_TWO,
    formula: "lg p rounds, n(p−1)/p bytes",
    cost: |terms| terms.other_blocks(terms.lg()),
    body: Body::Allgather(allgather),
};

pub fn allgather(team: &mut Team, own: Region, all: &Blocks) {
    super::first_round(team, team.me ^ 1, team.me ^ 1, own, all);
    for distance in doublings(team.size).skip(1) {
        let partner = team.me ^ distance;
        team.send(partner, all.span(aligned_run(team.me, distance)));
        team.recv(partner, all.span(aligned_run(partner, distance)));
    }
}
