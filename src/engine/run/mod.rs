//! Operations: their steps, their memory, their stages and their failure.

mod buffers;
mod catcher;
mod failure;
mod history;
mod jobs;
mod matching;
mod memory;
mod messages;
mod notice;
mod operation;
mod recording;
mod scratch;
mod slots;
mod sprint;
mod stages;
mod steps;
mod ticket;

use std::collections::VecDeque;
use std::sync::Arc;
use std::task::Waker;

use slab::Slab;

use buffers::Buffers;
use failure::Failures;
use history::History;
pub(super) use jobs::{Chore, Job, JobResult};
pub(super) use matching::Matcher;
use memory::Hold;
use messages::Receives;
pub(super) use notice::{Notice, note_of};
use operation::Extras;
pub(crate) use operation::OpKey;
pub(super) use operation::{Lifecycle, Operation, Phase, Wait};
pub(super) use recording::Awaited;
use scratch::ScratchPool;
use slots::Slots;
pub(super) use sprint::{Entrant, Halt, Interruption, Sprint};
use ticket::OwnRoom;
pub(super) use ticket::Ticket;

use super::launch::Launch;
use super::mail::Mail;
use super::order::{ContextKey, Order};
use super::place::Place;
use super::plan::{Plan, Task};
use super::program::{Program, StagePlans};
use super::protocol::{Lease, Protocol};
use super::settings::Settings;
use crate::Error;
use crate::buffer::{Pinned, RawBytes};
use crate::record::Recorder;
use crate::transport::{Header, OperationName, ProcessId, Wires};

/// The rooms that operations call on.
pub(super) struct Around<'a> {
    pub order: &'a mut Order,
    pub protocol: &'a mut Protocol<Ticket>,
    pub wires: &'a mut Wires,
}

/// What an ended operation leaves for its `Op`.
pub(crate) struct Outcome {
    pub result: Result<(), Error>,
    pub remains: Remains,
}

/// What the engine had of an operation's own, unless that could not be had back.
#[derive(Default)]
pub(crate) struct Remains {
    pub program: Option<Box<dyn Program>>,
    pub mail: Option<Box<Mail>>,
}

/// What operations leave for diagnosis to settle.
pub(super) enum Concern {
    /// It is opening or closing, and waits until all ranks agree.
    Gate(OpKey),
    /// This peer's call differs.
    Dispute(OpKey, ProcessId),
    /// A message has come for an operation that has succeeded.
    Stray(ProcessId, Header),
    /// With checking on, it will never pass a gate again.
    Failed(OperationName),
}

/// The steps whose dependencies have completed, and the operations whose lifecycle has changed. A
/// pass looks at no others, however many wait.
struct Agenda(VecDeque<(OpKey, u32)>);

impl Agenda {
    const LIFECYCLE: u32 = u32::MAX;

    #[inline(always)]
    fn step(&mut self, key: OpKey, step: u32) {
        self.0.push_back((key, step));
    }

    #[inline(always)]
    fn advance(&mut self, key: OpKey) {
        self.step(key, Self::LIFECYCLE);
    }
}

pub(super) struct Run {
    ops: Slots,
    agenda: Agenda,
    jobs: VecDeque<Job>,
    chores: VecDeque<Chore>,
    concerns: VecDeque<Concern>,
    scratch: ScratchPool,
    failures: Failures,
    history: History,
    receives: Receives,
    stage_plans: Arc<StagePlans>,
    /// Emptied, for the next program.
    spare_extras: Option<Box<Extras>>,
    pub recorder: Option<Box<Recorder>>,
    /// For each open scope, the loans in flight.
    scopes: Slab<usize>,
    /// The operations that have not ended.
    outstanding: usize,
    /// The first error that no `Op` was left to receive, since the last drain.
    unreceived: Option<Error>,
    checks: bool,
    first_notices: usize,
}

impl Run {
    pub fn new(Settings { check, limits, .. }: &Settings) -> Self {
        Self {
            ops: Slots::new(limits),
            agenda: Agenda(VecDeque::with_capacity(64)),
            jobs: VecDeque::with_capacity(16),
            chores: VecDeque::with_capacity(16),
            concerns: VecDeque::new(),
            scratch: ScratchPool::new(limits.scratch_bytes),
            failures: Failures::default(),
            history: History::new(limits.history),
            receives: Receives::default(),
            stage_plans: Arc::new(StagePlans::new(*limits)),
            spare_extras: None,
            recorder: None,
            scopes: Slab::new(),
            outstanding: 0,
            unreceived: None,
            checks: *check,
            first_notices: limits.first_notices,
        }
    }

    /// Gives the operation its place in the sequence, and begins it if the window has room.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn start(
        &mut self,
        around: &mut Around<'_>,
        context: ContextKey,
        launch: &mut Launch<'_>,
        plan: Option<&Arc<Plan>>,
    ) -> OpKey {
        if launch.call.kind.is_message() {
            return self.start_message(around, context, launch, plan);
        }
        let op = self.occupy(context, launch, plan, Buffers::bind_launch);
        let key = op.key;
        (op.lifecycle, op.is_refused) = (Lifecycle::Admitted, launch.refusal.is_some());
        if let Some(error) = launch.refusal.take() {
            op.name = around.order.skip(context);
            self.record_call(around.order, key);
            self.fail(key, error);
            return key;
        }
        let is_admitted;
        (op.name, is_admitted) = around.order.enter(context, key.slot);
        self.record_call(around.order, key);
        if is_admitted {
            self.begin(around, key);
        } else {
            self.ops[key.slot].lifecycle = Lifecycle::Queued;
        }
        key
    }

    /// Makes an operation of a launch. It has yet to be given its lifecycle and its name.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn occupy(
        &mut self,
        context: ContextKey,
        launch: &mut Launch<'_>,
        plan: Option<&Arc<Plan>>,
        bind: impl FnOnce(&mut Buffers, &mut Launch<'_>),
    ) -> &mut Operation {
        let op = self.ops.occupy();
        (op.context, op.stage, op.balance, op.detached) = (context, 0, 0, false);
        (op.packing, op.has_plan, op.is_staged) =
            (launch.packing(), plan.is_some(), plan.is_none());
        // A slot mostly runs the plan that it ran last, and counting references is not free.
        if let Some(plan) =
            plan.filter(|&plan| op.plan.as_ref().is_none_or(|last| !Arc::ptr_eq(last, plan)))
        {
            op.plan = Some(plan.clone());
        }
        bind(&mut op.memory.buffers, launch);
        op.call.take_from(&mut launch.call);
        op.kernel = launch.kernel.take();
        op.steps.clear();
        op.landings.0.clear();
        if launch.program.is_some() || launch.span.is_some() {
            let extras = op.extras.insert(self.spare_extras.take().unwrap_or_default());
            (extras.program, extras.span) =
                (launch.program.take().map(Pinned::new), launch.span.take());
        }
        op.memory.buffers.for_each_scope(|scope| self.scopes[scope] += 1);
        self.outstanding += 1;
        op
    }

    #[inline(always)]
    pub fn is_settled(&self) -> bool {
        self.agenda.0.is_empty() && self.concerns.is_empty()
    }

    /// Does the next thing on the agenda. Returns whether there was one.
    #[inline(always)]
    pub fn work(&mut self, around: &mut Around<'_>) -> bool {
        match self.agenda.0.pop_front() {
            Some((key, Agenda::LIFECYCLE)) => self.advance(around, key),
            Some((key, step)) => self.run_step(around, key, step),
            None => return false,
        }
        true
    }

    /// Takes a ticket back from the protocol. It has no `outcome` if it was cancelled, or a note's.
    pub fn redeem(&mut self, ticket: Ticket, outcome: Option<Result<(), Error>>) {
        let (len, Ticket { hold, step, fused, room }) = (ticket.place().len(), ticket);
        let fused = fused.map(|(reduce, hold)| {
            self.release(hold);
            reduce
        });
        let key = self.release(hold);
        let op = &mut self.ops[key.slot];
        match (step.filter(|_| op.lifecycle == Lifecycle::Running), outcome) {
            (Some(Ticket::LOOSE_FRAMES), Some(Err(error))) => self.fail(key, error),
            (Some(Ticket::LOOSE_FRAMES), Some(Ok(()))) => {
                op.has_loose_frames = false;
                self.count_done(key);
            }
            (Some(step), Some(Err(error))) => self.fail_step(key, step, &error),
            (Some(step), Some(Ok(()))) => match op.running_plan().task(step) {
                Task::Send(_) => self.complete(key, step),
                _ => return self.finish_receive(key, step, len, fused, room),
            },
            _ => {}
        }
        if let Some(OwnRoom::Staging(staging)) = room {
            self.scratch.take_back(staging);
        }
    }

    /// Keeps the operation from ending until a note has left.
    pub fn ticket_for_note(&mut self, key: OpKey) -> Ticket {
        Ticket::new(self.ops[key.slot].memory.hold_places([Place::Range(RawBytes::EMPTY)]), None)
    }

    fn release<const N: usize, Part: Copy>(&mut self, hold: Hold<N, Part>) -> OpKey {
        let op = &mut self.ops[hold.slot()];
        op.memory.release(hold);
        if op.lifecycle == Lifecycle::Ending && !op.memory.is_held() {
            self.agenda.advance(op.key);
        }
        op.key
    }

    #[inline(always)]
    pub fn has_ended(&self, key: OpKey) -> bool {
        self.ops.get(key).is_none_or(|op| op.lifecycle >= Lifecycle::Ended)
    }

    /// Frees the slot of an operation that has ended, and whose outcome has not been taken.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn collect(&mut self, key: OpKey) -> Option<Outcome> {
        let op = self.ops.get_mut(key).filter(|op| op.lifecycle == Lifecycle::Ended)?;
        let mut remains = Remains { program: None, mail: op.memory.buffers.mail.take() };
        if let Some(mut extras) = op.extras.take() {
            remains.program = extras.program.take().map(Pinned::into_inner);
            self.spare_extras = Some(extras);
        }
        if op.sender.is_some() {
            self.receives.forget(op);
            op.sender = None;
        }
        // The next call can then stretch it in place.
        op.has_plan &= op.plan.take_if(|plan| plan.is_elastic()).is_none();
        let result = op.error.take().map_or(Ok(()), Err);
        self.ops.vacate(key.slot);
        Some(Outcome { result, remains })
    }

    /// The mail of an operation that has not been collected, unless its program has that just now.
    pub fn mail(&mut self, key: OpKey) -> Option<&mut Mail> {
        self.ops.get_mut(key)?.memory.buffers.mail.as_deref_mut()
    }

    /// Lets an operation that has not ended run on without its `Op`, with `kept` alive until it does.
    pub fn detach(&mut self, key: OpKey, kept: Box<dyn Send>) {
        let op = &mut self.ops[key.slot];
        (op.detached, op.extras().kept) = (true, Some(kept));
    }

    /// Sets who is woken when the operation ends or has a message. Returns who was before.
    pub fn swap_waker(&mut self, key: OpKey, waker: Option<Waker>) -> Option<Waker> {
        let Some(op) = self.ops.get_mut(key).filter(|op| op.lifecycle < Lifecycle::Ended) else {
            return waker;
        };
        std::mem::replace(&mut op.waker, waker)
    }

    pub fn take_wakers(&mut self) -> Vec<Waker> {
        let keys = Vec::from_iter(self.ops.all().iter().map(|op| op.key));
        keys.into_iter().filter_map(|key| self.swap_waker(key, None)).collect()
    }

    #[inline(always)]
    pub fn outstanding(&self) -> usize {
        self.outstanding
    }

    pub fn open_scope(&mut self) -> usize {
        self.scopes.insert(0)
    }

    pub fn has_loans(&self, scope: usize) -> bool {
        self.scopes[scope] > 0
    }

    pub fn close_scope(&mut self, scope: usize) {
        self.scopes.remove(scope);
    }

    /// Whether there is work for outside the lock.
    #[inline(always)]
    pub fn has_errands(&self) -> bool {
        !self.jobs.is_empty() || !self.chores.is_empty()
    }

    pub fn next_job(&mut self) -> Option<Job> {
        self.jobs.pop_front()
    }

    pub fn next_chore(&mut self) -> Option<Chore> {
        self.chores.pop_front()
    }

    pub fn add_chore(&mut self, chore: Chore) {
        self.chores.push_back(chore);
    }

    #[inline(always)]
    pub fn next_concern(&mut self) -> Option<Concern> {
        self.concerns.pop_front()
    }

    /// Keeps an error that no `Op` is left to receive for the next drain, and returns its report.
    pub fn keep_unreceived(&mut self, error: Error) -> Chore {
        let report = Chore::Report(format!("an error that no caller received: {error}"));
        self.unreceived.get_or_insert(error);
        report
    }

    pub fn report_unreceived(&mut self, error: Error) {
        let report = self.keep_unreceived(error);
        self.chores.push_back(report);
    }

    pub fn unreceived(&self) -> Option<&Error> {
        self.unreceived.as_ref()
    }

    pub fn take_unreceived(&mut self) -> Option<Error> {
        self.unreceived.take()
    }

    /// By slot, the vacant ones too.
    pub fn operations(&self) -> &[Operation] {
        self.ops.all()
    }

    pub fn operation(&self, key: OpKey) -> Option<&Operation> {
        self.ops.get(key)
    }

    /// The call of an operation that has run, if it is among the latest.
    pub fn past_call(&self, name: OperationName) -> Option<String> {
        self.history.in_full(name)
    }
}
