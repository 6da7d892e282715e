//! In round i each rank sends to the rank i ahead and receives from the rank i behind. Pairs with
//! nothing to say are skipped.

use crate::algorithms::prelude::*;

pub const RECIPE: Recipe = Recipe {
    name: "shuffle",
    summary: "Round i sends to the rank i ahead, one peer at a time",
    restrictions: Restrictions::NONE,
    formula: "p − 1 rounds, (p−1)n bytes",
    cost: |terms| Some(terms.per_peer(terms.p - 1)),
    body: Body::Alltoall(|team, send, recv| alltoall(team, send, recv, 1)),
};

/// Keeps `window` rounds in flight.
pub fn alltoall(team: &mut Team, send: &Blocks, recv: &Blocks, window: usize) {
    let mut pacer = Pacer::new(window);
    for distance in 1..team.size {
        let (to, from) = (team.ahead(distance), team.behind(distance));
        pacer.exchange(team, (to, send.block(to)), (from, recv.block(from)));
    }
}
