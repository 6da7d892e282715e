//! Grids on real ranks, against MPI's own.

#[path = "../support/grid_checks.rs"]
mod checks;

use checks::{all_grids, halo_matches_the_global_array, members, short_periodic_axis};
use collecta::{Comm, Grid, Rank, Stencil, op};
use mpi::topology::{Color, SimpleCommunicator};
use mpi::traits::{Communicator, CommunicatorCollectives};

use crate::fixture::attach_world;
use crate::support::on_ranks;

fn assert_same_ranks(ours: &Comm, theirs: &impl Communicator, world: &Comm) {
    let mut ranks = vec![0; theirs.size() as usize];
    theirs.all_gather_into(&world.rank(), &mut ranks[..]);
    assert_eq!((ours.rank(), members(ours, world)), (theirs.rank(), ranks));
}

fn signed(numbers: &[usize]) -> Vec<Rank> {
    numbers.iter().map(|&number| number as Rank).collect()
}

fn assert_equals_mpi_cart(grid: &Grid, comm: &Comm) {
    let world = SimpleCommunicator::world();
    let cart =
        world.create_cartesian_communicator(&signed(grid.shape()), grid.periodic(), false).unwrap();
    assert_eq!(signed(grid.coordinates()), cart.get_layout().coords);
    for rank in 0..comm.size() {
        assert_eq!(signed(&grid.coordinates_of(rank).unwrap()), cart.rank_to_coordinates(rank));
    }
    let axes = 0..grid.shape().len();
    for axis in axes.clone() {
        let (lower, upper) = cart.shift(axis as Rank, 1);
        assert_eq!(grid.neighbors().sources()[2 * axis..][..2], [lower, upper]);
        for (ours, is_fiber) in [(&grid.fibers()[axis], true), (&grid.slices()[axis], false)] {
            let kept: Vec<_> = axes.clone().map(|other| (other == axis) == is_fiber).collect();
            assert_same_ranks(ours, &cart.subgroup(&kept), comm);
        }
    }
}

#[test]
fn grids_and_splits_equal_those_of_mpi() {
    let cases: [&[(&[usize], &[bool])]; 2] = [
        &[(&[2, 3], &[true, false]), (&[3, 1, 2], &[true, true, false])],
        &[(&[2, 2, 2], &[false, true, true]), (&[4, 2], &[false, true])],
    ];
    on_ranks(&[6, 8], |universe| {
        let comm = attach_world(universe);
        for (shape, periodic) in cases[usize::from(comm.size() == 8)] {
            assert_equals_mpi_cart(
                &comm.grid(shape).unwrap().with_periodic(periodic).unwrap(),
                &comm,
            );
        }
        let (color, key) = (comm.rank() % 2, -comm.rank() / 4);
        let theirs =
            universe.world().split_by_color_with_key(Color::with_value(color), key).unwrap();
        assert_same_ranks(&comm.split(color, key).wait().unwrap(), &theirs, &comm);
    });
}

#[test]
fn neighbours_and_halos_get_their_blocks() {
    on_ranks(&[1, 2, 4], |universe| {
        let comm = attach_world(universe);
        if comm.size() <= 2 {
            short_periodic_axis(&comm);
        }
        for grid in all_grids(&comm, 2) {
            halo_matches_the_global_array(&grid, 2, &[2, 1], Stencil::Box);
        }
        // These faces are too large to be sent eagerly.
        let grid = comm.grid(&Grid::balanced_shape(comm.size(), 2).unwrap()).unwrap();
        halo_matches_the_global_array(&grid, 200, &[100, 3], Stencil::Star);
    });
}

#[test]
fn ten_thousand_grids_exhaust_nothing() {
    on_ranks(&[2], |universe| {
        let comm = attach_world(universe);
        let use_grids = |count| {
            for number in 0..count {
                let grid = comm.grid(&[2, 1]).unwrap();
                let sum = grid.fibers()[0].allreduce(vec![number], op::Sum);
                let swap = grid.neighbors().allgather(vec![number], vec![0; 4]);
                drop(grid);
                assert_eq!(sum.wait().unwrap(), [2 * number]);
                assert_eq!(swap.wait().unwrap().1, [number; 4]);
            }
        };
        use_grids(1000);
        let kept = allocation_counter::measure(|| use_grids(10_000)).count_current;
        assert!(kept < 100, "{kept} more allocations are alive");
    });
}

#[test]
fn repeated_calls_allocate_nothing() {
    on_ranks(&[2], |universe| {
        let grid = attach_world(universe).grid(&[2, 1]).unwrap();
        let (neighbors, halo) = (grid.neighbors(), grid.halo(&[1, 1], &[1, 1], Stencil::Box));
        let mut buffers = Some(([1, 4, 4, 9, 8].map(|len| vec![0.5; len]), [1; 4]));
        let mut round = || {
            let ([one, send, recv, array, ghosts], counts) = buffers.take().unwrap();
            let (one, recv) = neighbors.allgather(one, recv).wait().unwrap();
            let (one, recv) = neighbors.allgatherv(one, recv, &counts).wait().unwrap();
            let (send, recv) = neighbors.alltoall(send, recv).wait().unwrap();
            let (send, recv) = neighbors.alltoallv(send, recv, &counts, &counts).wait().unwrap();
            let array = halo.exchange(array).wait().unwrap();
            let (mut array, ghosts) = halo.fetch_ghosts(array, ghosts).wait().unwrap();
            halo.store_ghosts(&mut array, &ghosts).unwrap();
            buffers = Some(([one, send, recv, array, ghosts], counts));
        };
        // The engine's pools grow whenever more messages come early than ever before.
        let batch = |_| allocation_counter::measure(|| (0..20).for_each(|_| round())).count_total;
        let allocations: Vec<_> = (0..20).map(batch).collect();
        assert!(allocations[0] > 0 && allocations.contains(&0), "{allocations:?}");
    });
}
