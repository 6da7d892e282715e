//! `collecta bench patterns`: what real programs do, beside the MPI code that they would have.

mod allreduces;
mod alltoallv;
mod data;
mod exchange;
mod ghosts;
mod halo;
mod ping_pong;
mod race;
mod report;
mod requests;
mod shuffle;
mod transpose;

use std::io::Write;

use clap::ValueEnum;
use serde::Serialize;

use self::allreduces::Allreduces;
use self::alltoallv::Alltoallv;
use self::exchange::{Exchange, Senders};
use self::ghosts::{Flow, GhostUpdates};
use self::halo::{Faces, HaloExchange};
use self::ping_pong::PingPong;
use self::race::{Times, race};
use self::report::PatternRatios;
use self::shuffle::BoundedShuffle;
use self::transpose::Transpose;
use super::{Job, Reporting};
use crate::Result;
use crate::pattern::name_of;

const EXAMPLES: &str = "\
Examples:
  mpirun -n 2 collecta bench patterns
  mpirun -n 4 collecta bench patterns halo-96-strided transpose --json";

/// Time halos, exchanges and other real patterns beside hand-written MPI.
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The patterns. [default: all]
    #[arg(value_name = "PATTERN", value_enum, ignore_case = true)]
    patterns: Vec<Name>,
    #[command(flatten)]
    reporting: Reporting,
}

#[derive(Clone, Copy, PartialEq, PartialOrd, ValueEnum)]
enum Name {
    /// The halo of a block of 12³, whose faces are whole planes.
    #[value(name = "halo-12")]
    Halo12,
    /// The same with strided faces.
    #[value(name = "halo-12-strided")]
    Halo12Strided,
    /// The halo of a block of 96³, whose faces are whole planes.
    #[value(name = "halo-96")]
    Halo96,
    /// The same with strided faces.
    #[value(name = "halo-96-strided")]
    Halo96Strided,
    /// A sparse exchange of up to 1 KiB, with a new length at each call.
    Exchange,
    /// The same with known senders.
    ExchangeKnown,
    /// An alltoallv with new counts at each call.
    Alltoallv,
    /// Three short allreduces in flight.
    Allreduces,
    /// A matrix of 1024² goes from blocks of rows to blocks of columns.
    Transpose,
    /// About 1 MiB for each peer, through buffers of 32 KiB.
    Shuffle,
    /// About 1,000 scattered entries of a mesh go to their ghosts on each neighbour.
    Ghosts,
    /// The same ghosts are added to their owners.
    GhostsReverse,
    /// A message of 8 bytes goes to another rank and comes back.
    #[value(name = "ping-pong-8")]
    PingPong8,
    /// The same with 1 MiB.
    #[value(name = "ping-pong-1m")]
    PingPong1M,
}

pub fn run(args: Args, out: &mut impl Write) -> Result {
    Job::run("bench patterns", false, |job| {
        let wanted = |name: &Name| args.patterns.is_empty() || args.patterns.contains(name);
        let names = Name::value_variants().iter().copied().filter(wanted);
        let timed = names.map(|name| Ok((name, name.measure(job, args.reporting.batches.get())?)));
        let ratios = PatternRatios::new(timed.collect::<Result<_>>()?);
        args.reporting.print(job, "", &ratios, &ratios.text(), out)
    })
}

impl Name {
    /// Whether it counts in the summary's mean.
    fn is_in_mean(self) -> bool {
        self <= Self::Allreduces
    }

    fn measure(self, job: &Job, batches: usize) -> Result<Times> {
        let comm = &job.comm;
        let halo =
            |edge, faces| race(job, job.agree(HaloExchange::new(comm, edge, faces))?, batches);
        let ghosts = |flow| race(job, job.agree(GhostUpdates::new(comm, flow))?, batches);
        let times = match self {
            Self::Halo12 => halo(12, Faces::Whole),
            Self::Halo12Strided => halo(12, Faces::Strided),
            Self::Halo96 => halo(96, Faces::Whole),
            Self::Halo96Strided => halo(96, Faces::Strided),
            Self::Exchange => race(job, Exchange::new(comm, Senders::Unknown), batches),
            Self::ExchangeKnown => race(job, Exchange::new(comm, Senders::Known), batches),
            Self::Alltoallv => race(job, Alltoallv::new(comm), batches),
            Self::Allreduces => race(job, Allreduces::new(comm), batches),
            Self::Transpose => race(job, Transpose::new(comm), batches),
            Self::Shuffle => race(job, job.agree(BoundedShuffle::new(comm))?, batches),
            Self::Ghosts => ghosts(Flow::Forward),
            Self::GhostsReverse => ghosts(Flow::Reverse),
            Self::PingPong8 => race(job, PingPong::new(comm, 8), batches),
            Self::PingPong1M => race(job, PingPong::new(comm, 1 << 20), batches),
        };
        times.map_err(|error| format!("{}: {error}", name_of(self)).into())
    }
}

impl Serialize for Name {
    fn serialize<S: serde::Serializer>(&self, to: S) -> std::result::Result<S::Ok, S::Error> {
        to.serialize_str(&name_of(*self))
    }
}
