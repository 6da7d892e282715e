//! Nonnegative CP factorization of a three-way tensor, by hierarchical alternating least squares.
//!
//! `mpirun -n 8 target/release/examples/ntf`
//!
//! Each rank of a 3-D grid has a brick of the tensor. The ranks of a slice all need the same rows of
//! that axis's factor, so they share out the work on them: a reduce-scatter, then an allgather.

use std::array::from_fn;
use std::ops::Range;

use collecta::{Comm, Engine, Error, Grid, op};

const SIZES: [usize; 3] = [23, 19, 17];
const COMPONENTS: usize = 3;
const SWEEPS: usize = 40;
/// Keeps a component from vanishing, which would make the next update divide by zero.
const FLOOR: f64 = 1e-12;

/// A row of a factor.
type Row = [f64; COMPONENTS];

fn share(len: usize, parts: usize, part: usize) -> Range<usize> {
    len * part / parts..len * (part + 1) / parts
}

/// Rows that depend on their place in the whole factor, and not on who makes them.
fn random_factor(seed: usize, rows: Range<usize>) -> Vec<Row> {
    let row = |row| {
        let mut random = fastrand::Rng::with_seed((seed << 16 | row) as u64);
        from_fn(|_| random.f64().powi(2))
    };
    rows.map(row).collect()
}

fn model(factors: &[Vec<Row>; 3], [i, j, k]: [usize; 3]) -> f64 {
    (0..COMPONENTS).map(|c| factors[0][i][c] * factors[1][j][c] * factors[2][k][c]).sum()
}

/// The entries of a tensor of low rank with a little noise, by their place within the brick.
fn brick(ranges: &[Range<usize>; 3]) -> Vec<([usize; 3], f64)> {
    let truth = from_fn(|axis| random_factor(axis, ranges[axis].clone()));
    let [rows, columns, layers] = ranges.clone().map(|range| range.len());
    let entry = |number| {
        let place = [number / layers / columns, number / layers % columns, number % layers];
        let [i, j, k] = from_fn(|axis| ranges[axis].start + place[axis]);
        (place, model(&truth, place) + 0.001 * ((i * 7 + j * 5 + k * 3) % 11) as f64)
    };
    (0..rows * columns * layers).map(entry).collect()
}

/// The part of FᵀF that these rows of a factor F make.
fn gram(rows: &[Row]) -> Vec<Row> {
    (0..COMPONENTS).map(|a| from_fn(|b| rows.iter().map(|row| row[a] * row[b]).sum())).collect()
}

/// Returns the relative error of the factorization.
async fn factorize(comm: &Comm) -> Result<f64, Error> {
    let grid = comm.grid(&Grid::balanced_shape(comm.size(), 3)?)?;
    let ranges = from_fn(|axis| share(SIZES[axis], grid.shape()[axis], grid.coordinates()[axis]));
    let tensor = brick(&ranges);
    let add = || op::commutative(|a: Row, b: Row| from_fn(|c| a[c] + b[c]));

    let mut factors: [_; 3] = from_fn(|axis| random_factor(3 + axis, ranges[axis].clone()));
    // A fiber has each of its axis's rows once.
    let sum_gram = |axis: usize, rows: &[Row]| grid.fibers()[axis].allreduce(gram(rows), add());
    let mut grams = Vec::new();
    for (axis, factor) in factors.iter().enumerate() {
        grams.push(sum_gram(axis, factor).await?);
    }

    for axis in (0..3).cycle().take(3 * SWEEPS) {
        let (second, third) = ((axis + 1) % 3, (axis + 2) % 3);
        // The tensor times the Khatri-Rao product of the other two factors.
        let mut products = vec![[0.0; COMPONENTS]; factors[axis].len()];
        for (place, value) in &tensor {
            let (u, v) = (factors[second][place[second]], factors[third][place[third]]);
            products[place[axis]] = from_fn(|c| products[place[axis]][c] + value * u[c] * v[c]);
        }

        let slice = &grid.slices()[axis];
        let rows_of = |rank| share(factors[axis].len(), slice.size() as usize, rank as usize);
        let counts: Vec<_> = (0..slice.size()).map(|rank| rows_of(rank).len()).collect();
        let mut own = factors[axis][rows_of(slice.rank())].to_vec();
        let (spare, targets) = slice.reduce_scatter(products, own.clone(), &counts, add()).await?;

        for (row, target) in own.iter_mut().zip(targets) {
            for c in 0..COMPONENTS {
                let weights: Row = from_fn(|d| grams[second][c][d] * grams[third][c][d]);
                let reached: f64 = row.iter().zip(weights).map(|(x, weight)| x * weight).sum();
                row[c] = (row[c] + (target[c] - reached) / weights[c]).max(FLOOR);
            }
        }
        (_, factors[axis]) = slice.allgatherv(own, spare, &counts).await?;
        grams[axis] = sum_gram(axis, &factors[axis]).await?;
    }

    let misfits = tensor.iter().map(|&(place, value)| (value - model(&factors, place)).powi(2));
    let squares = tensor.iter().map(|(_, value)| value * value);
    let sums = comm.allreduce(vec![misfits.sum::<f64>(), squares.sum()], op::Sum).await?;
    Ok((sums[0] / sums[1]).sqrt())
}

fn main() -> Result<(), Error> {
    let universe = mpi::initialize().expect("MPI is initialized once");
    let comm = Engine::new(&universe)?.attach(&universe.world())?;
    futures::executor::block_on(async {
        let error = factorize(&comm).await?;
        let alone = factorize(&comm.split(comm.rank(), 0).await?).await?;
        assert!(error < 0.05, "an error of {error} is far above the noise");
        assert!((error - alone).abs() < 1e-10 * alone, "the error is {error}, on one rank {alone}");
        if comm.rank() == 0 {
            println!("error {error:.15}");
        }
        Ok(())
    })
}
