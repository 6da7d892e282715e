//! The flags that describe one call of a collective, and the file that can take their place.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use clap::ValueEnum;
use collecta::algorithms::{Collective, Counts, LinkClass, PlanError, Problem, Topology};
use collecta::analysis::ScheduleFile;
use collecta::record::{Record, RecordedOperation};
use collecta::select::{Rules, Selector};

use crate::pattern::{Pattern, PatternArgs};
use crate::unused::{Flag, refuse};
use crate::{Result, units};

const DEFAULT_SIZE: usize = 1024;

/// What a subcommand works on.
#[derive(Clone)]
pub enum Subject {
    Collective(Collective),
    Pattern(Pattern),
    File(PathBuf),
    Record(PathBuf),
}

impl Subject {
    pub const NAME: &str = "COLLECTIVE|PATTERN|FILE|DIR";

    pub fn parse(text: &str) -> std::result::Result<Self, String> {
        match (text.parse(), Pattern::from_str(text, true)) {
            (Ok(collective), _) => Ok(Self::Collective(collective)),
            (_, Ok(pattern)) => Ok(Self::Pattern(pattern)),
            _ if text.ends_with('/') || Path::new(text).is_dir() => Ok(Self::Record(text.into())),
            _ if text.ends_with(".collecta") => {
                Err("this is one rank's part of a record; give its folder".to_owned())
            }
            _ if text.contains(['.', '/']) || Path::new(text).exists() => {
                Ok(Self::File(text.into()))
            }
            (Err(unknown), _) => Err(format!(
                "{unknown}; the patterns are exchange, shuffle and halo; and no file or folder has this name"
            )),
        }
    }
}

#[derive(clap::Args, Default, PartialEq)]
#[command(next_help_heading = "Call")]
pub struct CallArgs {
    /// Use this algorithm. `collecta list` has the names.
    #[arg(long, short, value_name = "NAME")]
    pub algorithm: Option<String>,
    /// The number of ranks.
    #[arg(long, short = 'p', value_name = "N")]
    pub ranks: Option<usize>,
    /// The bytes in the buffer, or in each block of a gather, scatter, allgather, alltoall or
    /// reduce-scatter: 512, 64KiB, 1.5MB. [default: 1KiB]
    #[arg(long, short = 'n', value_parser = units::size, requires = "ranks")]
    size: Option<usize>,
    /// The elements of each rank, or of each pair (row by row) in alltoallv, alltoallw, an exchange
    /// and a shuffle.
    #[arg(long, value_name = "N,N,...", value_delimiter = ',')]
    #[arg(conflicts_with = "size", requires = "ranks")]
    counts: Vec<usize>,
    /// The bytes in one element. [default: 1; in a reduction 8, or 4, 2 or 1 to divide the size]
    #[arg(long, value_name = "SIZE", value_parser = units::size, requires = "ranks")]
    element_size: Option<usize>,
    /// The root. [default: 0]
    #[arg(long, value_name = "RANK", requires = "ranks")]
    root: Option<usize>,
    /// Fill each node with this many consecutive ranks. [default: all on one node]
    #[arg(long, value_name = "N", requires = "ranks")]
    ranks_per_node: Option<std::num::NonZeroUsize>,
    /// The links between nodes, which set the segments and some choices of the rules: fabric,
    /// ethernet or slow. [default: fabric]
    #[arg(long, value_name = "CLASS", requires = "ranks")]
    link_class: Option<LinkClass>,
    /// The operator is not commutative.
    #[arg(long, requires = "ranks")]
    ordered: bool,
    /// The call is in place.
    #[arg(long, requires = "ranks")]
    in_place: bool,
    #[command(flatten)]
    pattern: PatternArgs,
}

impl CallArgs {
    /// The call of `collective`. `per_node` applies if the flags do not place the ranks.
    pub fn problem(&self, collective: Collective, per_node: Option<usize>) -> Result<Problem> {
        self.pattern.refuse_unless(None)?;
        self.sized(collective, per_node)
    }

    /// The pattern as it runs on simulated ranks, whose stages the `selector` chooses.
    pub fn pattern(
        &self,
        pattern: Pattern,
        per_node: Option<usize>,
        selector: Selector,
    ) -> Result<RecordedOperation> {
        self.pattern.refuse_unless(Some(pattern))?;
        let others = [
            ("--algorithm", self.algorithm.is_some()),
            ("--root", self.root.is_some()),
            ("--ordered", self.ordered),
            ("--in-place", self.in_place),
        ];
        refuse(&others, "a pattern has flags of its own (see --help)")?;
        if pattern == Pattern::Halo {
            refuse(&self.data_flags(), "--block gives the size of a halo")?;
        }
        self.pattern.run(pattern, &self.sized(Collective::Alltoallv, per_node)?, selector)
    }

    fn sized(&self, collective: Collective, per_node: Option<usize>) -> Result<Problem> {
        let ranks = self.ranks.ok_or("give the number of ranks, as in --ranks 8")?;
        if self.root.is_some() && !collective.has_root() {
            return Err(format!("{collective} has no root").into());
        }
        if self.ordered && !collective.reduces() {
            return Err(format!("{collective} has no operator to be --ordered").into());
        }
        if collective == Collective::Barrier {
            refuse(&self.data_flags(), "barrier has no data")?;
        }
        let size = self.size.unwrap_or(DEFAULT_SIZE);
        let natural = if collective.reduces() { 1 << size.trailing_zeros().min(3) } else { 1 };
        let element_size = self.element_size.unwrap_or(natural);
        let per_node = self.ranks_per_node.map(usize::from).or(per_node).unwrap_or(ranks);
        let problem = Problem::new(collective, ranks)
            .topology(
                Topology::blocked(ranks, per_node).with_link(self.link_class.unwrap_or_default()),
            )
            .root(self.root.unwrap_or(0))
            .element_size(element_size)
            .counts(self.counts(collective, size, element_size)?)
            .commutative(!self.ordered)
            .in_place(self.in_place);
        problem.validate()?;
        Ok(problem)
    }

    fn counts(&self, collective: Collective, size: usize, element_size: usize) -> Result<Counts> {
        let count = size.checked_div(element_size).ok_or(PlanError::EmptyElement)?;
        match (self.counts.as_slice(), collective) {
            ([], _) if size.is_multiple_of(element_size) => Ok(Counts::Uniform(count)),
            ([], _) => Err(format!(
                "a --size of {size} bytes is not a whole number of {element_size}-byte elements"
            )
            .into()),
            (all, Collective::Alltoallv | Collective::Alltoallw) => Ok(Counts::Matrix(all.into())),
            (all, _) => Ok(Counts::PerRank(all.into())),
        }
    }

    fn data_flags(&self) -> [Flag; 4] {
        [
            ("--size", self.size.is_some()),
            ("--counts", !self.counts.is_empty()),
            ("--element-size", self.element_size.is_some()),
            ("--in-place", self.in_place),
        ]
    }

    /// clap waives `requires = "ranks"` beside a flag that conflicts with `--ranks`, as a sweep's do.
    pub fn refuse_for_sweep(&self) -> Result {
        self.pattern.refuse_unless(None)?;
        let others = [
            ("--root", self.root.is_some()),
            ("--ranks-per-node", self.ranks_per_node.is_some()),
            ("--link-class", self.link_class.is_some()),
            ("--ordered", self.ordered),
        ];
        refuse(&[&self.data_flags()[..], &others].concat(), "a sweep chooses its own calls")
    }

    /// Reads a schedule file, which leaves nothing for these flags to say.
    pub fn load(&self, path: &Path) -> Result<ScheduleFile> {
        self.pattern.refuse_unless(None)?;
        if *self != Self::default() {
            return Err("a file holds its own call; leave out --ranks and --algorithm".into());
        }
        Ok(ScheduleFile::load(path)?)
    }

    /// The same for a record.
    pub fn open(&self, folder: &Path) -> Result<Record> {
        self.pattern.refuse_unless(None)?;
        if *self != Self::default() {
            return Err("a record holds its own calls; leave out --ranks and --algorithm".into());
        }
        Ok(Record::open(folder)?)
    }
}

/// Tells of a record's missing, damaged and foreign files, beside whatever is shown of it.
pub fn warn_of(record: &Record) {
    record.warnings().for_each(|warning| drop(writeln!(io::stderr(), "warning: {warning}")));
}

/// The placement that a file states, or else `per_node` ranks on each node, or else one node.
pub fn topology_of(file: &ScheduleFile, per_node: Option<usize>) -> Topology {
    match file.problem() {
        Some(problem) if problem.topology.nodes() > 1 => problem.topology.clone(),
        _ => Topology::blocked(file.ranks(), per_node.unwrap_or(file.ranks())),
    }
}

/// The name of a file's schedules, and the problem that they solve.
pub fn caption_of(file: &ScheduleFile, path: &Path) -> String {
    let name = file.name().map_or_else(|| path.display().to_string(), str::to_owned);
    match file.problem() {
        Some(problem) => format!("{name}: {problem}"),
        None => name,
    }
}

#[derive(clap::Args)]
pub struct RulesArgs {
    /// The rules that choose the algorithm: default, mpich or a file. [default: $COLLECTA_RULES]
    #[arg(long, value_name = "NAME|FILE")]
    rules: Option<PathBuf>,
}

impl RulesArgs {
    /// The selector that a program would have in this environment, with these rules.
    pub fn selector(&self) -> Result<Selector> {
        Ok(match &self.rules {
            Some(name) => Selector::new(Rules::named(name)?).force_from_env()?,
            None => Selector::from_env()?,
        })
    }

    pub fn refuse_if_forced(&self, call: &CallArgs) -> Result {
        let both = self.rules.is_some() && call.algorithm.is_some();
        refuse(&[("--rules", both)], "--algorithm leaves the rules nothing to choose")
    }

    pub fn refuse_for_file(&self) -> Result {
        self.rules
            .as_ref()
            .map_or(Ok(()), |_| Err("a file holds its own schedules; leave out --rules".into()))
    }
}
