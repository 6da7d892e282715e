use std::sync::Arc;

use collecta::buffer::{Layout, View};
use collecta::{ErrorKind, InPlace, Rank};

use super::checks::{all_grids, short_periodic_axis};
use super::{assert_fails, assert_refused, assert_refused_by_rank_0, simulate};

#[test]
fn both_neighbours_on_a_short_periodic_axis_are_told_apart() {
    simulate(1, short_periodic_axis);
    simulate(2, short_periodic_axis);
}

#[test]
fn grid_blocks_come_from_the_opposite_side_and_missing_ones_stay() {
    for ranks in [1, 2, 6] {
        simulate(ranks, |comm| {
            for grid in all_grids(comm, 2) {
                let [row, column] = [0, 1].map(|axis| grid.coordinates()[axis] as isize);
                let around =
                    [[row - 1, column], [row + 1, column], [row, column - 1], [row, column + 1]];
                let (around, neighbors) = (around.map(|at| grid.rank_at(&at)), grid.neighbors());
                assert_eq!(
                    (neighbors.sources(), neighbors.destinations()),
                    (&around[..], &around[..])
                );

                let gathered = neighbors.allgather(vec![comm.rank()], vec![-1; 4]);
                assert_eq!(gathered.wait().unwrap().1, around.map(|rank| rank.unwrap_or(-1)));

                // A view is unpacked as a whole, which must not lose the missing blocks either.
                let spaced = View::new(Vec::from_iter(-8..0), Layout::strided(0, 4, 1, 2));
                let send = Vec::from_iter((0..4).map(|side| 10 * comm.rank() + side));
                let mut expected = spaced.get_ref().clone();
                for (side, opposite) in [1, 0, 3, 2].into_iter().enumerate() {
                    around[side].inspect(|rank| expected[2 * side] = 10 * rank + opposite);
                }
                assert_eq!(
                    neighbors.alltoall(send, spaced).wait().unwrap().1.into_inner(),
                    expected
                );
            }
        });
    }
}

#[test]
fn random_multigraphs_deliver_each_edge_in_order() {
    for (ranks, edges) in [(1, 3), (2, 9), (5, 0), (5, 4), (5, 40)] {
        let mut random = fastrand::Rng::with_seed(edges as u64);
        let edges: Vec<_> = (0..edges)
            .map(|number| {
                let len = [0, 1, 7, 20_000][random.usize(..4)];
                (random.i32(0..ranks), random.i32(0..ranks), vec![number; len])
            })
            .collect();
        simulate(ranks as usize, |comm| {
            let me = comm.rank();
            let ends = |pick: &dyn Fn(Rank, Rank) -> Option<Rank>| -> (Vec<_>, Vec<_>) {
                let picked =
                    edges.iter().map(|(from, to, data)| Some((pick(*from, *to)?, &data[..])));
                picked.flatten().unzip()
            };
            let (sources, incoming) = ends(&|from, to| (to == me).then_some(from));
            let (destinations, outgoing) = ends(&|from, to| (from == me).then_some(to));
            let neighbors = comm.neighbors(&sources, &destinations);
            let counts = |blocks: &[&[i32]]| Vec::from_iter(blocks.iter().map(|block| block.len()));
            let room = vec![-1; incoming.concat().len()];
            let dealt = neighbors.alltoallv(
                outgoing.concat(),
                room,
                &counts(&outgoing),
                &counts(&incoming),
            );

            let lens: Vec<_> = sources.iter().map(|&source| source as usize).collect();
            let expected: Vec<_> = lens.iter().flat_map(|&len| vec![len; len]).collect();
            let own = vec![me as usize; me as usize];
            let gathered = neighbors.allgatherv(own, vec![99; expected.len()], &lens);
            assert_eq!(gathered.wait().unwrap().1, expected);
            assert!(dealt.wait().unwrap().1 == incoming.concat());
        });
    }
}

#[test]
fn calls_that_differ_only_in_neighbours_or_counts_have_their_own_schedules() {
    simulate(3, |comm| {
        let (me, [left, right]) = (comm.rank(), [2, 1].map(|by| (comm.rank() + by) % 3));
        for (from, to) in [(left, right), (right, left), (me, me)] {
            let shift = comm.neighbors(&[from], &[to]).alltoall(vec![me], vec![-1]);
            assert_eq!(shift.wait().unwrap().1, [from]);
        }
        let ring = comm.neighbors(&[left, right], &[right, left]);
        for (counts, from) in [([1, 0], left), ([0, 1], right), ([1, 0], left)] {
            let shift = ring.alltoallv(vec![me], vec![-1], &counts, &counts);
            assert_eq!(shift.wait().unwrap().1, [from]);
        }
    });
}

#[test]
fn every_kind_of_buffer_serves() {
    simulate(2, |comm| {
        let (me, other) = (comm.rank(), 1 - comm.rank());
        let pair = comm.neighbors(&[other], &[other]);
        let boxed = pair.allgather(Arc::from([me]), Box::from([-1]));
        assert_eq!(*boxed.wait().unwrap().1, [other]);
        let (send, mut recv) = ([7, me], [-1]);
        comm.engine().scope(|scope| {
            let last = View::new(scope.lend_shared(&send), Layout::contiguous(1..2));
            pair.alltoall(last, scope.lend(&mut recv)).wait().unwrap();
        });
        assert_eq!(recv, [other]);
    });
}

#[test]
fn a_bad_argument_on_one_rank_fails_its_neighbour_too() {
    simulate(2, |comm| {
        let (other, is_bad) = (1 - comm.rank(), comm.rank() == 0);
        let pair = comm.neighbors(&[other; 2], &[other; 2]);
        let two = || vec![comm.rank(); 2];
        let good = || pair.alltoallv(two(), two(), &[1, 1], &[1, 1]).wait();
        let bad_counts: [(&[usize], _); 3] = [
            (&[2], "1 send counts for 2 neighbours"),
            (&[1, 2], "the send buffer has 2 elements, but its counts add up to 3"),
            (&[usize::MAX, 3], "add up to 18446744073709551618"),
        ];
        for (counts, cause) in bad_counts {
            let result =
                if is_bad { pair.alltoallv(two(), two(), counts, &[1, 1]).wait() } else { good() };
            assert_refused_by_rank_0(comm, result, cause);
        }
        for (source, destination, cause) in [
            (2, 1, "source 2 is not one of the 2 ranks"),
            (1, -1, "destination -1 is not one of the 2 ranks"),
            (1, 0, "sends itself blocks of [8] bytes, but expects []"),
        ] {
            let lists = if is_bad { [source, destination] } else { [0, 0] };
            let result = comm.neighbors(&lists[..1], &lists[1..]).alltoall(two(), two()).wait();
            assert_refused_by_rank_0(comm, result, cause);
        }
        assert_eq!(good().unwrap().1, [other; 2]);
    });
}

#[test]
fn calls_that_cannot_be_served_are_refused() {
    simulate(1, |comm| {
        let twice = comm.neighbors(&[0, 0], &[0, 0]);
        assert_refused(twice.allgather(InPlace, vec![0; 2]).wait(), "`InPlace`");
        assert_refused(
            twice.alltoall(vec![0; 2], vec![0; 3]).wait(),
            "3 elements do not divide into 2",
        );
        assert_refused(comm.neighbors(&[], &[]).alltoall(vec![0], vec![]).wait(), "into 0 equal");
        let forced = comm.with_algorithm("ring").neighbors(&[0], &[0]);
        assert_refused(forced.allgather(vec![0], vec![0]).wait(), "\"ring\" cannot be forced");
    });
}

#[test]
fn neighbours_that_disagree_on_a_block_get_an_error() {
    // The totals agree in the first case, and in the second nothing at all is sent.
    for (sent, expected) in [([1, 2], [2, 1]), ([0, 0], [1, 0])] {
        simulate(2, |comm| {
            let other = 1 - comm.rank();
            let [send, recv] = [sent, expected].map(|counts| vec![0u8; counts.iter().sum()]);
            let swap =
                comm.neighbors(&[other; 2], &[other; 2]).alltoallv(send, recv, &sent, &expected);
            assert_fails(swap.wait(), ErrorKind::Mismatch, "bytes");
        });
    }
}
