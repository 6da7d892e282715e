//! Segments flow down a balanced binary tree. It fills far sooner than a chain, but an inner rank
//! sends everything twice.

use crate::algorithms::prelude::*;

pub const RECIPE: Recipe = Recipe {
    name: "binary-tree",
    summary: "Segments flow down a binary tree",
    restrictions: Restrictions::NONE,
    formula: "2(lg(p+1) + s − 2) rounds, 2n bytes",
    cost: |terms| terms.binary_tree(),
    body: Body::Rooted(broadcast),
};

fn broadcast(team: &mut Team, root: usize, data: Region) {
    let middle = team.size / 2;
    super::pipeline(&mut team.rotated(root, middle), Tree::binary, middle, data);
}
