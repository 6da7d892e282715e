//! Rabenseifner's reduce. Halving leaves each rank with a share of the result, and the shares then
//! retrace those steps towards the root. Ranks beyond a power of two are folded in first.

use crate::algorithms::prelude::*;

pub const RECIPE: Recipe = Recipe {
    name: "scatter-gather",
    summary: "A reduce-scatter by halving, then a binomial gather",
    restrictions: Restrictions::NONE,
    formula: "2 lg p rounds, 2n(p−1)/p bytes",
    cost: |terms| terms.other_blocks(terms.exact_lg()?).map(Cost::twice),
    body: Body::Rooted(reduce),
};

fn reduce(team: &mut Team, root: usize, data: Region) {
    let fold = Fold::to_power_of_two(team.size).keeping(root);
    let Some((mut core, operand)) = fold.enter(team, data) else { return };
    let root = fold.place_of(root);
    for split in halve(&mut core, operand, None).iter().rev() {
        let partner_is_nearer = split.partner ^ root < core.me ^ root;
        if partner_is_nearer {
            core.send(split.partner, split.kept);
            return;
        }
        core.recv(split.partner, split.given);
    }
}
