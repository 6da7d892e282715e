//! A logical reduction gives 0 or 1, even where it has one operand and so combines nothing.

use collecta::algorithms::{Algorithm, Collective};
use collecta::buffer::{Layout, View};
use collecta::op::{LogicalAnd, LogicalOr, LogicalXor, Operator};
use collecta::sim::Simulator;
use collecta::{Comm, InPlace};

use crate::verdicts::Misses;

const OPERAND: [i32; 3] = [5, 0, -2];
const TRUTH: [i32; 3] = [1, 0, 1];
/// The operand at the even places, and what no call may touch at the odd ones.
const SPREAD: [i32; 6] = [5, 9, 0, 9, -2, 9];
const SPREAD_TRUTH: [i32; 6] = [1, 9, 0, 9, 1, 9];

fn view() -> View<Vec<i32>> {
    View::new(SPREAD.to_vec(), Layout::strided(0, 3, 1, 2))
}

macro_rules! for_each_operator {
    ($check:ident) => {
        let mut misses = Misses::default();
        $check("and", LogicalAnd, &mut misses);
        $check("or", LogicalOr, &mut misses);
        $check("xor", LogicalXor, &mut misses);
        misses.assert_none();
    };
}

fn alone(name: &str, op: impl Operator<i32> + Copy + Sync, misses: &mut Misses) {
    let rank_code = |comm: Comm| {
        let (plain, room) = (|| OPERAND.to_vec(), || vec![7; 3]);
        let block = comm.reduce_scatter_block(plain(), room(), op).wait().unwrap();
        assert_eq!(block.0, OPERAND, "the send buffer is only read");
        let plain = [
            ("allreduce", comm.allreduce(plain(), op).wait().unwrap()),
            ("reduce", comm.reduce(0, plain(), op).wait().unwrap()),
            ("scan", comm.scan(plain(), op).wait().unwrap()),
            ("reduce_scatter", comm.reduce_scatter(plain(), room(), &[3], op).wait().unwrap().1),
            ("reduce_scatter_block", block.1),
            ("in place", comm.reduce_scatter_block(InPlace, plain(), op).wait().unwrap().1),
        ];
        let views = [
            ("allreduce", comm.allreduce(view(), op).wait().unwrap()),
            ("reduce", comm.reduce(0, view(), op).wait().unwrap()),
            ("scan", comm.scan(view(), op).wait().unwrap()),
            ("reduce_scatter", comm.reduce_scatter(view(), view(), &[3], op).wait().unwrap().1),
        ];
        (plain, views)
    };
    let (plain, views) = Simulator::new(1).run(rank_code).unwrap().remove(0);
    for (call, found) in plain {
        misses.expect(found == TRUTH, (name, call), found);
    }
    for (call, found) in views {
        misses.expect(*found.get_ref() == SPREAD_TRUTH, (name, call, "view"), found.get_ref());
    }
}

#[test]
fn a_logical_reduction_on_one_rank_gives_truth_values() {
    for_each_operator!(alone);
}

fn prefixes(name: &str, op: impl Operator<i32> + Copy + Sync, misses: &mut Misses) {
    for (collective, first) in [(Collective::Scan, 0), (Collective::Exscan, 1)] {
        for algorithm in Algorithm::of(collective) {
            let rank_code = |comm: Comm| {
                let comm = comm.with_algorithm(algorithm.name());
                let (plain, view) = match collective {
                    Collective::Scan => (comm.scan(OPERAND.to_vec(), op), comm.scan(view(), op)),
                    _ => (comm.exscan(OPERAND.to_vec(), op), comm.exscan(view(), op)),
                };
                [plain.wait().unwrap(), view.wait().unwrap().into_inner()]
            };
            for (rank, found) in Simulator::new(3).run(rank_code).unwrap().iter().enumerate() {
                let expected: [&[i32]; 2] = match (rank + 1 - first, name) {
                    (0, _) => [&OPERAND, &SPREAD],
                    (2, "xor") => [&[0; 3], &[0, 9, 0, 9, 0, 9]],
                    _ => [&TRUTH, &SPREAD_TRUTH],
                };
                misses.expect(
                    *found == expected,
                    (name, collective, algorithm.name(), rank),
                    found,
                );
            }
        }
    }
}

#[test]
fn a_logical_prefix_of_one_operand_is_a_truth_value() {
    for_each_operator!(prefixes);
}
