//! Halving that combines neighbours first, so that operands meet in rank order. It leaves each rank
//! the share at its bit-reversed number, so the blocks are copied into that order beforehand.

use crate::algorithms::prelude::*;

pub const RECIPE: Recipe = Recipe {
    name: "noncommutative",
    summary: "Halving in rank order, over bit-reversed blocks",
    restrictions: Restrictions { equal_blocks: true, ..Restrictions::POWER_OF_TWO },
    formula: "lg p rounds, n(p−1)/p bytes",
    cost: |terms| terms.other_blocks(terms.lg()),
    body: Body::ReduceScatter(reduce_scatter),
};

fn reduce_scatter(team: &mut Team, input: &Blocks, result: Region) {
    let operand = if team.size == 2 { input.whole() } else { bit_reversed(team, input) };
    halve(team, operand, Some(result));
}

fn bit_reversed(team: &mut Team, input: &Blocks) -> Region {
    let reversed = input.moved(0..team.size, team.scratch(input.whole().len));
    for place in 0..team.size {
        let owner = place.reverse_bits() >> (usize::BITS - team.size.ilog2());
        team.copy(input.block(owner), reversed.block(place));
    }
    reversed.whole()
}
