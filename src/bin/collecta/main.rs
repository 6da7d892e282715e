//! The `collecta` command.

mod bench;
mod call;
mod list;
mod machine;
mod pattern;
mod predict;
mod run;
mod show;
mod sites;
mod table;
mod tune;
mod units;
mod unused;
mod verify;

use std::error::Error;
use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;

use clap::{Parser, Subcommand};

type Result<T = ()> = std::result::Result<T, Box<dyn Error>>;

const EXAMPLES: &str = "\
Examples:
  collecta list allreduce
  collecta show broadcast --ranks 6 --size 1MiB
  collecta verify --all
  collecta show my-record/
  collecta predict allreduce --ranks 64 --ranks-per-node 8 --size 4MiB
  mpirun -n 2 collecta bench
  mpirun -n 4 collecta run ./program";

/// Inspect, verify, predict and measure the schedules of MPI collectives.
#[derive(Parser)]
#[command(version, after_help = EXAMPLES)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    List(list::Args),
    Show(show::Args),
    Verify(verify::Args),
    Predict(predict::Args),
    Bench(bench::Args),
    Tune(tune::Args),
    Run(run::Args),
}

fn main() -> ExitCode {
    let out = &mut io::stdout();
    let cli = match Cli::try_parse() {
        Ok(cli) => cli,
        // Under a launcher, the first process speaks for all.
        Err(_) if bench::is_follower() => return ExitCode::SUCCESS,
        Err(usage) => usage.exit(),
    };
    let result = match cli.command {
        Command::List(args) => list::run(args, out),
        Command::Show(args) => show::run(args, out),
        Command::Verify(args) => verify::run(args, out),
        Command::Predict(args) => predict::run(args, out),
        Command::Bench(args) => bench::run(args, out),
        Command::Tune(args) => tune::run(args, out),
        Command::Run(args) => run::run(args),
    };
    match result.and_then(|()| Ok(out.flush()?)) {
        Err(error) if !is_closed_pipe(error.as_ref()) => {
            // It may quote a file.
            let error =
                error.to_string().replace(|c: char| c.is_control() && !c.is_whitespace(), "");
            // If stderr is closed too, the status is all that is left to tell.
            let _ = writeln!(io::stderr(), "error: {error}");
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn is_closed_pipe(error: &(dyn Error + 'static)) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}
