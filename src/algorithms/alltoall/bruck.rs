//! The block for the rank i ahead makes one hop of 2^k for each bit k of i, and all blocks that
//! make the same hop share a message. Blocks stay where they arrive until they are packed again or
//! delivered, which takes about np lg p bytes of scratch: this is for small blocks.

use crate::algorithms::prelude::*;

pub const RECIPE: Recipe = Recipe {
    name: "bruck",
    summary: "Blocks share ⌈lg p⌉ messages, over several hops",
    restrictions: Restrictions::NONE,
    formula: "⌈lg p⌉ rounds, n(p/2) lg p bytes",
    cost: |terms| terms.exact_lg().map(|lg| Cost::new(lg, terms.p / 2 * lg, terms.n)),
    body: Body::Alltoall(alltoall),
};

fn alltoall(team: &mut Team, send: &Blocks, recv: &Blocks) {
    let (size, len) = (team.size, send.block(0).len);
    // Indexed by the whole distance that a block travels.
    let mut held: Vec<_> = (0..size).map(|distance| send.block(team.ahead(distance))).collect();
    for hop in doublings(size) {
        let (to, from) = (team.ahead(hop), team.behind(hop));
        let hopping: Vec<_> = (hop..size).filter(|distance| distance & hop != 0).collect();
        let arrived = if let [only] = hopping[..] {
            // A lone block needs no packing, and this is its only hop.
            team.send(to, held[only]);
            recv.block(from)
        } else {
            let packed = Blocks::equal(team.scratch(hopping.len() * len), hopping.len(), len);
            for (slot, &distance) in hopping.iter().enumerate() {
                team.copy(held[distance], packed.block(slot));
            }
            team.send(to, packed.whole());
            team.scratch(hopping.len() * len)
        };
        team.recv(from, arrived);
        let slots = Blocks::equal(arrived, hopping.len(), len);
        for (slot, &distance) in hopping.iter().enumerate() {
            held[distance] = slots.block(slot);
        }
    }
    for (distance, &block) in held.iter().enumerate().skip(1) {
        team.copy(block, recv.block(team.behind(distance)));
    }
}
