//! `collecta list`.

use std::io::Write;

use collecta::algorithms::{Algorithm, Collective, catalogue};
use serde_json::{Value, json};

use crate::Result;
use crate::table::table;

const EXAMPLES: &str = "\
Examples:
  collecta list
  collecta list allreduce --json";

const SYMBOLS: &str = "\
p ranks, on q nodes of m ranks. n bytes, in s segments: one block of a gather, scatter or alltoall,
and otherwise all the data. In a round a rank sends one message and receives one. The bytes are
those of the busiest rank. k is a radix that the algorithm picks.";

/// List the algorithms, with their restrictions and costs.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// List only this collective, and say how each algorithm works.
    collective: Option<Collective>,
    /// Print an array of objects.
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args, out: &mut impl Write) -> Result {
    let algorithms: Vec<_> = match args.collective {
        Some(collective) => Algorithm::of(collective).collect(),
        None => catalogue().iter().collect(),
    };
    if args.json {
        writeln!(out, "{:#}", Value::from_iter(algorithms.into_iter().map(to_json)))?;
        return Ok(());
    }
    let rows = algorithms.iter().map(|algorithm| {
        let (collective, restrictions) = (algorithm.collective(), algorithm.restrictions());
        [collective.name(), algorithm.name(), &restrictions.to_string(), algorithm.cost_formula()]
            .map(str::to_owned)
    });
    writeln!(out, "{}", table(&["collective", "algorithm", "restrictions", "cost"], &[], rows))?;
    if args.collective.is_some() {
        let rows = algorithms.iter().map(|algorithm| [algorithm.name(), algorithm.summary()]);
        writeln!(out, "\n{}", table(&["algorithm", "idea"], &[], rows))?;
    }
    Ok(writeln!(out, "\n{SYMBOLS}")?)
}

fn to_json(algorithm: &Algorithm) -> Value {
    let restrictions = algorithm.restrictions();
    json!({
        "collective": algorithm.collective(),
        "algorithm": algorithm.name(),
        "summary": algorithm.summary(),
        "restrictions": {
            "commutative": restrictions.commutative,
            "power_of_two": restrictions.power_of_two,
            "equal_blocks": restrictions.equal_blocks,
        },
        "cost": algorithm.cost_formula(),
    })
}
