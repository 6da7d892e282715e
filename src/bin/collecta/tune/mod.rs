//! `collecta tune`.

mod rules;

use std::io::Write;
use std::num::NonZeroUsize;
use std::path::PathBuf;

use collecta::algorithms::Algorithm;
use collecta::select::{Rules, Selector};
use console::Term;
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressFinish, ProgressStyle};

use crate::Result;
use crate::bench::{Caller, Case, Job, Named, Race, microseconds, output, parse_size, size_label};
use crate::table::table;
use rules::{Trial, bands};

const EXAMPLES: &str = "\
Examples:
  mpirun -n 8 collecta tune --output tuned.toml
  mpirun -n 8 collecta tune allreduce --sizes 1KiB,64KiB,4MiB --output tuned.toml
  COLLECTA_RULES=tuned.toml mpirun -n 8 ./my-program";

/// Time every algorithm on this job's ranks and write rules that choose the fastest, under mpirun.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Collectives, or `all`.
    #[arg(value_name = "COLLECTIVE", value_parser = Named::parse, default_value = "all")]
    collectives: Vec<Named>,
    /// The sizes to measure, as in `collecta bench`.
    #[arg(long, value_name = "SIZE,...", value_parser = parse_size, value_delimiter = ',')]
    #[arg(default_value = "8,64,512,4KiB,32KiB,256KiB,2MiB,16MiB")]
    sizes: Vec<usize>,
    /// The batches of each algorithm.
    #[arg(long, value_name = "N", default_value = "5")]
    batches: NonZeroUsize,
    /// The rules file to write.
    #[arg(long, short, value_name = "FILE")]
    output: PathBuf,
    /// Show no progress bar, as for a batch job's log.
    #[arg(long, short)]
    quiet: bool,
}

pub fn run(args: Args, out: &mut impl Write) -> Result {
    Job::run("tune", false, |job| {
        let cases = Case::grid(job, &Named::collectives(&args.collectives), &args.sizes, false)?;
        output::check_writable(job, &args.output)?;
        let progress = progress_bar(cases.len(), job.rank() == 0 && !args.quiet)?;
        let trials = cases.into_iter().map(|case| {
            progress.set_message(case.to_string());
            measure(job, case, args.batches.get()).inspect(|_| progress.inc(1))
        });
        let trials = trials.collect::<Result<Vec<_>>>()?;
        drop(progress);
        if job.rank() == 0 { conclude(job, &trials, &args, out) } else { Ok(()) }
    })
}

fn progress_bar(cases: usize, visible: bool) -> Result<ProgressBar> {
    // A launcher puts a pipe between a rank and the terminal, so the bar cannot look for one.
    let target = match visible {
        true => ProgressDrawTarget::term_like_with_hz(Box::new(Term::buffered_stderr()), 4),
        false => ProgressDrawTarget::hidden(),
    };
    Ok(ProgressBar::with_draw_target(Some(cases as u64), target)
        .with_style(ProgressStyle::with_template("{bar:30} {pos}/{len} {msg}")?)
        .with_finish(ProgressFinish::AndClear))
}

/// Rules cannot tell whether a call is in place, so each algorithm runs in its plainest form.
fn measure(job: &Job, case: Case, batches: usize) -> Result<Trial> {
    let problem = case.problem(job);
    let suits = |algorithm: &&Algorithm| algorithm.check(&problem).is_ok();
    let algorithms: Vec<_> = Algorithm::of(case.collective).filter(suits).collect();
    let contenders = Vec::from_iter(algorithms.iter().flat_map(|algorithm| {
        Caller::Ours(job.comm.with_algorithm(algorithm.name())).forms(case.collective).take(1)
    }));
    let seconds = Race::times(job, case, &contenders, batches)?;
    let default = Selector::new(Rules::default()).choose(&problem, None)?.algorithm();
    Ok(Trial { case, problem, default, times: algorithms.into_iter().zip(seconds).collect() })
}

fn conclude(job: &Job, trials: &[Trial], args: &Args, out: &mut impl Write) -> Result {
    let (bands, setting) = (bands(trials), job.setting());
    let rules = bands.iter().map(|band| band.rule()).collect::<Result<Vec<_>>>()?;
    let file = format!("# Measured with {setting}.\n{}", Rules::new("tuned", rules).to_toml());
    if let Err(error) = output::save(&args.output, &file) {
        // The error carries the rules, so that the measurement is not lost.
        return Err(format!("{error}\nThese are the rules:\n\n{file}").into());
    }
    let rows = bands.iter().flat_map(|band| {
        band.trials.iter().map(|trial| {
            let (chosen, default) = (trial.seconds(band.algorithm), trial.seconds(trial.default));
            [
                trial.case.collective.to_string(),
                size_label(trial.case.size),
                band.algorithm.to_string(),
                microseconds(chosen),
                trial.default.to_string(),
                microseconds(default),
                format!("{:.2}", chosen / default),
            ]
        })
    });
    let header = ["collective", "size", "chosen", "time", "default", "time", "chosen/default"];
    writeln!(out, "{setting}\nMicroseconds per call.\n\n{}", table(&header, &[1, 3, 5, 6], rows))?;
    Ok(writeln!(out, "\nWrote {}. Name it in COLLECTA_RULES to use it.", args.output.display())?)
}
