//! The first half of Rabenseifner's algorithms.

use super::{Blocks, Team, doublings};
use crate::schedule::Region;

/// How one round divided what a member held.
pub struct Split {
    pub partner: usize,
    /// The half that the member reduced.
    pub kept: Region,
    /// The half that it sent.
    pub given: Region,
}

/// Members 1, 2, 4, … apart each take over one half of what they hold, so operands meet in rank
/// order. The team must be a power of two. The last round writes to `result`, if there is one.
pub fn halve(team: &mut Team, operand: Region, result: Option<Region>) -> Vec<Split> {
    let (mut kept, rounds) = (operand, doublings(team.size));
    let round = |distance| {
        let partner = team.me ^ distance;
        let halves = Blocks::balanced(kept, 2, team.element_size());
        let side = usize::from(partner < team.me);
        let (mine, given) = (halves.block(side), halves.block(1 - side));
        team.send(partner, given);
        kept = result.filter(|_| 2 * distance == team.size).unwrap_or_else(|| team.workspace(mine));
        team.absorb_into(partner, mine, kept);
        Split { partner, kept, given }
    };
    rounds.map(round).collect()
}
