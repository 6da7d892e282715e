//! In round k each rank sends its partial result 2^k ahead, and puts the one from 2^k behind on its
//! left. The run of ranks that it covers doubles.

use crate::algorithms::prelude::*;

pub const RECIPE: Recipe = Recipe {
    name: "recursive-doubling",
    summary: "Partial results go 1, 2, 4, … ranks ahead",
    restrictions: Restrictions::NONE,
    formula: "⌈lg p⌉ rounds, n⌈lg p⌉ bytes",
    cost: |terms| Some(terms.binomial()),
    body: Body::Unrooted(scan),
};

fn scan(team: &mut Team, data: Region) {
    let me = team.me;
    for distance in doublings(team.size) {
        if me + distance < team.size {
            team.send(me + distance, data);
        }
        if let Some(from) = me.checked_sub(distance) {
            team.absorb_into(from, data, data);
        }
    }
}
