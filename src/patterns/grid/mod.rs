//! Process grids, and communication between neighbours.

mod halo;
mod neighbors;
mod pattern;

use std::fmt;

use mpi::Rank;

pub use halo::Halo;
pub use neighbors::Neighbors;

use crate::Comm;
use crate::Error;
use crate::algorithms::neighborhood::{Lattice, balanced_shape};

/// The ranks of a communicator as an N-dimensional grid, in row-major order. Made by [`Comm::grid`].
///
/// Its communicators take none of MPI's, and dropping it does not block. It displays as a table of
/// all its ranks.
///
/// ```
/// # use collecta::{Grid, op};
/// # collecta::sim::Simulator::new(6).run_async(async |comm| {
/// let grid = comm.grid(&Grid::balanced_shape(comm.size(), 2).unwrap()).unwrap();
/// assert_eq!(grid.shape(), [3, 2]); // on 6 ranks
/// let row = &grid.fibers()[1];
/// let sum = row.allreduce(vec![comm.rank()], op::Sum).await.unwrap();
/// assert_eq!(sum[0], [1, 5, 9][grid.coordinates()[0]]);
/// # }).unwrap();
/// ```
#[derive(Clone, Debug)]
pub struct Grid {
    comm: Comm,
    lattice: Lattice,
    coordinates: Vec<usize>,
    fibers: Vec<Comm>,
    slices: Vec<Comm>,
    neighbors: Neighbors,
}

impl Comm {
    /// Arranges the ranks as a grid that is periodic on every axis. They keep their numbers.
    ///
    /// All ranks must call this with the same shape, in the same order as other calls that make
    /// communicators from this one, but nothing is sent.
    ///
    /// # Errors
    /// Unless there are 1 to 32 axes, whose sizes multiply to the number of ranks.
    pub fn grid(&self, shape: &[usize]) -> Result<Grid, Error> {
        let (family, rank, ranks) = (self.new_family(), self.group().rank, self.group().size);
        let lattice = Lattice::new(shape, ranks)?;
        let mut role = 0;
        let mut child = |members: Vec<usize>| {
            role += 1;
            family.child(role, &members)
        };
        let comm = child((0..ranks).collect());
        Ok(Grid {
            coordinates: lattice.coordinates(rank),
            fibers: (0..shape.len()).map(|axis| child(lattice.fiber(rank, axis))).collect(),
            slices: (0..shape.len()).map(|axis| child(lattice.slice(rank, axis))).collect(),
            neighbors: Neighbors::on_grid(&comm, &lattice),
            comm,
            lattice,
        })
    }
}

impl Grid {
    /// The shape nearest to a cube, with its sizes in descending order: the first is as small as it
    /// can be, then the second, and so on.
    ///
    /// # Errors
    /// Unless there is a rank, and 1 to 32 axes.
    pub fn balanced_shape(ranks: Rank, axes: usize) -> Result<Vec<usize>, Error> {
        balanced_shape(ranks, axes)
    }

    /// The same grid, wrapping round only on the axes marked `true`. All ranks must mark the same.
    ///
    /// # Errors
    /// Unless there is one flag for each axis.
    pub fn with_periodic(self, periodic: &[bool]) -> Result<Self, Error> {
        let lattice = self.lattice.with_periodic(periodic)?;
        Ok(Self { neighbors: Neighbors::on_grid(&self.comm, &lattice), lattice, ..self })
    }

    /// All of the grid's ranks. Neighbour collectives and halo exchanges take their places in this
    /// communicator's order of operations, which is apart from that of the one it was made from.
    pub fn comm(&self) -> &Comm {
        &self.comm
    }

    /// The number of ranks along each axis, which is also its number of slices.
    pub fn shape(&self) -> &[usize] {
        self.lattice.shape()
    }

    /// Whether each axis wraps round.
    pub fn periodic(&self) -> &[bool] {
        self.lattice.periodic()
    }

    /// This rank's place on each axis, which is also the number of its slice.
    pub fn coordinates(&self) -> &[usize] {
        &self.coordinates
    }

    /// The coordinates of a rank, if the grid has it.
    pub fn coordinates_of(&self, rank: Rank) -> Option<Vec<usize>> {
        (0..self.comm.size()).contains(&rank).then(|| self.lattice.coordinates(rank as usize))
    }

    /// The rank at these coordinates, which wrap on periodic axes. There is none past the edge of
    /// another axis, or unless there is one coordinate for each axis.
    pub fn rank_at(&self, coordinates: &[impl Copy + TryInto<isize>]) -> Option<Rank> {
        let signed: Option<Vec<_>> = coordinates.iter().map(|&at| at.try_into().ok()).collect();
        self.lattice.rank_at(&signed?)
    }

    /// For each axis, the ranks that differ from this one only on it, ordered by that coordinate.
    pub fn fibers(&self) -> &[Comm] {
        &self.fibers
    }

    /// For each axis, the ranks that share this one's coordinate on it, in row-major order.
    pub fn slices(&self) -> &[Comm] {
        &self.slices
    }

    /// Whether the grid has this axis, and this rank's coordinates on all others are 0. That holds
    /// for one rank of each of the axis's slices.
    pub fn participates(&self, axis: usize) -> bool {
        self.slices.get(axis).is_some_and(|slice| slice.rank() == 0)
    }

    /// The lower and then the upper neighbour on each axis in turn. What a rank sends up arrives
    /// from below, also on a periodic axis of one or two ranks.
    pub fn neighbors(&self) -> &Neighbors {
        &self.neighbors
    }
}

impl fmt::Display for Grid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "grid of shape {:?}, periodic {:?}", self.shape(), self.periodic())?;
        (0..self.comm.group().size).try_for_each(|rank| {
            let axes = 0..self.shape().len();
            let in_slices: Vec<_> =
                axes.map(|axis| self.lattice.rank_in_slice(rank, axis)).collect();
            let coordinates = self.lattice.coordinates(rank);
            write!(f, "\nrank {rank}: coordinates {coordinates:?}, ranks in slices {in_slices:?}")
        })
    }
}
