//! Solves A x = A·1 by pipelined conjugate gradients (Ghysels and Vanroose) with a Jacobi
//! preconditioner. The dot products and the halo both travel during the matrix product.
//!
//! `mpirun -n 4 target/release/examples/cg [FILE.mtx]`
//!
//! Every rank reads the file, or without one makes a Poisson matrix, and keeps a block of its rows.

#[path = "cg/matrix.rs"]
mod matrix;

use std::collections::BTreeSet;
use std::ops::Range;
use std::path::Path;
use std::process::ExitCode;

use collecta::{Comm, Engine, Error, Neighbors, Rank, op};
use sprs::{CsMat, TriMat};

const TOLERANCE: f64 = 1e-8;

type Failure = Box<dyn std::error::Error>;

/// One rank's rows of a matrix. Its ghosts are the other ranks' vector elements that they refer to.
struct Rows {
    comm: Comm,
    own_columns: CsMat<f64>,
    ghost_columns: CsMat<f64>,
    diagonal: Vec<f64>,
    neighbors: Neighbors,
    /// The own elements that are ghosts elsewhere, for each destination in turn.
    exports: Vec<usize>,
    send_counts: Vec<usize>,
    recv_counts: Vec<usize>,
    buffers: (Vec<f64>, Vec<f64>),
}

impl Rows {
    fn new(comm: &Comm, matrix: &CsMat<f64>) -> Self {
        let first_row = |rank: Rank| matrix.rows() * rank as usize / comm.size() as usize;
        let rows_of = |rank| first_row(rank)..first_row(rank + 1);
        let own = rows_of(comm.rank());
        let (mut own_columns, mut ghost_entries) =
            (TriMat::new((own.len(), own.len())), Vec::new());
        let mut exports = BTreeSet::new();
        for (&value, (row, column)) in matrix {
            match (own.contains(&row), own.contains(&column)) {
                (true, true) => own_columns.add_triplet(row - own.start, column - own.start, value),
                (true, false) => ghost_entries.push((row - own.start, column, value)),
                (false, true) => {
                    _ = exports.insert((owner(row, comm, rows_of), column - own.start))
                }
                (false, false) => {}
            }
        }
        let ghosts = Vec::from_iter(BTreeSet::from_iter(ghost_entries.iter().map(|entry| entry.1)));
        let mut ghost_columns = TriMat::new((own.len(), ghosts.len()));
        for (row, column, value) in ghost_entries {
            ghost_columns.add_triplet(row, ghosts.partition_point(|&ghost| ghost < column), value);
        }
        let (sources, recv_counts) = tally(ghosts.iter().map(|&row| owner(row, comm, rows_of)));
        let (destinations, send_counts) = tally(exports.iter().map(|&(rank, _)| rank));
        Self {
            comm: comm.clone(),
            own_columns: own_columns.to_csr(),
            ghost_columns: ghost_columns.to_csr(),
            diagonal: own.map(|row| matrix[[row, row]]).collect(),
            neighbors: comm.neighbors(&sources, &destinations),
            exports: exports.into_iter().map(|(_, element)| element).collect(),
            send_counts,
            recv_counts,
            buffers: (Vec::new(), vec![0.0; ghosts.len()]),
        }
    }

    /// Sets `product` to A `x`, working on the own columns while the ghosts travel.
    fn multiply(&mut self, x: &[f64], product: &mut [f64]) -> Result<(), Error> {
        let (mut send, ghosts) = std::mem::take(&mut self.buffers);
        send.clear();
        send.extend(self.exports.iter().map(|&element| x[element]));
        let halo = self.neighbors.alltoallv(send, ghosts, &self.send_counts, &self.recv_counts);
        product.fill(0.0);
        self.add_product(&self.own_columns, x, product);
        self.buffers = halo.wait()?;
        self.add_product(&self.ghost_columns, &self.buffers.1, product);
        Ok(())
    }

    fn add_product(&self, matrix: &CsMat<f64>, x: &[f64], sums: &mut [f64]) {
        for (number, (row, sum)) in matrix.outer_iterator().zip(sums).enumerate() {
            *sum += row.iter().map(|(column, value)| value * x[column]).sum::<f64>();
            if number % 256 == 255 {
                self.comm.engine().progress();
            }
        }
    }

    fn precondition(&self, x: &[f64], scaled: &mut [f64]) {
        scaled.iter_mut().zip(x).zip(&self.diagonal).for_each(|((out, x), d)| *out = x / d);
    }

    fn norm(&self, x: &[f64]) -> Result<f64, Error> {
        Ok(self.comm.allreduce(vec![dot(x, x)], op::Sum).wait()?[0].sqrt())
    }
}

fn owner(row: usize, comm: &Comm, rows_of: impl Fn(Rank) -> Range<usize>) -> Rank {
    (0..comm.size()).find(|&rank| rows_of(rank).contains(&row)).expect("every row has an owner")
}

/// The distinct ranks of a sorted list, and how often each comes.
fn tally(ranks: impl Iterator<Item = Rank>) -> (Vec<Rank>, Vec<usize>) {
    Vec::from_iter(ranks).chunk_by(Rank::eq).map(|run| (run[0], run.len())).unzip()
}

fn dot(x: &[f64], y: &[f64]) -> f64 {
    x.iter().zip(y).map(|(x, y)| x * y).sum()
}

/// Improves `x`, whose residual is `r`, until the recurrence puts the residual's norm at `target` or
/// `limit` iterations are done. Returns how many were. The names are those of the paper.
fn iterate(
    a: &mut Rows,
    x: &mut [f64],
    mut r: Vec<f64>,
    target: f64,
    limit: usize,
) -> Result<usize, Failure> {
    let [mut u, mut w, mut m, mut n, mut z, mut q, mut s, mut p] =
        std::array::from_fn(|_| vec![0.0; x.len()]);
    a.precondition(&r, &mut u);
    a.multiply(&u, &mut w)?;
    let (mut dots, mut last_gamma, mut alpha) = (vec![0.0; 3], f64::INFINITY, 1.0);
    for iteration in 0..limit {
        dots.copy_from_slice(&[dot(&r, &u), dot(&w, &u), dot(&r, &r)]);
        let summed = a.comm.allreduce(dots, op::Sum);
        a.precondition(&w, &mut m);
        a.multiply(&m, &mut n)?;
        dots = summed.wait()?;

        // These have the same bits on all ranks, which so all leave the loop together.
        let (gamma, delta, residual) = (dots[0], dots[1], dots[2].sqrt());
        if iteration > 0 && residual <= target {
            return Ok(iteration);
        }
        let beta = gamma / last_gamma;
        let curvature = delta - beta * gamma / alpha;
        if curvature <= 0.0 || curvature.is_nan() {
            return Err("the matrix is not positive definite, to working precision".into());
        }
        (last_gamma, alpha) = (gamma, gamma / curvature);
        for i in 0..x.len() {
            (z[i], q[i]) = (n[i] + beta * z[i], m[i] + beta * q[i]);
            (s[i], p[i]) = (w[i] + beta * s[i], u[i] + beta * p[i]);
            (x[i], r[i]) = (x[i] + alpha * p[i], r[i] - alpha * s[i]);
            (u[i], w[i]) = (u[i] - alpha * q[i], w[i] - alpha * z[i]);
        }
    }
    Ok(limit)
}

/// Returns the number of iterations and the true relative residual.
fn solve(a: &mut Rows, limit: usize) -> Result<(usize, f64), Failure> {
    let [mut x, mut b] = std::array::from_fn(|_| vec![0.0; a.diagonal.len()]);
    a.multiply(&vec![1.0; x.len()], &mut b)?;
    let (scale, mut iterations) = (a.norm(&b)?, 0);
    if !scale.is_normal() {
        let cause = "the matrix is not positive definite, or its entries are out of range";
        return Err(format!("the norm of A·1 is {scale}: {cause}").into());
    }
    // The recurrence drifts from the true residual. If it stopped too soon, start again from there.
    loop {
        let mut r = vec![0.0; x.len()];
        a.multiply(&x, &mut r)?;
        r.iter_mut().zip(&b).for_each(|(r, b)| *r = b - *r);
        let residual = a.norm(&r)? / scale;
        if residual <= TOLERANCE {
            return Ok((iterations, residual));
        } else if iterations == limit {
            return Err(
                format!("the residual is still {residual:.1e} after {limit} iterations").into()
            );
        }
        iterations += iterate(a, &mut x, r, TOLERANCE * scale, limit - iterations)?;
    }
}

fn run(comm: &Comm) -> Result<(), Failure> {
    let matrix = match &std::env::args_os().skip(1).collect::<Vec<_>>()[..] {
        [] => Ok(matrix::poisson(100)),
        [path] => matrix::read(Path::new(path)),
        _ => Err("usage: cg [FILE.mtx]".into()),
    };
    // A file may be unreadable on some hosts only, and then the other ranks must stop too.
    let unread = comm.allreduce(vec![i32::from(matrix.is_err())], op::Sum).wait()?[0];
    let matrix = matrix?;
    if unread > 0 {
        return Err(format!("{unread} other ranks could not read the matrix").into());
    }
    let (iterations, residual) = solve(&mut Rows::new(comm, &matrix), 100 + 10 * matrix.rows())?;
    if comm.rank() == 0 {
        println!("iterations {iterations}\nresidual {residual:.3e}");
    }
    Ok(())
}

fn main() -> Result<ExitCode, Error> {
    let universe = mpi::initialize().expect("MPI is initialized once");
    let comm = Engine::new(&universe)?.attach(&universe.world())?;
    Ok(run(&comm).map(|()| ExitCode::SUCCESS).unwrap_or_else(|failure| {
        // In one piece, so that the ranks' messages do not mix.
        let message = format!("cg: rank {}: {failure}\n", comm.rank());
        eprint!("{message}");
        ExitCode::FAILURE
    }))
}
