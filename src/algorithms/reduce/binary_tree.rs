//! Segments combine up a binary tree whose in-order walk is rank order. For a commutative operator
//! the ranks are rotated first, which balances the tree.

use crate::algorithms::prelude::*;

pub const RECIPE: Recipe = Recipe {
    name: "binary-tree",
    summary: "Segments combine up a binary tree",
    restrictions: Restrictions::NONE,
    formula: "2(lg(p+1) + s − 2) rounds, 2n bytes",
    cost: |terms| terms.binary_tree().filter(|_| terms.problem.commutative),
    body: Body::Rooted(reduce),
};

fn reduce(team: &mut Team, root: usize, data: Region) {
    super::pipeline(team, Tree::binary, root, team.size / 2, data);
}
