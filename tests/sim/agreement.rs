//! Ranks that differ in operator, type, label or root are told so, in words.

use bytemuck::Pod;
use collecta::algorithms::Collective::{self, *};
use collecta::buffer::Layout;
use collecta::exchange::{Mode, Sources};
use collecta::op::{self, Operator};
use collecta::sim::Simulator;
use collecta::{Comm, Rank};

use crate::rig::*;
use crate::verdicts::*;

/// In elements: a message of one frame, and one that waits for its receiver.
const LENGTHS: [usize; 2] = [1, 20_000];
const MODES: [Mode; 3] = [Mode::PointToPoint, Mode::Collective, Mode::Automatic];

/// A call on two ranks in which rank 1 needs `len` elements of rank 0's.
fn call<T: Pod + Send>(
    comm: &Comm,
    collective: Collective,
    (value, len): (T, usize),
    op: impl Operator<T>,
) -> Verdict {
    let (one, all, counts) = (vec![value; len], vec![value; 2 * len], [len; 2]);
    let layouts = [0..len, len..2 * len].map(Layout::contiguous);
    match collective {
        Barrier => comm.barrier().wait(),
        Broadcast => comm.broadcast(0, one).wait().map(drop),
        Gather => comm.gather(1, one, all).wait().map(drop),
        Gatherv => comm.gatherv(1, one, all, &counts).wait().map(drop),
        Scatter => comm.scatter(0, all, one).wait().map(drop),
        Scatterv => comm.scatterv(0, all, one, &counts).wait().map(drop),
        Allgather => comm.allgather(one, all).wait().map(drop),
        Allgatherv => comm.allgatherv(one, all, &counts).wait().map(drop),
        Alltoall => comm.alltoall(all.clone(), all).wait().map(drop),
        Alltoallv => comm.alltoallv(all.clone(), all, &counts, &counts).wait().map(drop),
        Alltoallw => comm.alltoallw(all.clone(), all, &layouts, &layouts).wait().map(drop),
        Reduce => comm.reduce(1, one, op).wait().map(drop),
        Allreduce => comm.allreduce(one, op).wait().map(drop),
        ReduceScatter => comm.reduce_scatter(all, one, &counts, op).wait().map(drop),
        ReduceScatterBlock => comm.reduce_scatter_block(all, one, op).wait().map(drop),
        Scan => comm.scan(one, op).wait().map(drop),
        Exscan => comm.exscan(one, op).wait().map(drop),
        _ => panic!("no call for {collective}"),
    }
}

/// In each collective that `applies`, rank 1 gets a mismatch with `words`. In an allreduce both do.
#[track_caller]
fn assert_told(
    applies: fn(Collective) -> bool,
    words: &[&str],
    code: impl Fn(&Comm, Collective, usize) -> Verdict + Sync,
) {
    let mut misses = Misses::default();
    for &collective in Collective::ALL.iter().filter(|&&collective| applies(collective)) {
        for (seed, simulator) in simulators(2, 4).enumerate() {
            let len = LENGTHS[seed / 2];
            let found = Verdicts::of(&simulator, |comm| code(comm, collective, len));
            let told = match collective {
                Allreduce => found.all_ranks_mismatch(words),
                _ => is_mismatch(&found.ranks[1], words),
            };
            misses.expect(told, (collective, len, seed), found);
        }
    }
    misses.assert_none();
}

#[test]
fn different_operators_are_named() {
    assert_told(Collective::reduces, &["sum", "max"], |comm, collective, len| match comm.rank() {
        0 => call(comm, collective, (3, len), op::Sum),
        _ => call(comm, collective, (4, len), op::Max),
    });
}

#[test]
fn different_named_functions_are_told_apart() {
    assert_told(Collective::reduces, &["max", "min"], |comm, collective, len| match comm.rank() {
        0 => call(comm, collective, (3, len), op::commutative(u32::max)),
        _ => call(comm, collective, (4, len), op::commutative(u32::min)),
    });
}

#[test]
fn closures_from_different_lines_may_be_the_same_operator() {
    simulate(2, |comm| {
        let sum = match comm.rank() {
            0 => comm.allreduce(vec![3], op::commutative(|a: u32, b: u32| a + b)),
            _ => comm.allreduce(vec![4], op::commutative(|a: u32, b: u32| b + a)),
        };
        assert_eq!(sum.wait().unwrap(), [7]);
    });
}

#[test]
fn different_element_types_of_one_size_are_named() {
    let has_data = |collective| collective != Barrier;
    assert_told(has_data, &["f32", "i32"], |comm, collective, len| match comm.rank() {
        0 => call(comm, collective, (1_f32, len), op::Sum),
        _ => call(comm, collective, (1_i32, len), op::Sum),
    });
}

#[test]
fn different_labels_are_named() {
    let words = ["\"energy\"", "\"mass\""];
    assert_told(
        |_| true,
        &words,
        |comm, collective, len| {
            let label = ["energy", "mass"][comm.rank() as usize];
            call(&comm.with_label(label), collective, (1, len), op::Sum)
        },
    );
}

#[test]
fn labelled_sums_in_opposite_orders_both_fail() {
    simulate(2, |comm| {
        let mut sums = [("energy", 1), ("mass", 100)];
        sums.rotate_left(comm.rank() as usize);
        for sum in sums.map(|(label, x)| comm.with_label(label).allreduce(vec![x], op::Sum)) {
            assert_fails(sum.wait(), collecta::ErrorKind::Mismatch, &["\"energy\"", "\"mass\""]);
        }
    });
}

/// Rank 0 sends to rank 1 in each way that an exchange can, and rank 1 gets a mismatch.
#[track_caller]
fn assert_exchange_tells(
    words: &[&str],
    exchange: impl Fn(Rank, collecta::exchange::Exchanger) -> Verdict + Sync,
) {
    let mut misses = Misses::default();
    for (mode, way) in MODES.into_iter().flat_map(|mode| [0, 1, 2].map(|way| (mode, way))) {
        for (checks, simulator) in [false, false, true].into_iter().zip(simulators(2, 3)) {
            let simulator = if checks { checking(simulator) } else { simulator };
            let found = Verdicts::of(&simulator, |comm| {
                let given = Sources::Given(Vec::from_iter(0..comm.rank()));
                let sources = [Sources::Nbx, Sources::Allgather, given][way].clone();
                exchange(comm.rank(), comm.exchanger().mode(mode).sources(sources))
            });
            misses.expect(is_mismatch(&found.ranks[1], words), (mode, way, checks), found);
        }
    }
    misses.assert_none();
}

#[test]
fn different_element_types_in_an_exchange_are_named() {
    assert_exchange_tells(&["f32", "i32"], |rank, exchanger| match rank {
        0 => exchanger.exchange(vec![(1, vec![1_f32])]).wait().map(drop),
        _ => exchanger.exchange::<i32>(Vec::new()).wait().map(drop),
    });
}

#[test]
fn different_serde_types_in_an_exchange_are_named() {
    assert_exchange_tells(&["u32", "i32"], |rank, exchanger| match rank {
        0 => exchanger.exchange_serialized(vec![(1, 7_u32)]).wait().map(drop),
        _ => exchanger.exchange_serialized::<i32>(Vec::new()).wait().map(drop),
    });
}

#[test]
fn different_element_types_between_neighbours_are_named() {
    simulate(2, |comm| {
        let other = [1 - comm.rank()];
        let neighbors = comm.neighbors(&other, &other);
        let swapped = match comm.rank() {
            0 => neighbors.alltoall(vec![1_f32], vec![0.0]).wait().map(drop),
            _ => neighbors.alltoall(vec![1_i32], vec![0]).wait().map(drop),
        };
        assert_fails(swapped, collecta::ErrorKind::Mismatch, &["f32", "i32"]);
    });
}

#[test]
fn two_ranks_that_each_claim_the_root_are_named() {
    let roots = ["broadcast(root 0)", "broadcast(root 1)"];
    let claim = |comm: &Comm| comm.broadcast(comm.rank(), vec![7_u32]).wait().map(drop);
    let mut misses = Misses::default();
    for (seed, simulator) in simulators(2, 8).enumerate() {
        let found = Verdicts::of(&simulator, claim);
        misses.expect(found.any_mismatch(&roots), seed, found);
    }
    let checked = Verdicts::of(&checking(Simulator::new(2)), claim);
    misses.expect(checked.all_ranks_mismatch(&roots), "with checking", checked);
    misses.assert_none();
}
