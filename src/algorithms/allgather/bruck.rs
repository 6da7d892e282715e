//! Each rank keeps its blocks rotated so that its own comes first, and in round k appends those
//! held by the rank 2^k ahead. Every round is one message for any p, at the price of copying the
//! result into place.

use crate::algorithms::prelude::*;

pub const RECIPE: Recipe = Recipe {
    name: "bruck",
    summary: "Doubling for any p, in a rotated copy",
    restrictions: Restrictions::NONE,
    formula: "⌈lg p⌉ rounds, n(p−1)/p bytes",
    cost: |terms| terms.other_blocks(terms.lg()),
    body: Body::Allgather(allgather),
};

fn allgather(team: &mut Team, own: Region, all: &Blocks) {
    let (me, size) = (team.me, team.size);
    if size == 2 {
        // Nothing is forwarded, so nothing needs rotating.
        return super::first_round(team, me ^ 1, me ^ 1, own, all);
    }
    let rotated =
        all.rotated(me, if me == 0 { all.whole() } else { team.scratch(all.whole().len) });
    for distance in doublings(size) {
        let count = distance.min(size - distance);
        team.send(team.behind(distance), if count == 1 { own } else { rotated.span(0..count) });
        team.recv(team.ahead(distance), rotated.span(distance..distance + count));
        if distance == 1 {
            team.copy(own, rotated.block(0));
        }
    }
    team.copy(rotated.span(0..size - me), all.span(me..size));
    team.copy(rotated.span(size - me..size), all.span(0..me));
}
