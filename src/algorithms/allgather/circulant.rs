//! Träff's allgather: the circulant reduce-scatter run backwards. Each rank holds a run of blocks
//! that starts at its own and about doubles in each round. Blocks arrive in their final place, so a
//! run that wraps round travels as two messages.

use crate::algorithms::prelude::*;

pub const RECIPE: Recipe = Recipe {
    name: "circulant",
    summary: "Doubling for any p, with no copy",
    restrictions: Restrictions::NONE,
    formula: "⌈lg p⌉ rounds, n(p−1)/p bytes",
    cost: |terms| terms.other_blocks(terms.lg()),
    body: Body::Allgather(allgather),
};

pub fn allgather(team: &mut Team, own: Region, all: &Blocks) {
    super::first_round(team, team.behind(1), team.ahead(1), own, all);
    for skip in circulant_skips(team.size).rev().skip(1) {
        let (to, from) = (team.behind(skip.start), team.ahead(skip.start));
        for part in all.wrapped(team.me, 0..skip.len()) {
            team.send(to, part);
        }
        for part in all.wrapped(team.me, skip) {
            team.recv(from, part);
        }
    }
}
