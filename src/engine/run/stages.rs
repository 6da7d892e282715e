//! An operation's way from its admission, through its stages, to its end.

use std::sync::OnceLock;

use super::jobs::{Chore, Job, JobKind, JobResult, NextStage, Reducer, StageSetting};
use super::matching::Matcher;
use super::operation::{Extras, Lifecycle, OpKey, Operation, Phase, StepRun};
use super::{Around, Concern, Run};
use crate::Error;
use crate::engine::call::{Call, Kind};
use crate::engine::plan::Task;
use crate::transport::{OperationName, Token};

impl Run {
    /// Does what the operation's lifecycle calls for next, if anything.
    #[inline(always)]
    pub(super) fn advance(&mut self, around: &mut Around<'_>, key: OpKey) {
        let Some(op) = self.ops.get(key) else { return };
        let is_plain = op.extras.is_none() && !self.checks;
        if op.lifecycle == Lifecycle::StageDone && is_plain && !op.running_plan().lone_operand {
            self.end(around, key);
        } else {
            self.advance_otherwise(around, key);
        }
    }

    #[inline(never)]
    fn advance_otherwise(&mut self, around: &mut Around<'_>, key: OpKey) {
        let op = &mut self.ops[key.slot];
        match op.lifecycle {
            Lifecycle::Admitted => self.begin(around, key),
            Lifecycle::StageDone => {
                op.conclude_stage(self.checks);
                self.ask_program(around, key);
            }
            Lifecycle::Failing => self.wind_up(around, key),
            Lifecycle::Ending if !op.memory.is_held() => self.end(around, key),
            _ => {}
        }
    }

    /// Begins an operation that has just been admitted.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn begin(&mut self, around: &mut Around<'_>, key: OpKey) {
        let op = &mut self.ops[key.slot];
        if let Some(notice) = self.failures.take_early(op.name) {
            self.fail_by_notice(key, notice);
        } else if self.checks {
            op.lifecycle = Lifecycle::Opening;
            self.concerns.push_back(Concern::Gate(key));
        } else if op.has_plan {
            self.begin_stage(around, key);
        } else {
            self.ask_program(around, key);
        }
    }

    /// Lets an operation past the comparison of calls, or past the count of its messages.
    pub(in crate::engine) fn open_gate(&mut self, around: &mut Around<'_>, key: OpKey) {
        let op = &self.ops[key.slot];
        match op.lifecycle {
            Lifecycle::Opening if op.has_plan => self.begin_stage_out_of_line(around, key),
            Lifecycle::Opening => self.ask_program(around, key),
            _ => self.end_when_free(key),
        }
    }

    /// Starts the steps of the operation's plan.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn begin_stage(&mut self, around: &mut Around<'_>, key: OpKey) {
        if self.lay_out_stage(around, key) {
            for root in 0..self.ops[key.slot].running_plan().roots.len() {
                self.run_step(around, key, self.ops[key.slot].running_plan().roots[root]);
            }
            self.claim_shelved(around, key.slot);
        }
    }

    /// Readies the operation's memory and steps for its plan. Returns whether they fit that.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn lay_out_stage(&mut self, around: &Around<'_>, key: OpKey) -> bool {
        let op = &mut self.ops[key.slot];
        let Some(plan) = op.plan.as_deref() else { return false };
        let fits = op.memory.fit(plan, &mut self.scratch).and_then(|()| op.check_code());
        if let Err(error) = fits {
            self.fail(key, error);
            return false;
        }
        if let Some(extras) = &mut op.extras {
            let unknown = || plan.source.steps().iter().map(|_| OnceLock::new()).collect();
            extras.received = plan.needs.callback.then(unknown);
        }
        op.steps.clear();
        op.steps.extend(plan.steps.iter().map(|step| StepRun {
            unmet: step.dependencies,
            phase: if step.starts_posted { Phase::Posted } else { Phase::Blocked },
            early: None,
            post: Token::default(),
            received: 0,
        }));
        (op.lifecycle, op.remaining) = (Lifecycle::Running, plan.steps.len() as u32);
        if plan.steps.is_empty() {
            op.lifecycle = Lifecycle::StageDone;
            self.agenda.advance(key);
        } else if op.call.kind == Kind::RECV {
            self.enlist(around.order, key);
        }
        self.record_stage(key);
        true
    }

    #[inline(never)]
    pub(super) fn begin_stage_out_of_line(&mut self, around: &mut Around<'_>, key: OpKey) {
        self.begin_stage(around, key);
    }

    #[inline(never)]
    fn ask_program(&mut self, around: &mut Around<'_>, key: OpKey) {
        let op = &mut self.ops[key.slot];
        let Some(program) = op.extras.as_mut().and_then(|extras| extras.program.take()) else {
            return self.close(around, key);
        };
        op.stage = op.stage.wrapping_add(op.has_plan.into());
        op.lifecycle = Lifecycle::Preparing;
        let setting = StageSetting {
            plans: self.stage_plans.clone(),
            context: op.name.0,
            call: op.call.clone(),
            packing: op.packing,
            group: around.order.group(op.context).clone(),
            mail: op.memory.buffers.mail.take(),
        };
        let work = JobKind::Stage { hold: op.memory.hold([]), program, setting };
        self.jobs.push_back(Job { step: 0, work });
    }

    /// Takes back a job, and goes on from what it did.
    pub(in crate::engine) fn finish_job(
        &mut self,
        around: &mut Around<'_>,
        Job { step, work }: Job,
        result: JobResult,
    ) {
        let is_step = !matches!(work, JobKind::Stage { .. });
        let key = match work {
            JobKind::Copy(hold, staging) => {
                let (key, op) = (self.ops[hold.slot()].key, &self.ops[hold.slot()]);
                let is_packed =
                    op.lifecycle == Lifecycle::Running && op.phase(step as usize) == Phase::Packing;
                self.release(hold);
                match staging {
                    Some(staging) if is_packed => {
                        return self.post_packed(around, key, step, staging);
                    }
                    Some(staging) => self.scratch.take_back(staging),
                    None => {}
                }
                key
            }
            JobKind::Reduce(hold, Reducer::Builtin(_)) => self.release(hold),
            JobKind::Reduce(hold, Reducer::User(kernel)) => {
                self.ops[hold.slot()].kernel = Some(kernel);
                self.pass_on_user_code(hold.slot());
                self.release(hold)
            }
            JobKind::Routine(hold, _, kernel) => {
                if let Some(lent) = kernel.filter(|kernel| kernel.builtin().is_none()) {
                    self.ops[hold.slot()].kernel = Some(lent);
                    self.pass_on_user_code(hold.slot());
                }
                self.release(hold)
            }
            JobKind::Callback { hold, program, .. } => {
                self.ops[hold.slot()].extras().program = Some(program);
                self.pass_on_user_code(hold.slot());
                self.release(hold)
            }
            JobKind::Stage { hold, program, setting } => {
                let op = &mut self.ops[hold.slot()];
                // A stream's task may have looked for messages meanwhile.
                let has_mail = setting.mail.as_ref().is_some_and(|mail| mail.arrived() > 0);
                self.chores.extend(op.waker.take_if(|_| has_mail).map(Chore::Wake));
                (op.extras().program, op.memory.buffers.mail) = (Some(program), setting.mail);
                self.release(hold)
            }
        };
        match (self.ops[key.slot].lifecycle, result) {
            (Lifecycle::Running, Ok(_)) => self.complete(key, step),
            (Lifecycle::Preparing, Ok(Some(stage))) => self.install(around, key, stage),
            (Lifecycle::Preparing, Ok(None)) => self.close(around, key),
            (_, Ok(stage)) => self.chores.extend(stage.map(|unused| Chore::Drop(Box::new(unused)))),
            (_, Err(error)) if is_step => self.fail_step(key, step, &error),
            (_, Err(error)) => self.fail(key, error),
        }
    }

    fn pass_on_user_code(&mut self, slot: u32) {
        let op = &mut self.ops[slot];
        op.user_code.0 = false;
        if let Some(next) = op.user_code.1.pop_front() {
            self.agenda.step(op.key, next);
        }
    }

    fn install(
        &mut self,
        around: &mut Around<'_>,
        key: OpKey,
        NextStage { plan, buffers }: NextStage,
    ) {
        let op = &mut self.ops[key.slot];
        op.steps.clear();
        (op.plan, op.has_plan) = (Some(plan), true);
        if let Some(buffers) = buffers {
            op.memory.buffers.clear();
            op.memory.buffers.bind_ranges([buffers.input, buffers.output]);
            self.chores
                .extend(std::mem::replace(&mut op.kernel, buffers.operator).map(Chore::DropKernel));
        }
        self.begin_stage_out_of_line(around, key);
    }

    /// Goes on from an operation that has run its last step.
    fn close(&mut self, around: &mut Around<'_>, key: OpKey) {
        if !self.checks || self.ops[key.slot].is_message() {
            return self.end_when_free(key);
        }
        self.ops[key.slot].lifecycle = Lifecycle::Closing;
        self.concerns.push_back(Concern::Gate(key));
        self.claim_shelved(around, key.slot);
    }

    fn end_when_free(&mut self, key: OpKey) {
        self.ops[key.slot].lifecycle = Lifecycle::Ending;
        self.agenda.advance(key);
    }

    /// Ends an operation, unless it has a hold out.
    #[inline(always)]
    pub(super) fn end(&mut self, around: &mut Around<'_>, key: OpKey) {
        let op = &mut self.ops[key.slot];
        // A note may still be on its way. Giving its hold back brings the operation here again.
        if op.memory.is_held() {
            op.lifecycle = Lifecycle::Ending;
            return;
        }
        op.lifecycle = Lifecycle::Ended;
        self.outstanding -= 1;
        op.memory.buffers.for_each_scope(|scope| self.scopes[scope] -= 1);
        op.memory.clear(&mut self.scratch);
        if op.error.is_none() && !op.is_message() {
            // With no plan it is like no other.
            let likeness = op.plan().map_or(op.name.1, |plan| plan.likeness)
                ^ Call::origin(op.call.site, op.call.label_digest());
            self.history.record(op.name, likeness, || (op.call.clone(), op.size_and_algorithm()));
        }
        if op.is_message() {
            around.order.retire_message(op.context);
        } else if !op.is_refused
            && let Some(next) = around.order.retire(op.context, op.name.1)
        {
            self.ops[next].lifecycle = Lifecycle::Admitted;
            self.agenda.advance(self.ops[next].key);
        }
        self.record_end(key);
        // A message that is still shelved for it met no step, which is an error.
        self.claim_shelved(around, key.slot);
        let op = &self.ops[key.slot];
        let has_user_operator = op.kernel.as_ref().is_some_and(|kernel| kernel.builtin().is_none());
        if has_user_operator || op.waker.is_some() || op.extras.is_some() || op.detached {
            self.let_go_of_user_code(key);
        }
    }

    #[inline(never)]
    fn let_go_of_user_code(&mut self, key: OpKey) {
        let op = &mut self.ops[key.slot];
        self.chores
            .extend(op.kernel.take_if(|kernel| kernel.builtin().is_none()).map(Chore::DropKernel));
        self.chores.extend(op.waker.take().map(Chore::Wake));
        if let Some(extras) = &mut op.extras {
            let program = extras.program.take_if(|_| !op.detached);
            let rest = std::mem::replace(&mut **extras, Extras { program, ..Extras::default() });
            if rest.program.is_some() || rest.kept.is_some() || rest.span.is_some() {
                self.chores.push_back(Chore::Drop(Box::new(rest)));
            }
        }
        if op.detached
            && let Some(Err(error)) = self.collect(key).map(|outcome| outcome.result)
        {
            self.report_unreceived(error);
        }
    }

    /// Looks again at the frames that were shelved for an operation.
    #[inline(always)]
    pub(super) fn claim_shelved(&mut self, around: &mut Around<'_>, slot: u32) {
        let name = self.ops[slot].name;
        if around.protocol.has_shelved(name) {
            match self.ops[slot].is_message() {
                true => self.claim_message(around, slot),
                false => self.retry_shelved(around, name),
            }
        }
    }

    #[inline(never)]
    pub(super) fn retry_shelved(&mut self, around: &mut Around<'_>, name: OperationName) {
        around.protocol.retry_shelved(&mut Matcher::new(self, around.order), name);
    }
}

impl Operation {
    /// Checks that the operation has the code that its plan's steps run.
    #[inline(always)]
    fn check_code(&self) -> Result<(), Error> {
        let (needs, extras) = (&self.running_plan().needs, self.extras.as_deref());
        let lacks = if needs
            .operator
            .is_some_and(|size| self.kernel.as_ref().is_none_or(|it| it.element_size() != size))
        {
            "an operator for elements of its size"
        } else if needs.callback && extras.is_none_or(|extras| extras.program.is_none()) {
            "a callback"
        } else {
            return Ok(());
        };
        Err(Error::argument(format_args!("the schedule needs {lacks}")))
    }

    fn conclude_stage(&mut self, counts_messages: bool) {
        let alone = self.kernel.as_ref().and_then(|kernel| kernel.alone());
        if let Some(alone) = alone.filter(|_| self.running_plan().lone_operand) {
            // SAFETY: the operation has the selected bytes of its output, and no step uses them.
            self.memory
                .buffers
                .for_each_output_block(|block| alone(unsafe { block.as_mut_slice() }));
        }
        let landed = self.landings.0.drain(..).count();
        if counts_messages {
            let sent_less_received = self.running_plan().steps.iter().map(|step| match step.task {
                Task::Send(_) => 1,
                Task::Receive(_) => -1,
                _ => 0,
            });
            self.balance += sent_less_received.sum::<i64>() - landed as i64;
        }
    }
}
