//! A schedule compiled for one communicator: checked once, and laid out to be run many times.

mod blueprint;
mod cache;
mod channels;
mod elastic;
mod fusion;
mod step;
mod tape;

use std::sync::atomic::{AtomicU64, Ordering};

pub(crate) use blueprint::{Agreement, Blueprint};
pub(super) use cache::{PlanCache, PlanKey, PlanRequest, Way};
pub(super) use channels::Channel;
pub(super) use elastic::Draw;
use elastic::Elastic;
pub(crate) use elastic::{Extent, Lengths};
pub(super) use step::{Envelope, Fused, PlannedStep, Receiving, Room, Sending, Span, Task};
use tape::Tape;
pub(super) use tape::{TAPE_SCRATCH, TapeStep};

use super::call::{Call, Kind, hash};
use super::group::Group;
use crate::Error;
use crate::analysis::check_local;
use crate::schedule::{
    Action, BufferId, Callback, Packing, Routine, Schedule, SendMode, Source, Target,
};
use crate::transport::{Flags, Link, ProcessId, Terms};

/// An exchange's receive of any number of messages, until a step completes.
#[derive(Clone, Copy)]
pub(super) struct Listener {
    pub step: u32,
    pub until: u32,
}

/// What an operation must bring to run a plan.
#[derive(Clone, Copy, Default)]
pub(super) struct Needs {
    pub input_len: usize,
    pub output_len: usize,
    pub scratch_len: usize,
    /// The size of the elements to reduce.
    pub operator: Option<usize>,
    pub callback: bool,
    pub mail: bool,
}

/// Only [`Plan::compile`] makes one, and nothing changes it while an operation has it.
#[derive(Clone)]
pub(super) struct Plan {
    /// The schedule as given. The cache knows it by its address, which is not reused while this is kept.
    pub source: Schedule,
    /// The schedule as run, with packing. That of an elastic plan has the lengths that it was drawn for.
    schedule: Schedule,
    /// How far packing moved the given steps.
    pub shift: usize,
    /// Its fingerprint covers the call's element type and operator too.
    pub agreement: Agreement,
    pub steps: Vec<PlannedStep>,
    /// The steps that have something to do at the start.
    pub roots: Vec<u32>,
    pub listener: Option<Listener>,
    pub needs: Needs,
    pub lone_operand: bool,
    tape: Option<Tape>,
    elastic: Option<Elastic>,
    /// The call that it was compiled for, without its label.
    pub call: Call,
    /// A hash of that call, its size and its algorithm.
    pub likeness: u64,
    /// No other plan of this process has it.
    serial: u64,
    /// By ascending process.
    channels: Vec<Channel>,
}

impl Plan {
    /// The plan for a call, which is elastic if it may be and can be. `real` is its schedule.
    pub fn for_request(
        (real, draw): (Blueprint, Draw<'_>),
        request: &PlanRequest<'_>,
        (call, packing, group): (&Call, Packing, &Group),
    ) -> Result<Self, Error> {
        let compile =
            |blueprint| Ok(Self::compile(blueprint, call, packing, group)?.with_tape(group));
        let lengths = (&request.extent, request.outgoing);
        match request.extent.lengths {
            _ if real.is_rigid => compile(real),
            Lengths::Fixed => compile(real),
            Lengths::OfMail => Self::elastic(&real, lengths, draw, compile).ok_or_else(|| {
                Error::argument("the exchange's schedule does not fit its messages")
            }),
            _ => Self::elastic(&real, lengths, draw, compile).map_or_else(|| compile(real), Ok),
        }
    }

    pub fn compile(
        blueprint: Blueprint,
        call: &Call,
        packing: Packing,
        group: &Group,
    ) -> Result<Self, Error> {
        let Blueprint { schedule: source, mut agreement, lone_operand, .. } = blueprint;
        let (schedule, shift) = check(&source, packing, group)?;
        agreement.fingerprint ^= call.signature();
        let (channels, envelopes) =
            channels::number_messages(&schedule, &agreement, call.shared_root(), group);
        let (fusions, shape) = (fusion::find_fusions(&schedule), schedule.shape());
        let has =
            |test: fn(&Action) -> bool| schedule.steps().iter().any(|step| test(&step.action));
        let reduces = has(|action| matches!(action, Action::Reduce { .. }));
        let callback = has(|action| matches!(action, Action::Callback(Callback::User { .. })));
        let mail = has(|action| matches!(action, Action::Recv { into: Target::Inbox, .. }))
            || !shape.message_lens.is_empty();
        // Selected cells, such as a halo's, have mostly just been written, and frames read them best.
        let may_swap =
            !reduces && !packing.input && has(|action| matches!(action, Action::Recv { .. }));

        let (mut steps, mut roots, mut listener) =
            (Vec::<PlannedStep>::with_capacity(fusions.len()), Vec::new(), None);
        for (id, step) in schedule.steps().iter().enumerate() {
            let is_first = step.after.is_empty();
            let task = match (&step.action, envelopes[id]) {
                (&Action::Send { to, data, mode }, Some(envelope)) => Task::Send(Sending {
                    envelope,
                    data: data.into(),
                    synchronous: mode != SendMode::Standard,
                    swaps: may_swap && is_first && data.buffer != BufferId::Scratch,
                    stages_from: stages_from(&group.link(to)),
                }),
                (&Action::Recv { from: Source::Rank(rank), into }, Some(envelope)) => {
                    let (fused, link) = (fusions[id], group.link(rank));
                    let (room, invites_from) = match into {
                        // A tagged message has no number by which to invite it.
                        Target::Exact(region) if call.kind.is_message() => {
                            (Room::Exact(region.into()), usize::MAX)
                        }
                        Target::Exact(region) => {
                            (Room::Exact(region.into()), link.invites_from(fused.is_some()))
                        }
                        Target::AtMost(region) => (Room::AtMost(region.into()), usize::MAX),
                        Target::Inbox => (Room::Inbox, usize::MAX),
                    };
                    let stages_from = stages_from(&link);
                    Task::Receive(Receiving { envelope, room, fused, invites_from, stages_from })
                }
                (Action::Recv { from: Source::Anyone, .. }, _) if call.kind != Kind::RECV => {
                    return Err(Error::argument(
                        "only `recv_any` can receive one message from anyone",
                    ));
                }
                (Action::Recv { from: Source::Anyone, .. }, _) => {
                    let (peer, terms, fingerprint) =
                        (group.process(group.rank), Terms::default(), agreement.fingerprint);
                    let envelope =
                        Envelope { peer, terms, index: 0, fingerprint, flags: Flags::empty() };
                    let (invites_from, stages_from) = (usize::MAX, usize::MAX);
                    Task::Receive(Receiving {
                        envelope,
                        room: Room::Inbox,
                        fused: None,
                        invites_from,
                        stages_from,
                    })
                }
                (&Action::Recv { from: Source::AnyoneUntil(until), .. }, _) => {
                    listener = Some(Listener { step: id as u32, until: until.0 as u32 });
                    Task::Listen
                }
                (&Action::Copy { from, to }, _) => Task::Copy { from: from.into(), to: to.into() },
                (&Action::Reduce { left, right, into }, _) => {
                    Task::Reduce { left: left.into(), right: right.into(), into: into.into() }
                }
                (&Action::Callback(Callback::Routine { ref routine, from, into }), _) => {
                    Task::Routine {
                        from: from.into(),
                        into: into.into(),
                        moved: routine.size().moved,
                    }
                }
                (Action::Callback(Callback::CheckLength { .. }), _) => Task::CheckLength,
                (&Action::Callback(Callback::User { id: number, data }), _) => {
                    // A packed send buffer lies in scratch, but unordered steps may still read it.
                    let writable = source.steps()[id - shift].action.writes().is_some();
                    Task::Callback { id: number, data: data.into(), writable }
                }
                (Action::Barrier | Action::Send { .. } | Action::Recv { .. }, _) => Task::Barrier,
            };
            step.after.iter().for_each(|earlier| steps[earlier.0].successors.push(id as u32));
            let starts_posted = is_first
                && matches!(task, Task::Receive(it) if task.message_len() < it.invites_from);
            roots.extend((is_first && !starts_posted).then_some(id as u32));
            let dependencies = step.after.len() as u32;
            steps.push(PlannedStep { task, dependencies, starts_posted, successors: Vec::new() });
        }
        let needs = Needs {
            input_len: shape.input_len,
            output_len: shape.output_len,
            scratch_len: shape.scratch_len,
            operator: reduces.then_some(shape.element_size),
            callback,
            mail,
        };
        static COMPILED: AtomicU64 = AtomicU64::new(0);
        Ok(Self {
            serial: COMPILED.fetch_add(1, Ordering::Relaxed),
            tape: None,
            elastic: None,
            call: Call { label: None, ..*call },
            likeness: agreement.likeness(call),
            source,
            schedule,
            shift,
            agreement,
            steps,
            roots,
            listener,
            needs,
            lone_operand,
            channels,
        })
    }

    /// The same plan with a tape, if it can have one.
    fn with_tape(self, group: &Group) -> Self {
        let has_operator = match self.call.operator {
            Some(operator) => {
                operator.builtin().is_some()
                    && self.schedule.shape().element_size == self.call.element.size
            }
            None => self.needs.operator.is_none(),
        };
        let fits = has_operator && self.needs.scratch_len <= TAPE_SCRATCH && !self.lone_operand;
        let link_of = |step: usize| self.action(step as u32).peer().map(|rank| group.link(rank));
        Self { tape: fits.then(|| tape::record(&self.steps, link_of)).flatten(), ..self }
    }

    #[inline(always)]
    pub fn task(&self, step: u32) -> &Task {
        &self.steps[step as usize].task
    }

    /// Its steps in one order, if they are all short.
    #[inline(always)]
    pub fn tape(&self) -> Option<&[TapeStep]> {
        self.tape.as_ref().filter(|tape| tape.is_short).map(|tape| &*tape.steps)
    }

    #[inline(always)]
    pub fn is_elastic(&self) -> bool {
        self.elastic.is_some()
    }

    /// The schedule as it runs. That of an elastic plan is made anew.
    pub fn schedule(&self) -> Schedule {
        self.elastic
            .as_ref()
            .map_or_else(|| self.schedule.clone(), |it| it.schedule(&self.schedule))
    }

    /// Stands for the plan with its present lengths.
    #[inline]
    pub fn identity(&self) -> u64 {
        self.elastic.as_ref().map_or(self.serial, |it| hash((self.serial, it.lengths())))
    }

    /// A step's action as it runs.
    pub fn action_as_run(&self, step: u32) -> Action {
        let drawn = self.action(step);
        self.elastic.as_ref().map_or_else(|| drawn.clone(), |elastic| elastic.action(drawn))
    }

    /// A step's action as it was drawn, which may be with other lengths.
    pub fn action(&self, step: u32) -> &Action {
        &self.schedule.steps()[step as usize].action
    }

    #[inline(always)]
    pub fn channel_to(&self, peer: ProcessId) -> Option<&Channel> {
        if let [only] = &self.channels[..] {
            return (only.peer == peer).then_some(only);
        }
        let position = self.channels.binary_search_by_key(&peer, |channel| channel.peer).ok()?;
        Some(&self.channels[position])
    }

    /// The code of a routine step.
    #[inline]
    pub fn routine(&self, step: u32) -> Option<&Routine> {
        match self.action(step) {
            Action::Callback(Callback::Routine { routine, .. }) => Some(routine),
            _ => None,
        }
    }

    pub fn describe(&self, step: u32) -> String {
        let action = self.action_as_run(step);
        match action.reads().chain(action.writes()).next().filter(|region| !region.is_empty()) {
            Some(region) => {
                format!("step {step} ({action}) of {}", self.call.amount(region.len as u64))
            }
            None => format!("step {step} ({action})"),
        }
    }

    /// About the memory that it takes, with its schedules.
    fn bytes(&self) -> usize {
        let step = size_of::<PlannedStep>()
            + size_of::<TapeStep>()
            + 2 * size_of::<crate::schedule::Step>();
        let routines = (0..self.steps.len()).filter_map(|step| self.routine(step as u32));
        let held: usize = routines.map(|routine| routine.size().held).sum();
        held + self.elastic.as_ref().map_or(0, Elastic::bytes)
            + size_of::<Self>()
            + self.steps.len() * step
            + self.channels.len() * size_of::<Channel>()
    }
}

/// The length from which a message may be invited, or taken in bulk, whatever its receive.
fn stages_from(link: &Link) -> usize {
    link.invites_from(false).min(link.invites_from(true))
}

/// The one check that the engine's use of raw memory rests on, whoever wrote the schedule. Returns
/// the schedule with its packing, and how far that moved the steps.
fn check(schedule: &Schedule, packing: Packing, group: &Group) -> Result<(Schedule, usize), Error> {
    let (rank, ranks) = (schedule.shape().rank, schedule.shape().ranks);
    if (rank, ranks) != (group.rank, group.size) {
        return Err(Error::argument(format_args!(
            "the schedule is for rank {rank} of {ranks}, and this is rank {} of {}",
            group.rank, group.size
        )));
    }
    check_local(schedule).map_err(|fault| {
        Error::argument(format_args!("the schedule is not safe to run: {fault}"))
    })?;
    let (packed, shift) = schedule.packed(packing);
    let counts = [packed.steps().len(), packed.shape().message_lens.len()];
    if packed.shape().scratch_len > isize::MAX as usize
        || counts.iter().any(|&n| n > i32::MAX as usize)
    {
        return Err(Error::argument(
            "the schedule has more steps or scratch than can be addressed",
        ));
    }
    Ok((packed, shift))
}
