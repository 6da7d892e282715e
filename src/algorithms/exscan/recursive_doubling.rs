//! The recursive-doubling scan with two partial results: one with the rank's own operand, which it
//! sends on, and one without, which it keeps.

use crate::algorithms::prelude::*;

pub const RECIPE: Recipe = Recipe {
    name: "recursive-doubling",
    summary: "Partial results go 1, 2, 4, … ranks ahead",
    restrictions: Restrictions::NONE,
    formula: "⌈lg p⌉ rounds, n⌈lg p⌉ bytes",
    cost: |terms| Some(terms.binomial()),
    body: Body::Unrooted(exscan),
};

fn exscan(team: &mut Team, data: Region) {
    let (me, size) = (team.me, team.size);
    let mut inclusive = data;
    for distance in doublings(size) {
        if me + distance < size {
            team.send(me + distance, inclusive);
        }
        let Some(from) = me.checked_sub(distance) else { continue };
        if distance == 1 && me + 1 == size {
            // No rank needs the last one's operand.
            team.recv(from, data);
            continue;
        }
        let theirs = team.operand(from, data.len);
        if me + 2 * distance < size {
            let into = if distance == 1 { team.scratch(data.len) } else { inclusive };
            team.reduce(theirs, inclusive, into);
            inclusive = into;
        }
        if distance == 1 { team.copy(theirs, data) } else { team.reduce(theirs, data, data) }
    }
}
