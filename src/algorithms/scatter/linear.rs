//! The root sends every rank its block. Only the root needs to know the counts.

use crate::algorithms::prelude::*;

pub const RECIPE: Recipe = Recipe {
    name: "linear",
    summary: "The root sends straight to every rank",
    restrictions: Restrictions::NONE,
    formula: "p − 1 rounds, (p−1)n bytes",
    cost: |terms| Some(terms.per_peer(terms.p - 1)),
    body: Body::Scatter(scatter),
};

fn scatter(team: &mut Team, root: usize, own: Region, all: &Blocks) {
    if team.me == root {
        for to in team.others() {
            team.send(to, all.block(to));
        }
        team.copy(all.block(root), own);
    } else {
        team.recv(root, own);
    }
}
