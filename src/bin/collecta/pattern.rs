//! The exchanger, the shuffle and the halo with no job: they run in the simulator, which shows the
//! schedules of all their stages.

use clap::ValueEnum;
use collecta::algorithms::{Counts, Problem};
use collecta::exchange::{Mode, Sources};
use collecta::record::RecordedOperation;
use collecta::select::Selector;
use collecta::sim::Simulator;
use collecta::{Comm, Engine, Error, ErrorKind, Grid, Rank, Stencil};

use crate::unused::{Flag, refuse};
use crate::{Result, units};

/// The simulator has a thread for each rank, and moves the data.
const MOST_RANKS: usize = 512;
const MOST_BYTES: usize = 1 << 30;
const MOST_MESSAGES: usize = 300_000;
const MOST_PASSES: usize = 1000;

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Pattern {
    Exchange,
    Shuffle,
    Halo,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum ModeName {
    PointToPoint,
    Collective,
    Automatic,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum SourcesName {
    Nbx,
    Allgather,
    Given,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum StencilName {
    Star,
    Box,
}

/// As on the command line.
pub fn name_of(value: impl ValueEnum) -> String {
    value.to_possible_value().map(|it| it.get_name().to_owned()).unwrap_or_default()
}

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Pattern")]
pub struct PatternArgs {
    /// How the messages of an exchange travel. [default: point-to-point]
    #[arg(long, value_enum, ignore_case = true)]
    mode: Option<ModeName>,
    /// How the ranks of an exchange find their senders. [default: nbx]
    #[arg(long, value_enum, ignore_case = true)]
    sources: Option<SourcesName>,
    /// Each rank sends --size bytes to this many nearest ranks on a ring. [default: 2 in an
    /// exchange, all in a shuffle]
    #[arg(long, value_name = "N", conflicts_with = "counts")]
    peers: Option<usize>,
    /// A shuffle goes in passes, through buffers of this size.
    #[arg(long, value_name = "SIZE", value_parser = units::size)]
    buffer: Option<usize>,
    /// The ranks along each axis of a halo's periodic grid. [default: as even as can be]
    #[arg(long, value_name = "N,N,...", value_delimiter = ',')]
    grid: Vec<usize>,
    /// The cells of f64 along each axis of a rank's block. [default: 16 on each of 2 axes]
    #[arg(long, value_name = "N,N,...", value_delimiter = ',')]
    block: Vec<usize>,
    /// The ghosts on each side of each axis. [default: 1]
    #[arg(long, value_name = "N")]
    width: Option<usize>,
    /// Whether a halo has the faces alone, or the edges and corners too. [default: star]
    #[arg(long, value_enum, ignore_case = true)]
    stencil: Option<StencilName>,
}

type Seen = std::result::Result<Option<RecordedOperation>, Error>;

fn within(count: Option<usize>, most: usize, what: &str) -> Result {
    match count {
        Some(count) if count <= most => Ok(()),
        _ => Err(format!("too big: more than {most} {what} in a pattern").into()),
    }
}

/// The bytes from each rank to each, where they are connected.
struct Traffic {
    ranks: usize,
    bytes: Vec<Option<usize>>,
}

impl Traffic {
    fn new(call: &Problem, peers: usize) -> Self {
        let ranks = call.ranks();
        let pair = |pair: usize| {
            let ahead = (pair % ranks + ranks - pair / ranks) % ranks;
            // The next rank, the one before, the next but one, and so on.
            let nearness = (2 * ahead).wrapping_sub(1).min(2 * (ranks - ahead));
            match &call.counts {
                Counts::Matrix(counts) => Some(counts[pair]).filter(|&count| count > 0),
                Counts::Uniform(count) if ahead > 0 && nearness <= peers => Some(*count),
                _ => None,
            }
        };
        let bytes = (0..ranks * ranks).map(|it| pair(it).map(|count| count * call.element_size));
        Self { ranks, bytes: bytes.collect() }
    }

    fn leaving(&self, comm: &Comm) -> impl Iterator<Item = Option<usize>> + Clone {
        self.bytes[comm.rank() as usize * self.ranks..][..self.ranks].iter().copied()
    }

    fn reaching(&self, comm: &Comm) -> impl Iterator<Item = Option<usize>> + Clone {
        self.bytes[comm.rank() as usize..].iter().step_by(self.ranks).copied()
    }

    fn total(&self, of: impl Fn(usize) -> usize) -> Option<usize> {
        self.bytes.iter().flatten().try_fold(0_usize, |sum, &bytes| sum.checked_add(of(bytes)))
    }
}

impl PatternArgs {
    /// Refuses the flags that do not describe `pattern`, or all of them.
    pub fn refuse_unless(&self, pattern: Option<Pattern>) -> Result {
        use Pattern::*;
        let flags: [(&[Pattern], &str, &[Flag]); 4] = [
            (
                &[Exchange],
                "an exchange",
                &[("--mode", self.mode.is_some()), ("--sources", self.sources.is_some())],
            ),
            (
                &[Exchange, Shuffle],
                "an exchange or a shuffle",
                &[("--peers", self.peers.is_some())],
            ),
            (&[Shuffle], "a shuffle", &[("--buffer", self.buffer.is_some())]),
            (
                &[Halo],
                "a halo",
                &[
                    ("--grid", !self.grid.is_empty()),
                    ("--block", !self.block.is_empty()),
                    ("--width", self.width.is_some()),
                    ("--stencil", self.stencil.is_some()),
                ],
            ),
        ];
        let others = flags.iter().filter(|(of, ..)| pattern.is_none_or(|it| !of.contains(&it)));
        others
            .into_iter()
            .try_for_each(|(_, name, flags)| refuse(flags, &format!("this is not {name}")))
    }

    /// `call` has the ranks, their nodes, and the sizes as those of an alltoallv.
    pub fn run(
        &self,
        pattern: Pattern,
        call: &Problem,
        selector: Selector,
    ) -> Result<RecordedOperation> {
        let ranks = call.ranks();
        within(Some(ranks), MOST_RANKS, "ranks")?;
        // With COLLECTA_RECORD set, this must not overwrite a job's record.
        let engine = Engine::builder().selector(selector).record("").check(false);
        let job = Simulator::new(ranks).topology(call.topology.clone()).engine(engine);
        let peers = self.peers.unwrap_or(if pattern == Pattern::Shuffle { ranks } else { 2 });
        let traffic = Traffic::new(call, peers);
        let (messages, bytes) = (traffic.total(|_| 1).unwrap_or(0), traffic.total(|bytes| bytes));
        let volume = format!("{messages} messages of {} bytes in all", bytes.unwrap_or(0));
        let (title, seen) = match pattern {
            Pattern::Exchange => {
                within(bytes, MOST_BYTES, "bytes")?;
                let mode = self.mode.unwrap_or(ModeName::PointToPoint);
                let sources = self.sources.unwrap_or(SourcesName::Nbx);
                let title =
                    format!("{} exchange ({}) of {volume}", name_of(mode), name_of(sources));
                (title, job.run(|comm| exchange(&comm, &traffic, mode, sources))?)
            }
            Pattern::Shuffle => {
                within(bytes, MOST_BYTES, "bytes")?;
                if let Some(buffer) = self.buffer.map(|buffer| buffer.max(1)) {
                    let longest = traffic.bytes.iter().flatten().max();
                    within(Some(longest.map_or(0, |it| it / buffer)), MOST_PASSES, "passes")?;
                    within(traffic.total(|bytes| bytes / buffer + 1), MOST_MESSAGES, "messages")?;
                    within(buffer.checked_mul(messages), MOST_BYTES, "bytes of buffers")?;
                }
                let passes = self.buffer.map(|buffer| format!(", in passes of {buffer} bytes"));
                let title = format!("shuffle of {volume}{}", passes.unwrap_or_default());
                (title, job.run(|comm| shuffle(&comm, &traffic, self.buffer))?)
            }
            Pattern::Halo => self.halo(&job, ranks)?,
        };
        // The other ranks' errors only repeat the cause.
        let mut errors = seen.iter().filter_map(|seen| seen.as_ref().err());
        if let Some(error) = errors.find(|error| error.kind() != ErrorKind::PeerFailed) {
            // The line of the call is this file's, and means nothing to the user.
            return Err(format!("{error:#}").into());
        }
        let operation = seen.into_iter().flatten().flatten().next().ok_or("the pattern failed")?;
        Ok(operation.untimed(&format!("{title}, on {ranks} ranks")))
    }

    fn halo(&self, job: &Simulator, ranks: usize) -> Result<(String, Vec<Seen>)> {
        let axes = [self.block.len(), self.grid.len()].into_iter().find(|&it| it > 0).unwrap_or(2);
        let block = if self.block.is_empty() { vec![16; axes] } else { self.block.clone() };
        let grid = match self.grid.is_empty() {
            true => Grid::balanced_shape(ranks as Rank, axes)?,
            false => self.grid.clone(),
        };
        let (width, stencil) = (self.width.unwrap_or(1), self.stencil.unwrap_or(StencilName::Star));
        let mut sides = block.iter().map(|side| side.checked_add(width.checked_mul(2)?));
        let cells = sides.try_fold(1_usize, |cells, side| cells.checked_mul(side?));
        within(cells.and_then(|it| it.checked_mul(ranks * size_of::<f64>())), MOST_BYTES, "bytes")?;
        if stencil == StencilName::Box {
            within(
                3_usize.checked_pow(axes as u32).and_then(|it| it.checked_mul(ranks)),
                MOST_MESSAGES,
                "messages",
            )?;
        }
        let title = format!(
            "{} halo of width {width} around blocks of {block:?} in a grid of {grid:?}",
            name_of(stencil)
        );
        let stencil = if stencil == StencilName::Box { Stencil::Box } else { Stencil::Star };
        let seen = job.run(|comm| {
            let grid = comm.grid(&grid)?;
            let halo = grid.halo(&block, &vec![width; axes], stencil);
            Ok(grid.comm().inspect(|| halo.exchange(vec![0_f64; cells.unwrap_or(0)]))?.1)
        })?;
        Ok((title, seen))
    }
}

fn exchange(comm: &Comm, traffic: &Traffic, mode: ModeName, sources: SourcesName) -> Seen {
    let senders =
        (0..).zip(traffic.reaching(comm)).filter_map(|(rank, bytes)| bytes.and(Some(rank)));
    let exchanger = comm.exchanger().mode(match mode {
        ModeName::PointToPoint => Mode::PointToPoint,
        ModeName::Collective => Mode::Collective,
        ModeName::Automatic => Mode::Automatic,
    });
    let exchanger = exchanger.sources(match sources {
        SourcesName::Nbx => Sources::Nbx,
        SourcesName::Allgather => Sources::Allgather,
        SourcesName::Given => Sources::Given(senders.collect()),
    });
    let messages =
        (0..).zip(traffic.leaving(comm)).filter_map(|(to, len)| Some((to, vec![0_u8; len?])));
    Ok(comm.inspect(|| exchanger.exchange(Vec::from_iter(messages)))?.1)
}

fn shuffle(comm: &Comm, traffic: &Traffic, buffer: Option<usize>) -> Seen {
    let sides = [Vec::from_iter(traffic.leaving(comm)), Vec::from_iter(traffic.reaching(comm))];
    let [outgoing, incoming] =
        sides.each_ref().map(|side| Vec::from_iter(side.iter().map(Option::is_some)));
    let [sent, received] =
        sides.map(|side| Vec::from_iter(side.into_iter().map(Option::unwrap_or_default)));
    let shuffle = comm.shuffle(&outgoing, &incoming).wait()?;
    let Some(buffer) = buffer else {
        let [send, recv] = [&sent, &received].map(|counts| vec![0_u8; counts.iter().sum()]);
        return Ok(comm.inspect(|| shuffle.alltoallv(send, recv, &sent, &received))?.1);
    };
    let iterators = sent.iter().map(|&bytes| std::iter::repeat_n(0_u8, bytes));
    Ok(comm.inspect(|| shuffle.passes(buffer, iterators, (), |(), _, _| {}))?.1)
}
