//! Checks of grids that run both in the simulator and on real ranks.

use std::iter::zip;

use collecta::{Comm, Grid, Rank, Stencil};

/// Every place in an array of this shape, in row-major order.
pub fn places(shape: &[usize]) -> Vec<Vec<usize>> {
    shape.iter().fold(vec![Vec::new()], |places, &size| {
        let longer = |place: Vec<usize>| (0..size).map(move |last| [&place[..], &[last]].concat());
        places.into_iter().flat_map(longer).collect()
    })
}

/// A grid of every shape with this many axes, with every choice of periodic ones.
pub fn all_grids(comm: &Comm, axes: usize) -> Vec<Grid> {
    let ranks = comm.size() as usize;
    let shapes = places(&vec![ranks + 1; axes]).into_iter();
    let grids = shapes.filter(|shape| shape.iter().product::<usize>() == ranks).flat_map(|shape| {
        places(&vec![2; axes]).into_iter().map(move |flags| {
            let periodic: Vec<_> = flags.iter().map(|&flag| flag == 1).collect();
            comm.grid(&shape).unwrap().with_periodic(&periodic).unwrap()
        })
    });
    grids.collect()
}

/// The ranks in `parent` of the members of `child`, in the child's order.
pub fn members(child: &Comm, parent: &Comm) -> Vec<Rank> {
    child.allgather(vec![parent.rank()], vec![0; child.size() as usize]).wait().unwrap().1
}

/// On a periodic axis of one or two ranks, both neighbours are the same rank.
pub fn short_periodic_axis(comm: &Comm) {
    let (grid, me) = (comm.grid(&[comm.size() as usize]).unwrap(), comm.rank());
    let swap = grid.neighbors().alltoall(vec![10 * me, 10 * me + 1], vec![-1; 2]);
    let expected = if (comm.size(), me) == (2, 0) { [11, 10] } else { [1, 0] };
    assert_eq!(swap.wait().unwrap().1, expected);
}

/// Exchanges a halo in both ways, on blocks of `least` + coordinate cells along each axis, and
/// compares every cell with the global array.
pub fn halo_matches_the_global_array(
    grid: &Grid,
    least: usize,
    widths: &[usize],
    stencil: Stencil,
) {
    let start_of = |coordinate: usize| (0..coordinate).map(|before| least + before).sum::<usize>();
    let block: Vec<_> = grid.coordinates().iter().map(|coordinate| least + coordinate).collect();
    let padded: Vec<_> = zip(&block, widths).map(|(len, width)| len + 2 * width).collect();
    let (mut before, mut after) = (Vec::new(), Vec::new());
    for place in places(&padded) {
        let (mut number, mut exists, mut ghost_axes) = (0, true, 0);
        for (axis, &at) in place.iter().enumerate() {
            let size = start_of(grid.shape()[axis]) as i64;
            let global = (start_of(grid.coordinates()[axis]) + at) as i64 - widths[axis] as i64;
            number = number * size + global.rem_euclid(size);
            exists &= grid.periodic()[axis] || (0..size).contains(&global);
            ghost_axes += usize::from(!(widths[axis]..widths[axis] + block[axis]).contains(&at));
        }
        let untouched = -1 - before.len() as i64;
        let is_filled = exists && (ghost_axes < 2 || stencil == Stencil::Box);
        before.push(if ghost_axes == 0 { number } else { untouched });
        after.push(if is_filled { number } else { untouched });
    }

    let halo = grid.halo(&block, widths, stencil);
    let case = format!("{stencil:?} {widths:?} on {grid}");
    assert_eq!(halo.ghost_len(), zip(&before, &after).filter(|(old, new)| old != new).count());
    let whole = halo.exchange(before.clone());
    let (mut array, ghosts) = halo.fetch_ghosts(before, vec![0; halo.ghost_len()]).wait().unwrap();
    halo.store_ghosts(&mut array, &ghosts).unwrap();
    assert!(array == after, "fetched wrongly: {case}");
    assert!(whole.wait().unwrap() == after, "exchanged wrongly: {case}");
}
