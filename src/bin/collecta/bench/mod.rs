//! `collecta bench`, and the means of measuring that `tune` shares.

mod alignment;
mod buffers;
mod case;
mod compare;
mod contender;
mod job;
mod library;
mod ours;
pub mod output;
mod overlap;
mod patterns;
mod plot;
mod race;
mod timing;
mod work;

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use collecta::algorithms::{Algorithm, Collective};
use serde::Serialize;

pub use case::{Case, Named, parse_size, size_label};
use compare::{Comparison, Row};
pub use contender::Caller;
use job::Setting;
pub use job::{Job, is_follower};
use overlap::Overlaps;
pub use race::Race;
pub use timing::{geometric_mean, microseconds};

use crate::{Result, units};

const EXAMPLES: &str = "\
Examples:
  mpirun -n 2 collecta bench
  mpirun -n 4 collecta bench all --sizes 8,64KiB --svg ratios.svg
  mpirun -n 4 collecta bench allreduce --algorithm ring --json
  mpirun -n 6 collecta bench allgather --sizes 4MiB --total --link 200Mbit/s
  mpirun -n 2 collecta bench allreduce --sizes 4MiB --overlap
  mpirun -n 2 collecta bench allreduce --sizes 4MiB --overlap --sleep --polls 20
  mpirun -n 2 collecta bench allreduce --sizes 8 --await
  mpirun -n 2 collecta bench patterns";

/// Time collectives beside the MPI library's own, under mpirun.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES, args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
pub struct Args {
    #[command(subcommand)]
    command: Option<BenchCommand>,
    /// Collectives, or `all`.
    #[arg(value_name = "COLLECTIVE", value_parser = Named::parse)]
    #[arg(default_values = ["allreduce", "broadcast", "alltoall"])]
    collectives: Vec<Named>,
    /// The bytes in the buffer, or in each block of a gather, scatter, allgather, alltoall or
    /// reduce-scatter.
    #[arg(long, value_name = "SIZE,...", value_parser = parse_size, value_delimiter = ',')]
    #[arg(default_value = "8,1KiB,64KiB,1MiB,16MiB")]
    sizes: Vec<usize>,
    /// A size is that of all the blocks together.
    #[arg(long, requires = "sizes")]
    total: bool,
    /// Use this algorithm, and leave out the collectives that have none of this name.
    #[arg(long, short, value_name = "NAME")]
    algorithm: Option<String>,
    /// Also give each time as a multiple of what links of this rate need, as in 200Mbit/s.
    #[arg(long, value_name = "RATE", value_parser = units::rate)]
    link: Option<f64>,
    /// Measure how much of each collective hides behind computation.
    #[arg(long, conflicts_with_all = ["link", "svg"])]
    overlap: bool,
    /// With --overlap: sleep in place of computing, which leaves the cores free.
    #[arg(long, requires = "overlap", conflicts_with_all = ["link", "svg"])]
    sleep: bool,
    /// With --overlap: the tests of a polled collective. [default: one every 10 µs, up to 200; with
    /// --sleep, 20]
    #[arg(long, value_name = "N", requires = "overlap", conflicts_with_all = ["link", "svg"])]
    #[arg(value_parser = clap::value_parser!(u64).range(1..=1_000_000))]
    polls: Option<u64>,
    /// Await our calls on an executor, with the progress thread on.
    #[arg(long = "await", conflicts_with_all = ["overlap", "sleep", "polls"])]
    awaits: bool,
    /// Also plot the ratios in this file.
    #[arg(long, value_name = "FILE")]
    svg: Option<PathBuf>,
    #[command(flatten)]
    reporting: Reporting,
}

#[derive(clap::Subcommand)]
enum BenchCommand {
    Patterns(patterns::Args),
}

/// The flags that every measurement takes.
#[derive(clap::Args)]
struct Reporting {
    /// The batches of each contender.
    #[arg(long, value_name = "N", default_value = "9")]
    batches: NonZeroUsize,
    /// Print JSON.
    #[arg(long)]
    json: bool,
}

/// A case, and our algorithm for it.
#[derive(Clone, Copy, Serialize)]
struct ChosenCase {
    #[serde(flatten)]
    case: Case,
    algorithm: &'static str,
    forced: bool,
    awaited: bool,
}

#[derive(Serialize)]
struct Report<'a, Body> {
    #[serde(flatten)]
    setting: Setting,
    batches: NonZeroUsize,
    #[serde(flatten)]
    body: &'a Body,
}

/// Results for collectives, with the meaning of their sizes.
#[derive(Serialize)]
struct BySize<'a, Body> {
    sizes_are_totals: bool,
    #[serde(flatten)]
    body: &'a Body,
}

pub fn run(args: Args, out: &mut impl Write) -> Result {
    if let Some(BenchCommand::Patterns(args)) = args.command {
        return patterns::run(args, out);
    }
    Job::run("bench", args.overlap || args.awaits, |job| {
        let (entries, batches) = (args.entries(job)?, args.reporting.batches.get());
        if args.overlap {
            let overlaps = Overlaps::measure(job, &entries, batches, args.sleep, args.polls)?;
            return args.print(job, &overlaps, &overlaps.text(), out);
        }
        if let Some(path) = &args.svg {
            output::check_writable(job, path)?;
        }
        let rows = entries.into_iter().map(|entry| Row::measure(job, entry, batches, args.link));
        let comparison = Comparison::new(rows.collect::<Result<_>>()?);
        let printed = args.print(job, &comparison, &comparison.text(), out);
        if let (Some(path), 0) = (&args.svg, job.rank()) {
            output::save(path, &plot::plot(&comparison.results, &job.setting().to_string()))?;
        }
        printed
    })
}

impl Args {
    /// All that will be measured, so that a bad choice fails before any of it is.
    fn entries(&self, job: &Job) -> Result<Vec<ChosenCase>> {
        let (mut collectives, forced) =
            (Named::collectives(&self.collectives), self.algorithm.as_deref());
        let has = |&collective: &Collective| {
            forced.is_some_and(|name| Algorithm::find(collective, name).is_ok())
        };
        if collectives.iter().any(has) {
            collectives.retain(has);
        }
        let entry = |case: Case| {
            let choice = job.comm.engine().selector().choose(&case.problem(job), forced)?;
            Ok(ChosenCase {
                case,
                algorithm: choice.algorithm().name(),
                forced: forced.is_some(),
                awaited: self.awaits,
            })
        };
        Case::grid(job, &collectives, &self.sizes, self.total)?.into_iter().map(entry).collect()
    }

    fn print(&self, job: &Job, body: &impl Serialize, text: &str, out: &mut impl Write) -> Result {
        let size = if self.total { "the whole buffer" } else { "a block, where there are blocks" };
        let awaited = if self.awaits { " Our calls are awaited." } else { "" };
        let body = BySize { sizes_are_totals: self.total, body };
        self.reporting.print(job, &format!(" A size is {size}.{awaited}"), &body, text, out)
    }
}

impl Reporting {
    /// Prints `body` as JSON, or else `text` under a heading that ends in `note`.
    fn print(
        &self,
        job: &Job,
        note: &str,
        body: &impl Serialize,
        text: &str,
        out: &mut impl Write,
    ) -> Result {
        if job.rank() != 0 {
            return Ok(());
        }
        let (setting, batches) = (job.setting(), self.batches);
        let text = if self.json {
            serde_json::to_string_pretty(&Report { setting, batches, body })?
        } else {
            format!(
                "{setting}\nMicroseconds per call: median of {batches} batches, slowest rank, \
                 results checked.{note}\n\n{text}"
            )
        };
        Ok(writeln!(out, "{text}")?)
    }
}

impl ChosenCase {
    const HEADER: [&str; 3] = ["collective", "size", "algorithm"];

    fn cells(self) -> Vec<String> {
        vec![self.case.collective.to_string(), size_label(self.case.size), self.algorithm.into()]
    }

    fn caller(self, job: &Job) -> Caller {
        let comm = &job.comm;
        let comm = if self.forced { comm.with_algorithm(self.algorithm) } else { comm.clone() };
        if self.awaited { Caller::Awaited(comm) } else { Caller::Ours(comm) }
    }
}
