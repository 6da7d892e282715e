//! The vocabulary that algorithms are written in.

mod blocks;
mod dissemination;
mod draft;
mod fold;
mod halving;
mod nodes;
mod pacer;
mod rounds;
mod segments;
mod team;
mod tree;

pub(super) use blocks::Blocks;
pub(super) use dissemination::disseminate;
pub(super) use draft::Draft;
pub(super) use fold::Fold;
pub(super) use halving::halve;
pub(super) use nodes::Nodes;
pub(super) use pacer::Pacer;
pub(super) use rounds::{RADIX, aligned_run, circulant_skips, doublings, powers};
pub(super) use segments::{Flow, Segments};
pub(super) use team::Team;
pub(super) use tree::Tree;
