//! Every rank sends its block to the root. Only the root needs to know the counts.

use crate::algorithms::prelude::*;

pub const RECIPE: Recipe = Recipe {
    name: "linear",
    summary: "Every rank sends straight to the root",
    restrictions: Restrictions::NONE,
    formula: "p − 1 rounds, (p−1)n bytes",
    cost: |terms| Some(terms.per_peer(terms.p - 1)),
    body: Body::Gather(gather),
};

fn gather(team: &mut Team, root: usize, own: Region, all: &Blocks) {
    if team.me != root {
        team.send(root, own);
        return;
    }
    for from in team.others() {
        team.recv(from, all.block(from));
    }
    team.copy(own, all.block(root));
}
