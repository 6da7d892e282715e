//! One exchange, as the stages that its mode and its sources call for.
//!
//! ```text
//! [census] ─┬─ nbx
//!           ├─ [destinations] ─ direct
//!           └─ sizes ─ blocks
//! ```

use std::iter::repeat_n;

use bytemuck::{Pod, bytes_of, cast_slice, cast_slice_mut};
use mpi::Rank;

use super::census::Census;
use super::mailbox::{Mailbox, allocate};
use super::options::Options;
use super::packed::{PackedMessages, Sizes};
use super::report::ExchangeReport;
use super::{Mode, Sources, arguments, schedules};
use crate::algorithms::{Collective, Counts, Problem};
use crate::comm::{Planner, check_element};
use crate::engine::{Agreement, Program, Stage, hash};
use crate::{Comm, Error, op};

/// The stage that is running, with the memory that it borrows.
enum ExchangeStage<T> {
    Start,
    Refused(Error),
    /// Into one entry for each rank, or one for all together.
    Census(Vec<Census>),
    Destinations {
        own: Vec<Rank>,
        lists: Vec<Rank>,
        counts: Vec<usize>,
    },
    Sizes(Sizes),
    Blocks(PackedMessages<T>),
    PointToPoint,
}

/// The next stage, still without its memory, unless the exchange is over.
type Next<T> = Result<Option<(Stage<'static>, ExchangeStage<T>)>, Error>;

pub(super) struct ExchangeProgram<T> {
    planner: Planner,
    options: Options,
    mode: Mode,
    /// A digest of what all ranks' calls must have in common.
    terms: u64,
    /// The messages for other ranks, by ascending destination.
    outgoing: Vec<(usize, Vec<T>)>,
    census: Census,
    total_messages: Option<usize>,
    mailbox: Mailbox<T>,
    report: Option<ExchangeReport>,
    phase: ExchangeStage<T>,
}

impl<T: Pod + Send> ExchangeProgram<T> {
    pub fn new(
        comm: &Comm,
        options: &Options,
        codec: &'static str,
        messages: Result<Vec<(Rank, Vec<T>)>, Error>,
        mailbox: Mailbox<T>,
    ) -> Self {
        let mut exchange = Self {
            planner: Planner::new(comm),
            options: options.clone(),
            mode: options.mode,
            terms: 0,
            outgoing: Vec::new(),
            census: Census::default(),
            total_messages: None,
            mailbox,
            report: None,
            phase: ExchangeStage::Start,
        };
        if let Err(error) = messages.and_then(|messages| exchange.accept(comm, messages)) {
            exchange.phase = ExchangeStage::Refused(error);
        }
        exchange.terms = hash((codec, size_of::<T>(), exchange.mode, options.sources.name()));
        exchange
    }

    /// The mode, and the messages of all ranks if they were counted.
    pub fn summary(&self) -> (Mode, Option<usize>) {
        (self.mode, self.total_messages)
    }

    /// Checks the call, and delivers the message for this rank.
    fn accept(&mut self, comm: &Comm, messages: Vec<(Rank, Vec<T>)>) -> Result<(), Error> {
        comm.check_unforced().and(check_element::<T>())?;
        arguments::check(comm, &self.options, messages.iter().map(|&(to, _)| to).collect())?;
        let sizes = messages.iter().map(|(to, message)| (*to as usize, size_of_val(&message[..])));
        self.report = ExchangeReport::begin(comm, self.options.sources.name(), sizes);
        for (to, message) in messages {
            let (to, bytes) = (to as usize, size_of_val(&message[..]));
            if to == self.planner.rank {
                self.mailbox.admit(to, bytes)?;
                self.mailbox.put(to, message);
                self.census.to_self += 1;
            } else {
                self.outgoing.push((to, message));
                self.census.to_others += 1;
                self.census.bytes += bytes as u64;
            }
        }
        self.outgoing.sort_unstable_by_key(|&(to, _)| to);
        Ok(())
    }

    /// The other ranks among the given sources, ascending.
    fn given_sources(&self) -> Option<Vec<usize>> {
        let Sources::Given(sources) = &self.options.sources else { return None };
        let ranks = sources.iter().map(|&rank| rank as usize);
        let mut others: Vec<_> = ranks.filter(|&rank| rank != self.planner.rank).collect();
        others.sort_unstable();
        Some(others)
    }

    fn start(&mut self) -> Next<T> {
        match (&self.options.sources, self.mode) {
            (Sources::Allgather, _) => {
                let problem = self.planner.problem::<Census>(Collective::Allgather).count(1);
                let all = vec![Census::default(); self.planner.ranks()];
                self.catalogued(&problem, ExchangeStage::Census(all))
            }
            (Sources::Nbx, Mode::Automatic) => {
                let words = size_of::<Census>() / size_of::<u64>();
                let problem = self.planner.problem::<u64>(Collective::Allreduce).count(words);
                self.catalogued(&problem, ExchangeStage::Census(vec![self.census]))
            }
            (_, Mode::Collective) => self.swap_sizes(),
            // With the sources known, the collective mode sends the same messages and more.
            _ => self.point_to_point(self.given_sources()),
        }
    }

    fn after_census(&mut self, parts: &[Census]) -> Next<T> {
        let total = Census::total(parts);
        self.total_messages = Some(total.messages());
        if self.mode == Mode::Automatic {
            self.mode = total.best_mode(self.planner.ranks());
        }
        match (&self.options.sources, self.mode) {
            _ if total.to_others == 0 => Ok(None),
            (_, Mode::Collective) => self.swap_sizes(),
            (Sources::Allgather, _) => self.gather_destinations(parts),
            _ => self.point_to_point(None),
        }
    }

    fn gather_destinations(&self, parts: &[Census]) -> Next<T> {
        let counts: Vec<_> = parts.iter().map(|part| part.to_others as usize).collect();
        let problem = self.planner.problem::<Rank>(Collective::Allgatherv);
        let problem = problem.counts(Counts::PerRank(counts[..].into()));
        let own = self.outgoing.iter().map(|&(to, _)| to as Rank).collect();
        let lists = allocate(counts.iter().sum())?;
        self.catalogued(&problem, ExchangeStage::Destinations { own, lists, counts })
    }

    fn sources_in(&self, lists: &[Rank], counts: &[usize]) -> Vec<usize> {
        let senders = counts.iter().enumerate().flat_map(|(from, &count)| repeat_n(from, count));
        let me = self.planner.rank as Rank;
        senders.zip(lists).filter_map(|(from, &to)| (to == me).then_some(from)).collect()
    }

    /// By NBX if the sources are unknown.
    fn point_to_point(&mut self, sources: Option<Vec<usize>>) -> Next<T> {
        self.mode = Mode::PointToPoint;
        let sizes = self.outgoing.iter().map(|(to, message)| (*to, size_of_val(&message[..])));
        let (builder, sizes) = (self.planner.builder(), sizes.collect::<Vec<_>>());
        let window = self.options.max_pending;
        let (name, schedule) = match sources {
            Some(sources) => ("direct", schedules::direct(builder, &sizes, &sources, window)),
            None => ("nbx", schedules::nbx(builder, &sizes, window)),
        };
        let agreement = Agreement { algorithm: Some(name), ..Agreement::on(self.terms) };
        let stage = Stage { agreement, ..Stage::new(schedule) };
        Ok(Some((stage, ExchangeStage::PointToPoint)))
    }

    fn swap_sizes(&self) -> Next<T> {
        let problem = self.planner.problem::<u64>(Collective::Alltoall).count(1);
        self.catalogued(
            &problem,
            ExchangeStage::Sizes(Sizes::new(self.planner.ranks(), &self.outgoing)),
        )
    }

    fn swap_blocks(&mut self, sizes: &Sizes) -> Next<T> {
        if let Some(given) = self.given_sources() {
            let found: Vec<_> = sizes.incoming().map(|(from, _)| from).collect();
            arguments::check_sources(&given, &found)?;
        }
        let blocks =
            PackedMessages::pack(std::mem::take(&mut self.outgoing), sizes, &self.mailbox)?;
        let problem = self.planner.problem::<T>(Collective::Alltoallv).counts(sizes.counts());
        self.catalogued(&problem, ExchangeStage::Blocks(blocks))
    }

    fn catalogued(&self, problem: &Problem, phase: ExchangeStage<T>) -> Next<T> {
        Ok(Some((self.planner.stage(problem, self.terms)?, phase)))
    }

    /// Gives a stage the memory of the present phase.
    fn equip<'a>(&'a mut self, mut stage: Stage<'a>) -> Stage<'a> {
        match &mut self.phase {
            ExchangeStage::Start | ExchangeStage::Refused(_) => {}
            ExchangeStage::Census(parts) => {
                stage.output = cast_slice_mut(parts);
                if self.options.sources == Sources::Allgather {
                    stage.input = bytes_of(&self.census);
                } else {
                    stage.operator = Some(op::erase::<u64, _>(op::Sum));
                }
            }
            ExchangeStage::Destinations { own, lists, .. } => {
                (stage.input, stage.output) = (cast_slice(own), cast_slice_mut(lists));
            }
            ExchangeStage::Sizes(sizes) => (stage.input, stage.output) = sizes.buffers(),
            ExchangeStage::Blocks(blocks) => (stage.input, stage.output) = blocks.buffers(),
            ExchangeStage::PointToPoint => {
                stage.messages = self.outgoing.iter().map(|(_, data)| cast_slice(data)).collect();
                stage.inbox = Some(Box::new(self.mailbox.clone()));
            }
        }
        stage
    }
}

impl<T: Pod + Send> Program for ExchangeProgram<T> {
    fn next_stage(&mut self) -> Result<Option<Stage<'_>>, Error> {
        let next = match std::mem::replace(&mut self.phase, ExchangeStage::Start) {
            ExchangeStage::Refused(error) => Err(error),
            ExchangeStage::Start => self.start(),
            ExchangeStage::Census(parts) => self.after_census(&parts),
            ExchangeStage::Destinations { lists, counts, .. } => {
                self.point_to_point(Some(self.sources_in(&lists, &counts)))
            }
            ExchangeStage::Sizes(sizes) => self.swap_blocks(&sizes),
            ExchangeStage::Blocks(blocks) => blocks.unpack(&self.mailbox).map(|()| None),
            ExchangeStage::PointToPoint => Ok(None),
        };
        if let Some((stage, phase)) = next? {
            self.phase = phase;
            return Ok(Some(self.equip(stage)));
        }
        self.outgoing.clear();
        if let Some(report) = self.report.take() {
            report.end(self.planner.engine.driver().now(), self.mode, &self.mailbox.delivered());
        }
        Ok(None)
    }
}
