//! Broadcasts.

pub mod binomial;

use super::prelude::*;

/// Passes `data` down a tree, to the farthest child first because it has the most left to do.
fn descend(team: &mut Team, tree: &Tree, data: Region) {
    if let Some(parent) = tree.parent {
        team.recv(parent, data);
    }
    for child in tree.children.iter().rev() {
        team.send(child.member, data);
    }
}
