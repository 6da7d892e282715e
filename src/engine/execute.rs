//! The interpreter: what each step does when its dependencies have completed.

use std::collections::VecDeque;

use super::core::Core;
use super::deferred::{Deferred, Job};
use super::operation::{OpKey, Operation, Phase};
use crate::Error;
use crate::schedule::{Action, BufferId, Callback, Region, Source};
use crate::transport::Wire;

/// On AMD, glibc copies data that no cache holds a quarter faster in pieces.
const LONGEST_WHOLE_COPY: usize = 4 << 20;
const COPY_PIECE: usize = 256 << 10;

impl Core {
    #[inline(always)]
    pub fn run_step(&mut self, wire: &mut Wire, key: OpKey, step: u32) {
        let Some(op) = self.ops.running(key) else { return };
        let (slot, run) = (key.slot, &mut op.steps[step as usize]);
        run.phase = Phase::Active;
        if op.extras.is_some() {
            self.trace(slot, step, "started");
        }
        let op = &mut self.ops[slot];
        match *op.plan().action(step) {
            Action::Send { .. } => self.send(wire, key, step),
            Action::Recv { from: Source::Rank(_), .. } => {
                let run = &mut op.steps[step as usize];
                run.phase = Phase::Posted;
                if let Some(arrival) = run.early.take() {
                    self.route_arrival(arrival);
                }
            }
            Action::Recv { from: Source::AnyoneUntil(_), .. } => {
                op.steps[step as usize].phase = Phase::Posted;
                self.claim_arrivals(slot);
                self.close_listener_if_due(key);
            }
            Action::Copy { from, to } => {
                op.copy(from, to);
                self.complete(slot, step);
            }
            Action::Reduce { left, right, into } => {
                let (left, right, into) = (op.bytes(left), op.bytes(right), op.bytes(into));
                match &op.kernel {
                    Some(kernel) if kernel.builtin().is_some() => {
                        // SAFETY: the plan was checked: the regions are in bounds, are whole
                        // elements, coincide or are apart, and no unordered step uses them.
                        unsafe { kernel.apply(left.start, right.start, into.start, into.len) };
                        self.complete(slot, step);
                    }
                    _ => {
                        let job = op.kernel.take().map(|kernel| Job::Reduce {
                            step,
                            kernel,
                            left,
                            right,
                            into,
                        });
                        self.run_user_code(slot, step, job);
                    }
                }
            }
            Action::Callback(Callback::CheckLength { ref receives, expected }) => {
                let lengths = receives.iter().map(|receive| op.steps[receive.0].received);
                let total = lengths.fold(0, usize::saturating_add);
                if total == expected {
                    self.complete(slot, step);
                } else {
                    self.fail_step(
                        slot,
                        step,
                        &Error::mismatch(format_args!(
                            "received {total} bytes in all, not {expected}"
                        )),
                    );
                }
            }
            Action::Callback(Callback::User { id, data }) => {
                // A packed send buffer lies in scratch, but unordered steps may still read it.
                let given = &op.plan().source.steps()[step as usize - op.plan().shift];
                let writable = given.action.writes().is_some();
                let (bytes, received) = (op.bytes(data), op.extras().received.clone());
                let job = op.extras().callback.take().map(|callback| Job::Callback {
                    step,
                    callback,
                    id,
                    bytes,
                    writable,
                    received,
                });
                self.run_user_code(slot, step, job);
            }
            Action::Barrier => self.complete(slot, step),
        }
    }

    /// Queues a step's job for outside the lock. There is none while another step has the code.
    fn run_user_code(&mut self, slot: u32, step: u32, job: Option<Job>) {
        let op = &mut self.ops[slot];
        match job {
            Some(job) => {
                op.holds += 1;
                self.deferred.push_back(Deferred::Job(slot, job));
            }
            None => op.waiting_like(step).push_back(step),
        }
    }

    /// Marks a step of a running operation as done, and readies the steps that waited only for it.
    #[inline]
    pub fn complete(&mut self, slot: u32, step: u32) {
        if self.ops[slot].extras.is_some() {
            self.trace(slot, step, "completed");
        }
        let op = &mut self.ops[slot];
        let (Some(plan), key) = (&op.plan, OpKey { slot, serial: op.serial }) else { return };
        op.steps[step as usize].phase = Phase::Done;
        op.remaining -= 1;
        op.activity = op.activity.wrapping_add(1);
        for &successor in &plan.links[step as usize].successors {
            let run = &mut op.steps[successor as usize];
            run.unmet -= 1;
            // A fused reduce step is completed with its receive.
            if run.unmet == 0 && run.phase == Phase::Blocked {
                self.ready.push_back((key, successor));
            }
        }
        if op.remaining == 0 {
            self.end_stage(slot);
        } else if plan.listener.is_some() {
            self.close_listener_if_due(key);
        }
    }

    pub fn close_listener_if_due(&mut self, key: OpKey) {
        if let Some(op) = self.ops.running(key)
            && let Some(listener) = op.plan().listener
            && op.steps[listener.step as usize].phase == Phase::Posted
            && op.steps[listener.until as usize].phase == Phase::Done
            && op.landings == 0
        {
            self.complete(key.slot, listener.step);
        }
    }

    #[cold]
    fn trace(&mut self, slot: u32, step: u32, what: &'static str) {
        let op = &self.ops[slot];
        if let Some(span) = op.extras.as_ref().and_then(|extras| extras.span.clone()) {
            self.deferred.push_back(Deferred::Trace {
                span,
                schedule: op.plan().schedule.clone(),
                step,
                what,
            });
        }
    }
}

impl Operation {
    /// Applies the operator to an output that met no other operand.
    #[cold]
    pub(super) fn conclude_lone_operand(&mut self) {
        let Some(alone) = self.kernel.as_ref().and_then(|kernel| kernel.alone()) else { return };
        // SAFETY: every step has completed, so nothing else uses the output.
        let (output, size) = (unsafe { self.output.bytes.as_mut_slice() }, self.call.element.size);
        match &self.output.layout {
            Some(layout) => layout
                .blocks()
                .for_each(|block| alone(&mut output[block.start * size..block.end * size])),
            None => alone(output),
        }
    }

    /// The steps that wait for the same code as this one.
    pub(super) fn waiting_like(&mut self, step: u32) -> &mut VecDeque<u32> {
        let reduces = matches!(self.plan().action(step), Action::Reduce { .. });
        &mut self.waiting_for_code[usize::from(reduces)]
    }

    #[inline]
    fn copy(&mut self, from: Region, to: Region) {
        let (source, target) = (self.bytes(from).start, self.bytes(to).start);
        let layout_of = |buffer| match buffer {
            BufferId::Input => self.input.layout.as_ref(),
            BufferId::Output => self.output.layout.as_ref(),
            _ => None,
        };
        // SAFETY: the plan was checked: the regions are in bounds and apart, and no unordered step
        // uses them. Packing leaves only whole-buffer copies to and from scratch on a buffer with a
        // layout, and the layout was checked against the buffer at the call.
        unsafe {
            match (layout_of(from.buffer), layout_of(to.buffer)) {
                (Some(layout), _) => layout.pack(self.call.element.size, source, target),
                (_, Some(layout)) => layout.unpack(self.call.element.size, source, target),
                _ if from.len <= LONGEST_WHOLE_COPY => {
                    target.copy_from_nonoverlapping(source, from.len)
                }
                _ => {
                    for offset in (0..from.len).step_by(COPY_PIECE) {
                        target.add(offset).copy_from_nonoverlapping(
                            source.add(offset),
                            COPY_PIECE.min(from.len - offset),
                        );
                    }
                }
            }
        }
    }
}
