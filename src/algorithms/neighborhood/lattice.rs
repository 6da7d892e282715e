//! Ranks laid out in row-major order.

use super::Neighborhood;
use crate::{Error, Rank};

/// Each axis costs a grid two communicators.
const MAX_AXES: usize = 32;

/// The geometry of a grid, the same on all of its ranks.
#[derive(Clone, Debug, Hash)]
pub(crate) struct Lattice {
    shape: Vec<usize>,
    periodic: Vec<bool>,
}

pub(super) fn check_axes(axes: usize) -> Result<(), Error> {
    if (1..=MAX_AXES).contains(&axes) {
        return Ok(());
    }
    Err(Error::argument(format_args!("a grid has 1 to {MAX_AXES} axes, not {axes}")))
}

impl Lattice {
    /// A lattice that is periodic on every axis.
    pub fn new(shape: &[usize], ranks: usize) -> Result<Self, Error> {
        check_axes(shape.len())?;
        if shape.iter().try_fold(1usize, |all, &size| all.checked_mul(size)) != Some(ranks) {
            return Err(Error::argument(format_args!(
                "the grid's shape {shape:?} does not multiply to its {ranks} ranks"
            )));
        }
        Ok(Self { shape: shape.to_vec(), periodic: vec![true; shape.len()] })
    }

    pub fn with_periodic(self, periodic: &[bool]) -> Result<Self, Error> {
        self.check_one_per_axis("periodic flags", periodic.len())?;
        Ok(Self { periodic: periodic.to_vec(), ..self })
    }

    pub(super) fn check_one_per_axis(&self, name: &str, len: usize) -> Result<(), Error> {
        if len == self.shape.len() {
            return Ok(());
        }
        Err(Error::argument(format_args!(
            "there are {len} {name} for the {} axes of the grid",
            self.shape.len()
        )))
    }

    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub fn periodic(&self) -> &[bool] {
        &self.periodic
    }

    /// How far apart the ranks of neighbours on an axis are.
    fn stride(&self, axis: usize) -> usize {
        self.shape[axis + 1..].iter().product()
    }

    pub fn coordinates(&self, rank: usize) -> Vec<usize> {
        (0..self.shape.len()).map(|axis| rank / self.stride(axis) % self.shape[axis]).collect()
    }

    /// Coordinates wrap on periodic axes. Past the edge of another axis there is no rank.
    pub fn rank_at(&self, coordinates: &[isize]) -> Option<Rank> {
        if coordinates.len() != self.shape.len() {
            return None;
        }
        let mut axes = coordinates.iter().zip(&self.shape).zip(&self.periodic);
        axes.try_fold(0, |rank, ((&coordinate, &size), &periodic)| {
            let wrapped = coordinate.rem_euclid(size as isize);
            (periodic || wrapped == coordinate).then_some(rank * size as Rank + wrapped as Rank)
        })
    }

    /// The rank that lies `offset` from `rank`.
    pub(super) fn neighbor(&self, rank: usize, offset: &[isize]) -> Option<Rank> {
        let moved = self.coordinates(rank).into_iter().zip(offset);
        self.rank_at(&moved.map(|(at, step)| at as isize + step).collect::<Vec<_>>())
    }

    /// The offset of one step along an axis.
    pub(super) fn step(&self, axis: usize, step: isize) -> Vec<isize> {
        (0..self.shape.len()).map(|other| if other == axis { step } else { 0 }).collect()
    }

    /// The lower and then the upper neighbour on each axis.
    pub fn neighborhood(&self, rank: usize) -> Neighborhood {
        let offsets = (0..self.shape.len()).flat_map(|axis| [-1, 1].map(|by| self.step(axis, by)));
        let neighbors = offsets.map(|offset| self.neighbor(rank, &offset)).collect();
        Neighborhood::of_directions(neighbors)
    }

    /// The ranks that differ from `rank` only on `axis`, in ascending order.
    pub fn fiber(&self, rank: usize, axis: usize) -> Vec<usize> {
        let (size, stride) = (self.shape[axis], self.stride(axis));
        let first = rank - rank / stride % size * stride;
        (0..size).map(|coordinate| first + coordinate * stride).collect()
    }

    /// The ranks that agree with `rank` on `axis`, in ascending order.
    pub fn slice(&self, rank: usize, axis: usize) -> Vec<usize> {
        let (size, stride) = (self.shape[axis], self.stride(axis));
        let (coordinate, outer) = (rank / stride % size, self.shape[..axis].iter().product());
        let starts = (0..outer).map(|layer: usize| (layer * size + coordinate) * stride);
        starts.flat_map(|start| start..start + stride).collect()
    }

    /// The place of `rank` in its [`slice`](Self::slice).
    pub fn rank_in_slice(&self, rank: usize, axis: usize) -> usize {
        let stride = self.stride(axis);
        rank / stride / self.shape[axis] * stride + rank % stride
    }
}
