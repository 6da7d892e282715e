//! In round i each rank swaps blocks with the rank whose number is its own XOR i.

use crate::algorithms::prelude::*;

pub const RECIPE: Recipe = Recipe {
    name: "pairwise",
    summary: "Round i swaps with the rank XOR i",
    restrictions: Restrictions::POWER_OF_TWO,
    formula: "p − 1 rounds, (p−1)n bytes",
    cost: |terms| Some(terms.per_peer(terms.p - 1)),
    body: Body::Alltoall(alltoall),
};

fn alltoall(team: &mut Team, send: &Blocks, recv: &Blocks) {
    let mut pacer = Pacer::new(1);
    for round in 1..team.size {
        let partner = team.me ^ round;
        pacer.exchange(team, (partner, send.block(partner)), (partner, recv.block(partner)));
    }
}
