//! Work that is or may run user code, and so is done outside the engine's lock.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::task::Waker;

use super::caller::Nested;
use super::core::Core;
use super::operation::Lifecycle;
use super::plan::Blueprint;
use super::program::{CallbackContext, CallbackData, CallbackFn, Inbox, Program, ReceivedLengths};
use crate::buffer::{Binding, Pinned, RawBytes};
use crate::op::Kernel;
use crate::schedule::Schedule;
use crate::{Error, ErrorKind};

pub(super) enum Deferred {
    /// Part of the operation in this slot, which has a hold on it.
    Job(u32, Job),
    Wake(Waker),
    Drop(Box<dyn Send>),
    DropKernel(Kernel),
    Trace {
        span: Arc<tracing::Span>,
        schedule: Schedule,
        step: u32,
        what: &'static str,
    },
    Report(String),
}

/// Code that an operation lends out, with what to run it on.
pub(super) enum Job {
    Reduce {
        step: u32,
        kernel: Kernel,
        left: RawBytes,
        right: RawBytes,
        into: RawBytes,
    },
    Callback {
        step: u32,
        callback: CallbackFn,
        id: usize,
        bytes: RawBytes,
        writable: bool,
        received: Option<ReceivedLengths>,
    },
    Stage(Pinned<Box<dyn Program>>),
}

/// A [`Stage`](super::program::Stage) whose borrows the engine now answers for.
pub(super) struct BoundStage {
    blueprint: Blueprint,
    input: RawBytes,
    output: RawBytes,
    messages: Vec<RawBytes>,
    operator: Option<Kernel>,
    inbox: Option<Box<dyn Inbox>>,
}

/// What a job brings back.
pub(super) enum Yield {
    Nothing,
    Appended(Vec<Schedule>),
    Stage(Box<BoundStage>),
}

fn panic_error(what: &str, payload: &(dyn Any + Send)) -> Error {
    let message = payload
        .downcast_ref::<String>()
        .map(String::as_str)
        .or_else(|| payload.downcast_ref().copied());
    Error::new(
        ErrorKind::Panic,
        format_args!("{what} panicked: {}", message.unwrap_or("(no message)")),
    )
}

/// Runs user code whose panic, which the hook has already shown, must not unwind the engine.
pub(super) fn contain<R>(
    nested: Nested,
    code: impl FnOnce() -> R,
) -> Result<R, Box<dyn Any + Send>> {
    nested.run(|| catch_unwind(AssertUnwindSafe(code)))
}

impl Deferred {
    /// Does the work. A job comes back, to be given to [`Core::finish_job`].
    pub fn run(self, report: impl Fn(&str)) -> Option<(u32, Job, Result<Yield, Error>)> {
        if let Self::Job(slot, mut job) = self {
            let result = contain(Nested::Step, || job.run()).unwrap_or_else(|payload| {
                let error = panic_error(job.description(), &*payload);
                // Its destructor is user code too.
                std::mem::forget(contain(Nested::Other, || drop(payload)));
                Err(error)
            });
            return Some((slot, job, result));
        }
        std::mem::forget(contain(Nested::Other, || match self {
            Self::Wake(waker) => waker.wake(),
            Self::Drop(value) => drop(value),
            Self::DropKernel(kernel) => drop(kernel),
            Self::Trace { span, schedule, step, what } => {
                tracing::trace!(target: "collecta", parent: &*span, step, action = %schedule.steps()[step as usize].action, "{what}");
            }
            Self::Report(text) => report(&text),
            Self::Job(..) => {}
        }));
        None
    }
}

impl Job {
    fn description(&self) -> &'static str {
        match self {
            Self::Reduce { .. } => "the operator",
            Self::Callback { .. } | Self::Stage(_) => "the callback",
        }
    }

    fn run(&mut self) -> Result<Yield, Error> {
        match self {
            Self::Reduce { kernel, left, right, into, .. } => {
                // SAFETY: as for a built-in operator; the job's hold keeps the memory.
                unsafe { kernel.apply(left.start, right.start, into.start, into.len) };
                Ok(Yield::Nothing)
            }
            Self::Callback { callback, id, bytes, writable, received, .. } => {
                // SAFETY: the region is in bounds, no unordered step writes it or, if it is
                // writable, reads it, and the job's hold keeps the memory.
                let data = unsafe {
                    if *writable {
                        CallbackData::Exclusive(bytes.as_mut_slice())
                    } else {
                        CallbackData::Shared(bytes.as_slice())
                    }
                };
                let received = received.as_deref().unwrap_or_default();
                let mut context = CallbackContext { id: *id, data, received, appended: Vec::new() };
                callback(&mut context).map_err(|cause| Error::new(ErrorKind::Callback, cause))?;
                Ok(Yield::Appended(context.appended))
            }
            Self::Stage(program) => {
                Ok(program.get_mut().next_stage()?.map_or(Yield::Nothing, |stage| {
                    Yield::Stage(Box::new(BoundStage {
                        blueprint: Blueprint::new(stage.schedule, stage.agreement),
                        input: RawBytes::reading(stage.input),
                        output: RawBytes::writing(stage.output),
                        messages: stage.messages.into_iter().map(RawBytes::reading).collect(),
                        operator: stage.operator,
                        inbox: stage.inbox,
                    }))
                }))
            }
        }
    }
}

impl Core {
    /// Takes back an operation's code, and goes on from what it did.
    pub fn finish_job(&mut self, slot: u32, job: Job, result: Result<Yield, Error>) {
        let (key, op) = (self.ops.key(slot), &mut self.ops[slot]);
        let step = match job {
            Job::Reduce { step, kernel, .. } => {
                op.kernel = Some(kernel);
                Some(step)
            }
            Job::Callback { step, callback, .. } => {
                op.extras().callback = Some(callback);
                Some(step)
            }
            Job::Stage(program) => {
                op.extras().program = Some(program);
                None
            }
        };
        self.ready.extend(
            step.and_then(|step| op.waiting_like(step).pop_front()).map(|next| (key, next)),
        );
        if op.lifecycle == Lifecycle::Ending {
            return self.release(slot);
        }
        op.holds -= 1;
        match (result, step) {
            (Err(error), Some(step)) => self.fail_step(slot, step, &error),
            (Err(error), None) => self.fail(slot, error),
            (Ok(Yield::Stage(stage)), _) => {
                (op.input, op.output) = (Binding::of(stage.input), Binding::of(stage.output));
                self.deferred.extend(
                    std::mem::replace(&mut op.kernel, stage.operator).map(Deferred::DropKernel),
                );
                let extras = op.extras();
                (extras.messages, extras.inbox) = (stage.messages, stage.inbox);
                self.install(slot, stage.blueprint);
            }
            (Ok(yielded), Some(step)) => {
                if let Yield::Appended(schedules) = yielded {
                    op.extras().appended.extend(schedules);
                }
                self.complete(slot, step);
            }
            (Ok(_), None) => self.end_when_free(slot),
        }
    }
}
