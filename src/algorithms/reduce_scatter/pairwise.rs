//! In round i each rank sends the rank i ahead its block, and receives an operand for its own from
//! the rank i behind. Operands so arrive in falling rank order, first from below and then from
//! above; one partial result for each side keeps them in order.

use crate::algorithms::prelude::*;

pub const RECIPE: Recipe = Recipe {
    name: "pairwise",
    summary: "Round i sends the rank i ahead its block",
    restrictions: Restrictions::NONE,
    formula: "p − 1 rounds, n(p−1)/p bytes",
    cost: |terms| terms.other_blocks(terms.p - 1),
    body: Body::ReduceScatter(reduce_scatter),
};

fn reduce_scatter(team: &mut Team, input: &Blocks, result: Region) {
    let mut pacer = Pacer::new(1);
    let (mut up_to_me, mut above) = (input.block(team.me), None);
    for distance in 1..team.size {
        let (to, from) = (team.ahead(distance), team.behind(distance));
        let is_last = from == team.size - 1;
        let theirs = if is_last { team.scratch(result.len) } else { team.landing(result.len) };
        pacer.exchange(team, (to, input.block(to)), (from, theirs));
        if from < team.me {
            team.reduce(theirs, up_to_me, result);
            up_to_me = result;
        } else if let Some(above) = above {
            team.reduce(theirs, above, above);
        } else {
            above = Some(theirs);
        }
    }
    if let Some(above) = above {
        team.reduce(up_to_me, above, result);
    }
}
