//! In each round, groups of k ranks send each other their partial results. All of a group combine
//! them from left to right, so they get the same bits, in rank order. Ranks beyond a round number
//! are folded in before and served after.

use crate::algorithms::prelude::*;

pub const RECIPE: Recipe = Recipe {
    name: "recursive-exchange",
    summary: "Groups of 4 ranks swap and combine the whole buffer",
    restrictions: Restrictions::NONE,
    formula: "log₄ p levels",
    body: Body::Unrooted(|team, data| allreduce(team, data, RADIX)),
};

pub fn allreduce(team: &mut Team, data: Region, radix: usize) {
    Fold::to_radix(team.size, radix).around(team, data, |core| {
        for stride in powers(radix, core.size) {
            let size = radix.min(core.size / stride);
            let place = core.me / stride % size;
            let first = core.me - place * stride;
            exchange(&mut core.subteam(place, size, |index| first + index * stride), data);
        }
    });
}

fn exchange(group: &mut Team, data: Region) {
    for distance in 1..group.size {
        group.send(group.ahead(distance), data);
    }
    let mut partial = if group.me == 0 { data } else { group.operand(0, data.len) };
    for member in 1..group.size {
        let operand = if member == group.me { data } else { group.operand(member, data.len) };
        let into = if member < group.me { partial } else { data };
        group.reduce(partial, operand, into);
        partial = into;
    }
}
