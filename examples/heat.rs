//! Heat spreading over a cylinder, by a five-point stencil. Each rank updates the interior of its
//! block while the halo travels, and the rim once it has come. Any grid gives the same field.
//!
//! `mpirun -n 6 target/release/examples/heat [GRID_ROWS GRID_COLUMNS]`

use std::ops::Range;

use collecta::{Comm, Engine, Grid, Stencil};

/// The rows end at a hot edge and a cold one. The columns wrap round.
const CELLS: [usize; 2] = [61, 47];
const HOT: f64 = 100.0;
const STEPS: usize = 200;

type Failure = Box<dyn std::error::Error>;

/// A rank's cells, with one ghost on each side.
struct Block {
    rows: Range<usize>,
    columns: Range<usize>,
    field: Vec<f64>,
}

impl Block {
    fn new(grid: &Grid) -> Self {
        let [rows, columns] = [0, 1].map(|axis| {
            let start = |place| CELLS[axis] * place / grid.shape()[axis];
            start(grid.coordinates()[axis])..start(grid.coordinates()[axis] + 1)
        });
        let field = vec![0.0; (rows.len() + 2) * (columns.len() + 2)];
        let mut block = Self { rows, columns, field };
        for (row, column) in block.cells() {
            let at = block.index(row, column);
            block.field[at] = ((row * 31 + column * 17) % 23) as f64;
        }
        if block.rows.start == 0 {
            // These ghosts have no neighbour, so no exchange overwrites them.
            block.field[..block.columns.len() + 2].fill(HOT);
        }
        block
    }

    fn cells(&self) -> impl Iterator<Item = (usize, usize)> + use<> {
        let columns = self.columns.clone();
        self.rows.clone().flat_map(move |row| columns.clone().map(move |column| (row, column)))
    }

    fn index(&self, row: usize, column: usize) -> usize {
        (row - self.rows.start + 1) * (self.columns.len() + 2) + column - self.columns.start + 1
    }

    /// This block's values at the cells of `part`.
    fn values(&self, part: &Self) -> Vec<f64> {
        part.cells().map(|(row, column)| self.field[self.index(row, column)]).collect()
    }
}

/// Updates some cells of a row of a field whose rows are `width` long, ghosts included.
fn relax(field: &[f64], next: &mut [f64], width: usize, row: usize, columns: Range<usize>) {
    for at in columns.map(|column| row * width + column) {
        let around = field[at - width] + field[at + width] + field[at - 1] + field[at + 1];
        next[at] = field[at] + 0.2 * (around - 4.0 * field[at]);
    }
}

fn simulate(comm: &Comm, shape: &[usize]) -> Result<Block, Failure> {
    let grid = comm.grid(shape)?.with_periodic(&[false, true])?;
    let mut block = Block::new(&grid);
    let (rows, columns) = (block.rows.len(), block.columns.len());
    let halo = grid.halo(&[rows, columns], &[1, 1], Stencil::Star);
    let (field, width) = (&mut block.field, columns + 2);
    let (mut next, mut ghosts) = (field.clone(), vec![0.0; halo.ghost_len()]);
    for _ in 0..STEPS {
        ghosts = comm.engine().scope(|scope| {
            let fetch = halo.fetch_ghosts(scope.lend_shared(field), ghosts);
            for row in 2..rows {
                relax(field, &mut next, width, row, 2..columns);
                comm.engine().progress();
            }
            fetch.wait().map(|(_, ghosts)| ghosts)
        })?;
        halo.store_ghosts(field, &ghosts)?;
        for row in [1, rows] {
            relax(field, &mut next, width, row, 1..columns + 1);
        }
        for (row, column) in (2..rows).flat_map(|row| [(row, 1), (row, columns)]) {
            relax(field, &mut next, width, row, column..column + 1);
        }
        std::mem::swap(field, &mut next);
    }
    Ok(block)
}

fn main() -> Result<(), Failure> {
    let universe = mpi::initialize().expect("MPI is initialized once");
    let comm = Engine::new(&universe)?.attach(&universe.world())?;
    let sizes = std::env::args().skip(1).map(|size| size.parse().ok());
    let shape = match sizes.collect::<Option<Vec<usize>>>() {
        Some(shape) if shape.is_empty() => Grid::balanced_shape(comm.size(), 2)?,
        Some(shape) if shape.len() == 2 => shape,
        _ => return Err("usage: heat [GRID_ROWS GRID_COLUMNS]".into()),
    };
    if shape[0] > CELLS[0] || shape[1] > CELLS[1] {
        return Err(format!("a grid of {shape:?} is finer than the {CELLS:?} cells").into());
    }

    let block = simulate(&comm, &shape)?;
    let values = block.values(&block);
    let heat = comm.reproducible_sum(&values).wait()?;

    let alone = simulate(&comm.split(comm.rank(), 0).wait()?, &[1, 1])?;
    assert!(values == alone.values(&block), "the field differs from that on one rank");
    if comm.rank() == 0 {
        println!("grid {shape:?}\nheat {heat}");
    }
    Ok(())
}
