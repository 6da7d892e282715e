//! Träff's reduce-scatter. Each rank holds partial results for a run of blocks that starts at its
//! own, and in each round hands the far half to the rank where that half starts. It moves p − 1
//! blocks for any p, with no fold.

use std::iter::zip;

use crate::algorithms::prelude::*;

pub const RECIPE: Recipe = Recipe {
    name: "circulant",
    summary: "Halving for any p",
    restrictions: Restrictions::COMMUTATIVE,
    formula: "⌈lg p⌉ rounds, n(p−1)/p bytes",
    cost: |terms| terms.other_blocks(terms.lg()),
    body: Body::ReduceScatter(reduce_scatter),
};

pub fn reduce_scatter(team: &mut Team, input: &Blocks, result: Region) {
    let (me, size) = (team.me, team.size);
    let work = if size == 2 { input.whole() } else { team.workspace(input.whole()) };
    let work = input.moved(0..size, work);
    let mut held = input;
    for skip in circulant_skips(size) {
        let (to, from, count) = (team.ahead(skip.start), team.behind(skip.start), skip.len());
        for part in held.wrapped(me, skip.clone()) {
            team.send(to, part);
        }
        if skip.start == 1 {
            return team.absorb_into(from, held.block(me), result);
        }
        for (mine, into) in zip(held.wrapped(me, 0..count), work.wrapped(me, 0..count)) {
            team.absorb_into(from, mine, into);
        }
        if count < skip.start {
            // The middle block of an odd run takes no part, but must stay beside the others.
            let middle = team.ahead(count);
            team.copy(held.block(middle), work.block(middle));
        }
        held = &work;
    }
}
