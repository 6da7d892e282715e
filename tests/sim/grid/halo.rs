use collecta::Stencil::{Box, Star};
use collecta::buffer::{Layout, View};
use collecta::{ErrorKind, sim};

use super::checks::{all_grids, halo_matches_the_global_array};
use super::{assert_fails, assert_refused, assert_refused_by_rank_0, simulate};

#[test]
fn ghosts_equal_the_global_array_on_every_grid() {
    let cases: [(usize, &[usize]); 9] = [
        (1, &[2]),
        (2, &[3]),
        (5, &[1]),
        (1, &[1, 2]),
        (6, &[3, 1]),
        (4, &[0, 2]),
        (2, &[0, 0]),
        (4, &[1, 2, 1]),
        (2, &[1, 1, 0, 1]),
    ];
    for (ranks, widths) in cases {
        simulate(ranks, |comm| {
            // The first block on an axis is just as thick as the widest ghosts.
            let least = *widths.iter().max().unwrap().max(&1);
            for grid in all_grids(comm, widths.len()) {
                halo_matches_the_global_array(&grid, least, widths, Star);
                halo_matches_the_global_array(&grid, least, widths, Box);
            }
        });
    }
}

#[test]
fn a_block_can_have_26_different_neighbours() {
    simulate(27, |comm| {
        halo_matches_the_global_array(&comm.grid(&[3, 3, 3]).unwrap(), 2, &[1, 2, 1], Box);
    });
}

#[test]
fn one_halo_serves_any_element_type_and_buffer() {
    simulate(2, |comm| {
        let halo = comm.grid(&[2]).unwrap().halo(&[1], &[1], Star);
        let (me, other) = (comm.rank() as u8, 1 - comm.rank() as u8);
        let triples = halo.exchange(vec![[9; 3], [me; 3], [9; 3]]);
        assert_eq!(triples.wait().unwrap(), [[other; 3], [me; 3], [other; 3]]);

        let mut interleaved = [9, 5, me, 6, 9, 7];
        comm.engine().scope(|scope| {
            let evens = View::new(scope.lend(&mut interleaved), Layout::strided(0, 3, 1, 2));
            halo.exchange(evens).wait().unwrap();
        });
        assert_eq!(interleaved, [other, 5, me, 6, other, 7]);
    });
}

#[test]
fn the_array_can_be_read_while_its_ghosts_are_on_their_way() {
    simulate(2, |comm| {
        let halo = comm.grid(&[2]).unwrap().halo(&[2], &[1], Star);
        let array = [0, 10 * comm.rank(), 10 * comm.rank() + 1, 0];
        if comm.rank() == 1 {
            sim::sleep(std::time::Duration::from_secs(1));
        }
        comm.engine().scope(|scope| {
            let fetch = halo.fetch_ghosts(scope.lend_shared(&array), vec![0; 2]);
            assert!(comm.rank() == 1 || !fetch.is_done());
            let theirs = 10 - array[1];
            assert_eq!(fetch.wait().unwrap().1, [theirs + 1, theirs]);
        });
    });
}

#[test]
fn a_block_thinner_than_the_ghosts_it_supplies_is_an_error_on_both_sides() {
    simulate(2, |comm| {
        let (grid, len) = (comm.grid(&[2, 1]).unwrap(), 1 + comm.rank() as usize);
        let result = grid.halo(&[len, 1], &[2, 0], Star).exchange(vec![0; len + 4]).wait();
        assert_refused_by_rank_0(comm, result, "the ghosts on axis 0 are 2 wide, but the block of");

        // Along an axis with no neighbours, it supplies none.
        let grid = grid.with_periodic(&[true, false]).unwrap();
        halo_matches_the_global_array(&grid, 1, &[1, 3], Box);
    });
}

#[test]
fn ranks_that_disagree_get_an_error() {
    simulate(2, |comm| {
        let (grid, me) = (comm.grid(&[2, 1]).unwrap(), comm.rank() as usize);
        // The messages have the same lengths in the first and last case.
        let widths = grid.halo(&[2, 2 - me], &[1 + me, 0], Star).exchange(vec![0; [8, 6][me]]);
        assert_fails(widths.wait(), ErrorKind::Mismatch, "halo");
        let faces = grid.halo(&[1, 1 + me], &[1, 0], Star).exchange(vec![0; 3 + 3 * me]);
        assert_fails(faces.wait(), ErrorKind::Mismatch, "bytes");
        let stencils = grid.halo(&[1, 1], &[1, 0], [Star, Box][me]).exchange(vec![0; 3]);
        assert_fails(stencils.wait(), ErrorKind::Mismatch, "halo");
    });
}

#[test]
fn faces_of_as_many_cells_in_another_shape_are_an_error() {
    // In the second grid, every face between the upper and the lower half is transposed.
    for shape in [[2, 1, 1], [2, 2, 2]] {
        simulate(shape.iter().product(), |comm| {
            let grid = comm.grid(&shape).unwrap();
            let block = [[4, 2, 3], [4, 3, 2]][grid.coordinates()[0]];
            let exchange = grid.halo(&block, &[1, 1, 1], Star).exchange(vec![0; 6 * 4 * 5]);
            assert_fails(exchange.wait(), ErrorKind::Mismatch, "another shape");
        });
    }
}

#[test]
fn bad_arguments_are_refused() {
    simulate(1, |comm| {
        let grid = comm.with_label("ocean").grid(&[1, 1]).unwrap();
        let bad: [(&[usize], &[usize], _); 5] = [
            (&[1], &[1, 1], "1 block sizes for the 2 axes"),
            (&[1, 1], &[], "0 ghost widths for the 2 axes"),
            (&[1, 1], &[usize::MAX, 0], "too many cells"),
            (&[1 << 40, 1 << 40], &[1, 1], "too many cells"),
            (&[1, 1], &[1, 0], "\"ocean\": the array has 9 elements, but the halo needs 3"),
        ];
        for (block, widths, cause) in bad {
            assert_refused(grid.halo(block, widths, Box).exchange(vec![0; 9]).wait(), cause);
        }
        let halo = grid.halo(&[1, 1], &[1, 1], Star);
        let short = "the ghost buffer has 3 elements, but the halo needs 4";
        assert_refused(halo.fetch_ghosts(vec![0; 9], vec![0; 3]).wait(), short);
        assert_refused(halo.store_ghosts(&mut [0; 9], &[0; 3]), short);
        assert_refused(halo.store_ghosts(&mut [0; 8], &[0; 4]), "the array has 8 elements");

        let many = comm.grid(&[1; 20]).unwrap().halo(&[1; 20], &[1; 20], Box);
        assert_refused(many.exchange(vec![0]).wait(), "at most 8 axes, not 20");
    });
}
