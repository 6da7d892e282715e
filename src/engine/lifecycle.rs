//! From an operation's call to the collection of its outcome.

use std::sync::{Arc, OnceLock};

use super::cache::PlanKey;
use super::context::ContextKey;
use super::core::Core;
use super::deferred::{Deferred, Job};
use super::identity::Call;
use super::operation::{Lifecycle, OpKey, Operation};
use super::plan::{Blueprint, Plan};
use super::program::{CallbackFn, Program};
use crate::Error;
use crate::buffer::{Binding, Pinned};
use crate::op::Kernel;
use crate::schedule::Packing;

/// An operation to start.
pub(crate) struct Launch {
    pub call: Call,
    pub input: Binding,
    pub output: Binding,
    /// Whether the output's first contents are read, or not all overwritten.
    pub keeps_output: bool,
    pub kernel: Option<Kernel>,
    pub callback: Option<CallbackFn>,
    pub program: Option<Box<dyn Program>>,
    pub span: Option<Arc<tracing::Span>>,
}

impl Launch {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn new(call: Call) -> Self {
        Self {
            call,
            input: Binding::NONE,
            output: Binding::NONE,
            keeps_output: true,
            kernel: None,
            callback: None,
            program: None,
            span: None,
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn packing(&self) -> Packing {
        Packing {
            input: self.input.layout.is_some(),
            output: self.output.layout.is_some(),
            keeps_output: self.keeps_output,
        }
    }
}

/// Where an operation's steps come from.
pub(crate) enum Steps<'a, F> {
    /// The plan cached under this key, or else the one that the closure draws up.
    Cached(PlanKey<'a>, F),
    /// The launch's program.
    Staged,
    /// There are none: the call is wrong. It still takes its place, to fail the peers.
    Refused(Error),
}

/// What an ended operation leaves for its `Op`.
pub(crate) struct Outcome {
    pub result: Result<(), Error>,
    pub program: Option<Box<dyn Program>>,
}

impl Core {
    /// Gives the operation its place in the sequence, and begins it if the window has room.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn enqueue(
        &mut self,
        context_key: ContextKey,
        launch: &mut Launch,
        steps: Steps<'_, impl FnOnce() -> Result<Blueprint, Error>>,
    ) -> OpKey {
        let key = self.ops.occupy();
        let (op, context) = (&mut self.ops[key.slot], &mut self.contexts[context_key]);
        op.packing = launch.packing();
        (op.lifecycle, op.stage, op.has_plan, op.detached) = (Lifecycle::Queued, 0, false, false);
        (op.context, op.context_id, op.sequence) = (context_key, context.id, context.next_sequence);
        // Field by field: copying whole structs that were just written stalls the processor.
        op.call.take_from(&mut launch.call);
        op.input.take_from(&mut launch.input);
        op.output.take_from(&mut launch.output);
        op.kernel = launch.kernel.take();
        op.steps.clear();
        if launch.callback.is_some() || launch.program.is_some() || launch.span.is_some() {
            let extras = op.extras();
            (extras.callback, extras.program, extras.span) = (
                launch.callback.take(),
                launch.program.take().map(Pinned::new),
                launch.span.take(),
            );
        }
        for scope in op.scopes() {
            self.scopes[scope] += 1;
        }
        match steps {
            Steps::Cached(plan_key, draw) => {
                let compile = || Plan::compile(draw()?, &op.call, op.packing, &context.group);
                match context.cache.get_or_compile(&plan_key, compile) {
                    Ok(plan) if op.plan.as_ref().is_some_and(|last| Arc::ptr_eq(last, plan)) => {
                        op.has_plan = true
                    }
                    Ok(plan) => (op.plan, op.has_plan) = (Some(plan.clone()), true),
                    Err(error) => op.error = Some(error),
                }
            }
            Steps::Staged => {}
            Steps::Refused(error) => op.error = Some(error),
        }
        context.next_sequence += 1;
        self.outstanding += 1;
        if context.queued.is_empty() && context.running.len() < self.settings.window {
            context.running.push_back((op.sequence, key.slot));
            self.contexts.newest = Some((op.context_id, op.sequence, key.slot));
            self.begin(key.slot);
        } else {
            context.queued.push_back(key.slot);
        }
        key
    }

    /// Begins an operation that has just been admitted, or its next appended stage.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn begin(&mut self, slot: u32) {
        let op = &mut self.ops[slot];
        if op.lifecycle == Lifecycle::BetweenStages {
            self.begin_appended(slot);
        } else if op.lifecycle != Lifecycle::Queued {
            // A frame failed it on its way here.
        } else if let Some(error) = op.error.take() {
            self.fail(slot, error);
        } else if self.settings.check {
            self.begin_check(slot);
        } else {
            self.begin_steps(slot);
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn begin_steps(&mut self, slot: u32) {
        if self.ops[slot].has_plan { self.begin_stage(slot) } else { self.ask_program(slot) }
    }

    /// Starts the steps of the operation's plan.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn begin_stage(&mut self, slot: u32) {
        let op = &mut self.ops[slot];
        let scratch_len = op.plan().needs.scratch_len;
        if let Err(error) =
            op.check_fit().and_then(|()| self.scratch.provide(&mut op.scratch, scratch_len))
        {
            return self.fail(slot, error);
        }
        let Some(plan) = &op.plan else { return };
        if let Some(extras) = &mut op.extras {
            let unknown = || plan.source.steps().iter().map(|_| OnceLock::new()).collect();
            extras.received = plan.needs.callback.then(unknown);
        }
        op.lifecycle = Lifecycle::Running;
        op.steps.clear();
        op.steps.extend(plan.initial.iter().copied());
        op.remaining = op.steps.len() as u32;
        let key = OpKey { slot, serial: op.serial };
        for &root in &plan.roots {
            self.ready.push_back((key, root));
        }
        let is_empty = op.steps.is_empty();
        self.claim_arrivals(slot);
        if is_empty && self.ops.running(key).is_some() {
            self.end_stage(slot);
        }
    }

    /// Goes on from a plan whose steps have all completed.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn end_stage(&mut self, slot: u32) {
        let op = &mut self.ops[slot];
        if op.plan().lone_operand {
            op.conclude_lone_operand();
        }
        let Some(extras) = &mut op.extras else { return self.end_when_free(slot) };
        op.stage = op.stage.wrapping_add(1);
        if !extras.appended.is_empty() {
            // Not at once: a long run of stages that need no wait would overflow the stack.
            op.lifecycle = Lifecycle::BetweenStages;
            self.due.push_back(self.ops.key(slot));
        } else if extras.program.is_some() {
            self.ask_program(slot);
        } else {
            self.end_when_free(slot);
        }
    }

    #[cold]
    fn begin_appended(&mut self, slot: u32) {
        let op = &mut self.ops[slot];
        if let Some(schedule) = op.extras().appended.pop_front() {
            let agreement = op.plan().agreement.clone();
            self.install(slot, Blueprint::new(schedule, agreement));
        }
    }

    /// Compiles a later stage, and starts it.
    pub fn install(&mut self, slot: u32, blueprint: Blueprint) {
        let op = &mut self.ops[slot];
        op.steps.clear();
        match Plan::compile(blueprint, &op.call, op.packing, &self.contexts[op.context].group) {
            Ok(plan) => {
                (op.plan, op.has_plan) = (Some(Arc::new(plan)), true);
                self.begin_stage(slot);
            }
            Err(error) => self.fail(slot, error),
        }
    }

    fn ask_program(&mut self, slot: u32) {
        let op = &mut self.ops[slot];
        let Some(program) = op.extras().program.take() else { return self.end_when_free(slot) };
        op.lifecycle = Lifecycle::BetweenStages;
        op.holds += 1;
        self.deferred.push_back(Deferred::Job(slot, Job::Stage(program)));
    }

    /// Ends one hold on the operation, and with the last one the operation, if it is ending.
    pub fn release(&mut self, slot: u32) {
        let op = &mut self.ops[slot];
        op.holds -= 1;
        if op.holds == 0 && op.lifecycle == Lifecycle::Ending {
            self.end(slot);
        }
    }

    /// Ends an operation that has run its last step.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn end_when_free(&mut self, slot: u32) {
        let op = &mut self.ops[slot];
        if op.holds == 0 { self.end(slot) } else { op.lifecycle = Lifecycle::Ending }
    }

    /// Ends an operation whose memory nothing uses any more.
    fn end(&mut self, slot: u32) {
        let op = &mut self.ops[slot];
        op.lifecycle = Lifecycle::Ended;
        self.outstanding -= 1;
        self.scratch.reclaim(&mut op.scratch);
        for scope in op.scopes() {
            self.scopes[scope] -= 1;
        }
        (op.input.layout, op.output.layout, op.watch) = (None, None, None);
        if let Some(kernel) = op.kernel.take().filter(|kernel| kernel.builtin().is_none()) {
            self.deferred.push_back(Deferred::DropKernel(kernel));
        }
        if let Some(waker) = op.waker.take() {
            self.deferred.push_back(Deferred::Wake(waker));
        }
        if let Some(mut extras) = op.extras.take() {
            if let Some(program) = extras.program.take_if(|_| !op.detached) {
                op.extras().program = Some(program);
            }
            self.deferred.push_back(Deferred::Drop(extras));
        }

        self.contexts.newest.take_if(|newest| newest.2 == slot);
        let (context_key, context) = (op.context, &mut self.contexts[op.context]);
        match context.position_of(op.sequence) {
            Some(0) => drop(context.running.pop_front()),
            Some(position) => drop(context.running.remove(position)),
            None => {}
        }
        if let Some(next) = context.queued.pop_front() {
            context.running.push_back((self.ops[next].sequence, next));
            self.due.push_back(self.ops.key(next));
        }
        let dropped = context.dropped;
        // What is left for it now is a stray.
        self.claim_arrivals(slot);
        if dropped {
            self.contexts.close_if_idle(context_key);
        }
        if self.ops[slot].detached
            && let Err(error) = self.collect(slot).result
        {
            self.report_unreceived(error);
        }
    }

    /// Frees the slot of an ended operation.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn collect(&mut self, slot: u32) -> Outcome {
        let op = &mut self.ops[slot];
        let outcome = Outcome {
            result: op.error.take().map_or(Ok(()), Err),
            program: op.extras.take().and_then(|extras| extras.program).map(Pinned::into_inner),
        };
        self.ops.vacate(slot);
        outcome
    }
}

impl Operation {
    /// The scopes that wait for this operation, once for each loan.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn scopes(&self) -> impl Iterator<Item = usize> + use<> {
        [self.input.loan, self.output.loan].into_iter().filter_map(|loan| loan?.scope)
    }

    /// Checks that every region of the plan names memory that this operation holds.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn check_fit(&self) -> Result<(), Error> {
        let needs = &self.plan().needs;
        let is_plain = !needs.extras && self.input.layout.is_none() && self.output.layout.is_none();
        let operator_fits = needs.operator.is_none_or(|size| {
            self.kernel.as_ref().is_some_and(|kernel| kernel.element_size() == size)
        });
        if is_plain
            && operator_fits
            && (self.input.bytes.len, self.output.bytes.len) == (needs.input_len, needs.output_len)
        {
            return Ok(());
        }
        self.check_fit_in_full(operator_fits)
    }

    fn check_fit_in_full(&self, operator_fits: bool) -> Result<(), Error> {
        let (plan, element_size) = (self.plan(), self.call.element.size);
        let (shape, extras) = (plan.schedule.shape(), self.extras.as_deref());
        let (input_len, output_len) = (self.input.len(element_size), self.output.len(element_size));
        let messages = extras.map_or(&[][..], |extras| &extras.messages);
        let lacks = if (shape.input_len, shape.output_len) != (input_len, output_len) {
            return Err(Error::argument(format_args!(
                "the schedule sends from {} bytes and receives into {}, but the buffers have {input_len} and {output_len}",
                shape.input_len, shape.output_len
            )));
        } else if !operator_fits {
            "an operator for elements of its size"
        } else if plan.needs.callback && extras.is_none_or(|extras| extras.callback.is_none()) {
            "a callback"
        } else if plan.needs.inbox && extras.is_none_or(|extras| extras.inbox.is_none())
            || !shape.message_lens.iter().copied().eq(messages.iter().map(|message| message.len))
        {
            "the messages of an exchange"
        } else {
            return Ok(());
        };
        Err(Error::argument(format_args!("the schedule needs {lacks}")))
    }
}
