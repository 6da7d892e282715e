//! A schedule compiled for one communicator: checked once, and laid out to be run many times.

use std::collections::BTreeMap;

use super::group::Group;
use super::identity::{Agreement, Call};
use super::operation::StepRun;
use crate::Error;
use crate::analysis::check_local;
use crate::schedule::{
    Action, BufferId, Callback, Hazards, Packing, Region, Schedule, SendMode, Source, StepId,
    Target,
};
use crate::transport::ProcessId;

/// A schedule, and what else the engine needs to compile it.
pub(crate) struct Blueprint {
    pub schedule: Schedule,
    pub agreement: Agreement,
    /// Whether the output is a reduction of one operand, which no reduce step has touched.
    pub lone_operand: bool,
}

impl Blueprint {
    pub fn new(schedule: Schedule, agreement: Agreement) -> Self {
        Self { schedule, agreement, lone_operand: false }
    }
}

/// The announced messages between this rank and one peer, as steps in the order of their numbers.
pub(super) struct Channel {
    pub peer: ProcessId,
    /// What the messages carry, both ways.
    pub fingerprint: u32,
    pub sends: Vec<u32>,
    pub recvs: Vec<u32>,
    /// What [`Header::total`](crate::transport::Header::total) says to the peer.
    pub total_out: u64,
    /// What it must say from the peer, if that is known.
    pub total_in: Option<u64>,
}

/// What the engine knows about a step beyond its action.
#[derive(Clone, Default)]
pub(super) struct Links {
    pub successors: Vec<u32>,
    /// For a send or a receive with one peer, its place in [`Plan::channels`].
    pub channel: u32,
    /// For a send, its number in the channel.
    pub index: u32,
    /// For a receive, the reduce step that alone reads it, and so can read the frames instead.
    pub fused: Option<u32>,
}

/// A receive from anyone.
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
    /// Whether it needs a callback, an inbox or messages.
    pub extras: bool,
    pub callback: bool,
    pub inbox: bool,
}

pub(super) struct Plan {
    /// The schedule as given. Keeping it also lets its address go on naming it.
    pub source: Schedule,
    /// The schedule as run, with packing.
    pub schedule: Schedule,
    /// How far packing moved the given steps.
    pub shift: usize,
    pub agreement: Agreement,
    pub links: Vec<Links>,
    /// By ascending process.
    pub channels: Vec<Channel>,
    pub listener: Option<Listener>,
    /// The state of each step at the start.
    pub initial: Vec<StepRun>,
    /// The steps that have something to do at the start.
    pub roots: Vec<u32>,
    pub needs: Needs,
    pub lone_operand: bool,
    receives: bool,
}

impl Plan {
    /// The one check that the engine's use of raw memory rests on, whoever wrote the schedule.
    pub fn compile(
        blueprint: Blueprint,
        call: &Call,
        packing: Packing,
        group: &Group,
    ) -> Result<Self, Error> {
        let Blueprint { schedule: source, mut agreement, lone_operand } = blueprint;
        agreement.fingerprint ^= call.signature();
        let (rank, ranks) = (source.shape().rank, source.shape().ranks);
        if (rank, ranks) != (group.rank, group.size) {
            return Err(Error::argument(format_args!(
                "the schedule is for rank {rank} of {ranks}, and this is rank {} of {}",
                group.rank, group.size
            )));
        }
        check_local(&source).map_err(|fault| {
            Error::argument(format_args!("the schedule is not safe to run: {fault}"))
        })?;
        let (schedule, shift) = source.packed(packing);
        let steps = schedule.steps();
        if schedule.shape().scratch_len > isize::MAX as usize || u32::try_from(steps.len()).is_err()
        {
            return Err(Error::argument(
                "the schedule has more steps or scratch than can be addressed",
            ));
        }

        let mut links = vec![Links::default(); steps.len()];
        let channels = number_messages(&schedule, &agreement, group, &mut links);
        find_fusions(&schedule, &mut links);
        let shape = schedule.shape();
        let mut needs = Needs {
            input_len: shape.input_len,
            output_len: shape.output_len,
            scratch_len: shape.scratch_len,
            ..Needs::default()
        };
        let mut listener = None;
        let (mut initial, mut roots) = (Vec::with_capacity(steps.len()), Vec::new());
        for (step, id) in steps.iter().zip(0..) {
            step.after.iter().for_each(|earlier| links[earlier.0].successors.push(id));
            if let Action::Reduce { .. } = step.action {
                needs.operator = Some(shape.element_size);
            }
            needs.callback |= matches!(step.action, Action::Callback(Callback::User { .. }));
            needs.inbox |= matches!(step.action, Action::Recv { into: Target::Inbox, .. });
            if let Action::Recv { from: Source::AnyoneUntil(until), .. } = step.action {
                listener = Some(Listener { step: id, until: until.0 as u32 });
            }
            // Posting a receive is only a change of state, so that is done here, once.
            let posted = step.after.is_empty()
                && matches!(step.action, Action::Recv { from: Source::Rank(_), .. });
            initial.push(StepRun::new(step.after.len() as u32, posted));
            if step.after.is_empty() && !posted {
                roots.push(id);
            }
        }
        needs.extras = needs.callback || needs.inbox || !shape.message_lens.is_empty();
        let receives =
            listener.is_some() || channels.iter().any(|channel| !channel.recvs.is_empty());
        Ok(Self {
            receives,
            lone_operand,
            source,
            schedule,
            shift,
            agreement,
            links,
            channels,
            listener,
            initial,
            roots,
            needs,
        })
    }

    #[inline(always)]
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

    /// The channel of a step that has one peer.
    #[inline(always)]
    pub fn channel_of(&self, step: u32) -> &Channel {
        &self.channels[self.links[step as usize].channel as usize]
    }

    /// Whether a send step sends the caller's data as it is, in a plan that receives too.
    pub fn swaps_input(&self, step: u32) -> bool {
        let is_callers = self.action(step).reads().all(|region| region.buffer != BufferId::Scratch);
        self.needs.operator.is_none()
            && self.receives
            && is_callers
            && self.initial[step as usize].unmet == 0
    }

    pub fn describe(&self, step: u32) -> String {
        format!("step {step} ({})", self.action(step))
    }
}

fn number_messages(
    schedule: &Schedule,
    agreement: &Agreement,
    group: &Group,
    links: &mut [Links],
) -> Vec<Channel> {
    let mut by_peer = BTreeMap::<_, Vec<u32>>::new();
    for (step, id) in schedule.steps().iter().zip(0..) {
        if let Some(rank) = step.action.peer() {
            by_peer.entry((group.process(rank), rank)).or_default().push(id);
        }
    }
    let channels = by_peer.into_iter().zip(0..).map(|(((peer, rank), steps), position)| {
        let pair = agreement.pairs.get(&rank).unwrap_or(&0);
        let mut channel = Channel {
            peer,
            fingerprint: agreement.fingerprint ^ pair,
            sends: Vec::new(),
            recvs: Vec::new(),
            total_out: 0,
            total_in: Some(0),
        };
        for step in steps {
            let link = &mut links[step as usize];
            link.channel = position;
            match schedule.steps()[step as usize].action {
                Action::Send { mode: SendMode::Unannounced, .. } => link.index = step,
                Action::Send { data, .. } => {
                    link.index = channel.sends.len() as u32;
                    channel.sends.push(step);
                    channel.total_out = channel.total_out.wrapping_add(data.len as u64);
                }
                Action::Recv { into: Target::Exact(region), .. } => {
                    channel.recvs.push(step);
                    channel.total_in =
                        channel.total_in.map(|total| total.wrapping_add(region.len as u64));
                }
                _ => {
                    channel.recvs.push(step);
                    channel.total_in = None;
                }
            }
        }
        if let Some(size) = agreement.size {
            (channel.total_out, channel.total_in) = (size as u64, Some(size as u64));
        }
        channel
    });
    channels.collect()
}

fn find_fusions(schedule: &Schedule, links: &mut [Links]) {
    // Frames are cut at multiples of 64 bytes, which must not split an element.
    if 64 % schedule.shape().element_size != 0 {
        return;
    }
    let steps = schedule.steps();
    // A receive that may be short leaves earlier bytes for later steps, which the hazards hide.
    if steps.iter().any(|step| matches!(step.action, Action::Recv { into: Target::AtMost(_), .. }))
    {
        return;
    }
    let mut readers = vec![Vec::new(); steps.len()];
    let mut hazards = Hazards::default();
    for (id, step) in steps.iter().enumerate() {
        for earlier in hazards.record(StepId(id), &step.action) {
            let reads = |written: Region| step.action.reads().any(|read| read.overlaps(written));
            if steps[earlier.0].action.writes().is_some_and(reads) {
                readers[earlier.0].push(id);
            }
        }
    }
    for (id, step) in steps.iter().enumerate() {
        if let Action::Recv { into: Target::Exact(region), .. } = step.action
            && let [reader] = readers[id][..]
            && let Action::Reduce { left, right, into } = steps[reader].action
            && steps[reader].after.contains(&StepId(id))
            && (left == region && !right.overlaps(region)
                || right == region && !left.overlaps(region))
            && (region.buffer == BufferId::Scratch || region == into)
        {
            links[id].fused = Some(reader as u32);
        }
    }
}
