use std::collections::BTreeMap;

use collecta::{Comm, Rank, Shuffle};

use super::{Messages, Pattern};

/// For each rank, its message if it has one.
fn by_rank(comm: &Comm, messages: Messages) -> Vec<Option<Vec<u32>>> {
    let mut messages = BTreeMap::from_iter(messages);
    (0..comm.size()).map(|rank| messages.remove(&rank)).collect()
}

/// A shuffle of the pairs that talk, with the blocks to send and those to expect.
pub fn connect(comm: &Comm, pattern: Pattern) -> (Shuffle, [Vec<Vec<u32>>; 2]) {
    let sides = [pattern.outgoing(comm), pattern.incoming(comm)].map(|side| by_rank(comm, side));
    let [outgoing, incoming] =
        sides.each_ref().map(|side| side.iter().map(Option::is_some).collect::<Vec<_>>());
    let blocks = sides.map(|side| side.into_iter().map(Option::unwrap_or_default).collect());
    (comm.shuffle(&outgoing, &incoming).wait().unwrap(), blocks)
}

pub fn counts_of(blocks: &[Vec<u32>]) -> Vec<usize> {
    blocks.iter().map(Vec::len).collect()
}

pub fn shuffle_delivers(comm: &Comm, pattern: Pattern, capacity: usize) {
    let (shuffle, [sent, expected]) = connect(comm, pattern);
    let recv = vec![0; expected.concat().len()];
    let once = shuffle.alltoallv(sent.concat(), recv, &counts_of(&sent), &counts_of(&expected));

    let append = move |blocks: &mut Vec<Vec<u32>>, from: Rank, part: &[u32]| {
        assert!((1..=capacity).contains(&part.len()));
        blocks[from as usize].extend(part);
    };
    let passes = shuffle.passes(capacity, sent, vec![Vec::new(); expected.len()], append);
    assert!(passes.wait().unwrap() == expected, "{pattern:?} through {capacity}");
    assert!(once.wait().unwrap().1 == expected.concat(), "{pattern:?}");
}
