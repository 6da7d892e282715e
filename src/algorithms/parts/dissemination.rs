//! The rounds of signals after which each member has heard of all the others.

use super::{Team, doublings};
use crate::schedule::StepId;

/// Passes on the signals in `heard`, and adds those that arrive.
pub fn disseminate(team: &mut Team, heard: &mut Vec<StepId>) {
    for distance in doublings(team.size) {
        team.signal(team.ahead(distance), heard);
        heard.push(team.await_signal(team.behind(distance)));
    }
}
