//! A bad argument is an error that names it, sends no data, and leaves the communicator usable.

use collecta::buffer::{Layout, View};
use collecta::sim::{self, Simulator};
use collecta::{Comm, Engine, Error, ErrorKind, InPlace, Op, op};

use crate::rig::*;

/// Far more than the notices of a failure take.
const BLOCK: usize = 2000;

fn blocks(count: usize) -> Vec<u64> {
    vec![7; count * BLOCK]
}

fn ended<B>(op: Op<B>) -> Result<(), Error> {
    op.wait().map(drop)
}

fn view(layout: Layout) -> View<Vec<u64>> {
    View::new(blocks(1), layout)
}

fn thirds() -> [Layout; 3] {
    [0, 1, 2].map(|block| Layout::contiguous(block * BLOCK..(block + 1) * BLOCK))
}

type BadCall = fn(&Comm) -> Result<(), Error>;

/// Calls that are wrong on each of three ranks, with words of their errors.
const BAD_CALLS: &[(&str, BadCall)] = &[
    ("root 3 is not one of the 3 ranks", |comm| ended(comm.broadcast(3, blocks(1)))),
    ("root -1 is not", |comm| ended(comm.gather(-1, blocks(1), blocks(3)))),
    ("the receive buffer has 4000 elements", |comm| ended(comm.allgather(blocks(1), blocks(2)))),
    ("the send buffer has 2000 elements", |comm| ended(comm.alltoall(blocks(1), blocks(3)))),
    ("do not divide into 3", |comm| ended(comm.alltoall(blocks(2), blocks(2)))),
    ("found 2", |comm| ended(comm.allgatherv(blocks(1), blocks(2), &[BLOCK; 2]))),
    ("found 4", |comm| ended(comm.alltoallv(blocks(3), blocks(3), &[BLOCK; 3], &[BLOCK; 4]))),
    ("too large", |comm| ended(comm.allgatherv(blocks(1), blocks(3), &[usize::MAX; 3]))),
    ("this call needs 6000", |comm| {
        ended(comm.reduce_scatter(blocks(2), blocks(1), &[BLOCK; 3], op::Sum))
    }),
    ("cannot be `InPlace`", |comm| ended(comm.broadcast::<u64, _>(0, InPlace))),
    ("only for the send buffer", |comm| ended(comm.allgather(blocks(1), InPlace))),
    ("only for the root's", |comm| ended(comm.gather((comm.rank() + 1) % 3, InPlace, blocks(3)))),
    ("has no size", |comm| ended(comm.broadcast(0, vec![(); 3]))),
    ("reaches element 2000", |comm| ended(comm.broadcast(0, view(Layout::contiguous(1..2001))))),
    ("written twice", |comm| ended(comm.broadcast(0, view(Layout::strided(0, 2, 900, 899))))),
    ("overflows", |comm| ended(comm.broadcast(0, view(Layout::strided(0, 3, 1, usize::MAX))))),
    ("more bytes than can be addressed", |comm| {
        ended(comm.allgather(view(Layout::strided(0, 1 << 62, 1, 0)), blocks(3)))
    }),
    ("found 2", |comm| ended(comm.alltoallw(blocks(3), blocks(3), &thirds()[..2], &thirds()))),
    ("reaches element 5999", |comm| {
        ended(comm.alltoallw(view(Layout::contiguous(0..9)), blocks(3), &thirds(), &thirds()))
    }),
    ("binomial", |comm| ended(comm.with_algorithm("no-such").broadcast(0, blocks(1)))),
    ("dissemination", |comm| ended(comm.with_algorithm("ring").barrier())),
    ("a power of two", |comm| {
        ended(comm.with_algorithm("recursive-doubling").allgather(blocks(1), blocks(3)))
    }),
    ("a commutative operator", |comm| {
        ended(comm.with_algorithm("ring").allreduce(blocks(1), op::ordered(|left: u64, _| left)))
    }),
];

#[test]
fn each_bad_argument_is_named_and_sends_no_data() {
    simulate(3, |comm| {
        for (words, call) in BAD_CALLS {
            let before = sim::traffic().bytes;
            assert_fails(call(&comm), ErrorKind::Argument, &[words]);
            assert!(sim::traffic().bytes - before < BLOCK, "data left despite {words:?}");
            assert_usable(&comm);
        }
        comm.engine().drain().unwrap();
    });
}

#[test]
fn a_bad_argument_on_one_rank_keeps_its_place_and_fails_the_peers() {
    for (check, window) in [(false, 1), (false, 64), (true, 1), (true, 64)] {
        for simulator in simulators(4, 4) {
            let rank_code = |comm: Comm| {
                let earlier = census(&comm);
                let recv = blocks(if comm.rank() == 2 { 3 } else { 4 });
                let (failed, later) = (comm.allgather(blocks(1), recv), census(&comm));
                assert_eq!((later.wait().unwrap(), earlier.wait().unwrap()), (vec![4], vec![4]));
                assert_blames(&comm, 2, ended(failed), ErrorKind::Argument, "has 6000 elements");
                comm.engine().drain().unwrap();
            };
            simulator.engine(Engine::builder().check(check).window(window)).run(rank_code).unwrap();
        }
    }
}

#[test]
fn a_forced_algorithm_never_gets_the_cached_schedule_of_another() {
    let rank_code = |comm: Comm| {
        let sum = |name| comm.with_algorithm(name).allreduce(vec![1], op::Sum);
        for (spelling, name) in [("Ring", "ring"), ("RECURSIVE_DOUBLING", "recursive-doubling")] {
            let sum = sum(spelling);
            assert_eq!(sum.status().unwrap().algorithm, Some(name));
            assert_eq!(sum.wait().unwrap(), [2]);
        }
        assert_fails(sum("no-such").wait(), ErrorKind::Argument, &["no-such"]);
    };
    Simulator::new(2).run(rank_code).unwrap();
}
