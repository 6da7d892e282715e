use collecta::{Grid, Rank, op, sim};

use super::checks::{members, places};
use super::{assert_refused, simulate};

#[test]
fn balanced_shapes_are_near_to_cubes() {
    let shapes: [(Rank, &[usize]); 7] = [
        (72, &[9, 8]),
        (180, &[15, 12]),
        (1, &[1, 1, 1]),
        (7, &[7, 1]),
        (1024, &[16, 8, 8]),
        (Rank::MAX, &[Rank::MAX as usize, 1]),
        (2_095_133_040, &[19, 17, 13, 11, 7, 5, 3, 3, 3, 3, 2, 2, 2, 2, 1, 1]),
    ];
    for (ranks, shape) in shapes {
        assert_eq!(Grid::balanced_shape(ranks, shape.len()).unwrap(), shape);
    }
}

#[test]
fn a_balanced_shape_is_the_first_of_all_descending_ones() {
    let descending: Vec<_> =
        places(&[61; 3]).into_iter().filter(|shape| shape.iter().rev().is_sorted()).collect();
    for ranks in 1..=60 {
        let first = descending.iter().find(|shape| shape.iter().product::<usize>() == ranks);
        assert_eq!(Grid::balanced_shape(ranks as Rank, 3).ok().as_ref(), first);
    }
}

#[test]
fn fibers_and_slices_have_the_ranks_of_their_definitions() {
    simulate(12, |comm| {
        for shape in [&[12][..], &[3, 4], &[2, 3, 2], &[1, 6, 1, 2]] {
            let (grid, all) = (comm.grid(shape).unwrap(), places(shape));
            let own = &all[comm.rank() as usize];
            assert_eq!(grid.coordinates(), own);
            for (rank, place) in (0..).zip(&all) {
                assert_eq!(grid.coordinates_of(rank).as_ref(), Some(place));
                let signed: Vec<_> = place.iter().map(|&at| at as isize).collect();
                assert_eq!(grid.rank_at(&signed), Some(rank));
                assert_eq!(grid.rank_at(grid.coordinates()), Some(comm.rank()));
            }
            for axis in 0..shape.len() {
                let others = || (0..shape.len()).filter(|&other| other != axis);
                let ranks_where = |is_in: &dyn Fn(&[usize]) -> bool| {
                    (0..12).filter(|&rank| is_in(&all[rank as usize])).collect::<Vec<Rank>>()
                };
                let fiber = ranks_where(&|place| others().all(|other| place[other] == own[other]));
                assert_eq!(members(&grid.fibers()[axis], comm), fiber);
                let slice = ranks_where(&|place| place[axis] == own[axis]);
                assert_eq!(members(&grid.slices()[axis], comm), slice);
                assert_eq!(grid.participates(axis), others().all(|other| own[other] == 0));
            }
        }
    });
}

#[test]
fn coordinates_wrap_only_on_periodic_axes() {
    simulate(6, |comm| {
        let grid = comm.grid(&[2, 3]).unwrap();
        assert_eq!(grid.rank_at(&[-1, 4]), Some(4));
        assert_eq!(grid.rank_at(&[isize::MIN, isize::MAX]), Some(1));
        let grid = grid.with_periodic(&[false, true]).unwrap();
        assert_eq!(grid.rank_at(&[1, -1]), Some(5));
        for nowhere in [&[-1, 0][..], &[2, 0], &[0], &[0, 0, 0]] {
            assert_eq!(grid.rank_at(nowhere), None);
        }
        assert_eq!((grid.coordinates_of(-1), grid.coordinates_of(6)), (None, None));
        assert!(!grid.participates(2));
    });
}

#[test]
fn a_grid_prints_its_ranks_in_order() {
    simulate(4, |comm| {
        assert_eq!(
            comm.grid(&[2, 1, 2]).unwrap().to_string(),
            "grid of shape [2, 1, 2], periodic [true, true, true]\n\
             rank 0: coordinates [0, 0, 0], ranks in slices [0, 0, 0]\n\
             rank 1: coordinates [0, 0, 1], ranks in slices [1, 1, 0]\n\
             rank 2: coordinates [1, 0, 0], ranks in slices [0, 2, 1]\n\
             rank 3: coordinates [1, 0, 1], ranks in slices [1, 3, 1]"
        );
    });
}

#[test]
fn communicators_of_the_same_ranks_keep_their_operations_apart() {
    simulate(3, |comm| {
        let grids = [(); 2].map(|()| comm.grid(&[3, 1]).unwrap());
        assert_eq!(sim::traffic().bytes, 0, "making a grid sends nothing");
        let alike =
            grids.iter().flat_map(|grid| [grid.comm(), &grid.fibers()[0], &grid.slices()[1]]);
        let mut numbered: Vec<_> = (1..).zip(alike.chain([comm])).collect();
        numbered.rotate_left(comm.rank() as usize);
        let sums: Vec<_> =
            numbered.iter().map(|&(n, comm)| (n, comm.allreduce(vec![n], op::Sum))).collect();
        drop(grids);
        sums.into_iter().for_each(|(n, sum)| assert_eq!(sum.wait().unwrap(), [3 * n]));
    });
}

#[test]
fn bad_shapes_are_refused() {
    assert_refused(Grid::balanced_shape(0, 2), "cannot have 0 ranks");
    assert_refused(Grid::balanced_shape(4, usize::MAX), "1 to 32 axes");
    simulate(2, |comm| {
        assert_refused(comm.grid(&[]), "1 to 32 axes, not 0");
        // The last shape's product wraps round to 2.
        for shape in [[3, 1], [0, 2], [2, usize::MAX / 2 + 2]] {
            assert_refused(comm.grid(&shape), "does not multiply to its 2 ranks");
        }
        let grid = comm.grid(&[2, 1]).unwrap();
        assert_refused(grid.with_periodic(&[true]), "1 periodic flags for the 2 axes");
    });
}
