//! Each rank keeps what the previous rank sends, and passes it on with its own operand on the
//! right, segment by segment.

use crate::algorithms::prelude::*;

pub const RECIPE: Recipe = Recipe {
    name: "chain",
    summary: "Segments combine along the ranks in order",
    restrictions: Restrictions::NONE,
    formula: "p + s − 2 rounds, n bytes",
    cost: |terms| Some(terms.chain()),
    body: Body::Unrooted(exscan),
};

fn exscan(team: &mut Team, data: Region) {
    let (me, last) = (team.me, team.size - 1);
    for segment in team.segments(Flow::Pipeline, data).of(data) {
        if me == 0 {
            team.send(1, segment);
        } else if me == last {
            team.recv(me - 1, segment);
        } else {
            let (theirs, inclusive) =
                (team.operand(me - 1, segment.len), team.scratch(segment.len));
            team.reduce(theirs, segment, inclusive);
            team.send(me + 1, inclusive);
            team.copy(theirs, segment);
        }
    }
}
