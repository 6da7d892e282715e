//! On each level, groups of k ranks send each other their partial results. All of a group combine
//! them from left to right, so they get the same bits, in rank order. The last level's groups may
//! be smaller; ranks that fit no group are folded in before and served after.

use crate::algorithms::prelude::*;

pub const RECIPE: Recipe = Recipe {
    name: "recursive-exchange",
    summary: "Groups of 4 ranks swap and combine the whole buffer",
    restrictions: Restrictions::NONE,
    formula: "3 log₄ p rounds in log₄ p levels, 3n log₄ p bytes",
    cost: |terms| terms.knomial(),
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
    for to in group.others() {
        group.send(to, data);
    }
    let mut operands = vec![data; group.size];
    for from in group.others().rev() {
        operands[from] = group.operand(from, data.len);
    }
    let mut partial = operands[0];
    for (member, &operand) in operands.iter().enumerate().skip(1) {
        let into = if member < group.me { partial } else { data };
        group.reduce(partial, operand, into);
        partial = into;
    }
}
