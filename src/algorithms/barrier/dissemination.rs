//! In round k each rank signals the rank 2^k ahead, once it has heard from all earlier rounds. News
//! of each arrival so reaches twice as many ranks per round.

use crate::algorithms::prelude::*;

pub const RECIPE: Recipe = Recipe {
    name: "dissemination",
    summary: "Each rank signals the ranks 1, 2, 4, … ahead",
    restrictions: Restrictions::NONE,
    formula: "⌈lg p⌉ rounds, 0 bytes",
    cost: |terms| Some(terms.binomial()),
    body: Body::Barrier(|team| disseminate(team, &mut Vec::new())),
};
