//! Failing an operation here, and on the ranks that would wait for it.
//!
//! The rank where an operation first fails tells every other rank itself. One whose call differs may
//! wait in ways that this rank's schedule does not show, and a rank that could pass the news on may
//! have finished and be blocked in MPI. It tells them in growing batches, and stops if it hears that
//! a lower rank is doing the same, so a call that fails everywhere costs each rank a few notices.

use std::time::Duration;

use rustc_hash::FxHashMap;

use super::matching::Matcher;
use super::memory::Hold;
use super::notice::Notice;
use super::operation::{Lifecycle, OpKey, Phase};
use super::ticket::Ticket;
use super::{Around, Concern, Run};
use crate::engine::call::Kind;
use crate::engine::group::Group;
use crate::engine::order::{Order, Whereabouts};
use crate::engine::plan::Task;
use crate::engine::protocol::Protocol;
use crate::transport::{Header, OperationName, ProcessId};
use crate::{Error, ErrorKind};

const BATCH_INTERVAL: Duration = Duration::from_millis(1);

/// A notice that has not reached all ranks yet.
struct Spreading {
    hold: Hold<0>,
    group: std::sync::Arc<Group>,
    notice: Notice,
    /// How many of the ranks after this one have been told.
    told: usize,
}

#[derive(Default)]
pub(super) struct Failures {
    /// The notices for operations that have not been admitted here.
    early: FxHashMap<OperationName, Notice>,
    spreading: FxHashMap<OperationName, Spreading>,
    next_batch: Duration,
}

impl Failures {
    #[inline(always)]
    pub fn has_early(&self, name: OperationName) -> bool {
        !self.early.is_empty() && self.early.contains_key(&name)
    }

    #[inline(always)]
    pub fn take_early(&mut self, name: OperationName) -> Option<Notice> {
        if self.early.is_empty() { None } else { self.early.remove(&name) }
    }
}

impl Run {
    /// Fails an operation that is live, for a cause that arose here.
    #[cold]
    pub(in crate::engine) fn fail(&mut self, key: OpKey, error: Error) {
        if let Some(op) = self.ops.get_mut(key).filter(|op| op.is_live()) {
            let error = error.of_operation(op.title()).called_at(op.call.site);
            (op.lifecycle, op.error) = (Lifecycle::Failing, Some(error));
            if op.call.kind == Kind::RECV {
                self.delist(key);
            }
            self.agenda.advance(key);
        }
    }

    #[cold]
    pub(super) fn fail_step(&mut self, key: OpKey, step: u32, error: &Error) {
        self.fail(key, error.at(self.ops[key.slot].running_plan().describe(step)));
    }

    #[cold]
    pub(super) fn fail_by_notice(&mut self, key: OpKey, notice: Notice) {
        if self.ops[key.slot].is_live() {
            self.fail(key, notice.to_error());
            self.ops[key.slot].extras().heard = Some(notice);
        }
    }

    /// Fails every live operation, for an error that cannot be traced to one. Returns whether there
    /// was any.
    #[cold]
    pub(in crate::engine) fn fail_all(&mut self, error: &Error) -> bool {
        let live = self.ops.all().iter().filter(|op| op.is_live());
        let waits: Vec<_> = live.map(|op| (op.key, op.waits(1).pop())).collect();
        for (key, wait) in &waits {
            self.fail(
                *key,
                wait.as_ref().map_or_else(|| error.clone(), |wait| error.at(&wait.what)),
            );
        }
        !waits.is_empty()
    }

    /// Takes back all that a failing operation has posted, and tells the other ranks.
    #[cold]
    pub(super) fn wind_up(&mut self, around: &mut Around<'_>, key: OpKey) {
        let op = &mut self.ops[key.slot];
        let (name, group) = (op.name, around.order.group(op.context).clone());
        let Some(error) = op.error.clone() else { return };
        let is_message = op.is_message();
        if !is_message {
            around.order.mark_failed(name, error.kind() == ErrorKind::Mismatch);
        }
        if std::mem::take(&mut op.has_loose_frames) {
            around.protocol.cancel_loose_frames();
        }
        op.lifecycle = Lifecycle::Ending;
        op.user_code.1.clear();
        let hold = op.memory.hold([]);
        op.landings.1 = 0;
        for landing in op.landings.0.drain(..) {
            around.protocol.cancel_receive(landing);
        }
        for step in 0..op.steps.len() {
            let op = &mut self.ops[key.slot];
            let (early, run) = (op.steps[step].early.take(), op.steps[step]);
            match (op.running_plan().task(step as u32), run.phase) {
                (Task::Send(_), Phase::Active) => around.protocol.cancel_send(run.post),
                (Task::Receive(_), Phase::Active | Phase::Invited) => {
                    around.protocol.cancel_receive(run.post)
                }
                _ => {}
            }
            if let Some(early) = early {
                around.protocol.retry(&mut Matcher::new(self, around.order), early);
            }
        }
        if self.checks && !is_message {
            self.concerns.push_back(Concern::Failed(name));
        }

        let heard = self.ops[key.slot].extras.as_mut().and_then(|extras| extras.heard.take());
        let was_told = self.failures.take_early(name).is_some_and(|early| early.teller.is_some());
        let mut notice = heard.unwrap_or_else(|| Notice::of(&error, group.rank));
        if is_message {
            self.wind_up_message(around, key, notice);
            self.release(hold);
            return;
        } else if was_told || notice.teller.replace(group.rank).is_some() {
            self.release(hold);
            return;
        }
        self.spread(around.protocol, name, Spreading { hold, group, notice, told: 0 });
    }

    fn spread(
        &mut self,
        protocol: &mut Protocol<Ticket>,
        name: OperationName,
        mut spreading: Spreading,
    ) {
        let Spreading { hold, group, notice, told } = &mut spreading;
        let (key, (header, note)) = (self.ops[hold.slot()].key, notice.to_note(name));
        let last = (*told + self.first_notices.max(*told)).min(group.size - 1);
        for distance in *told + 1..=last {
            let to = group.process((group.rank + distance) % group.size);
            protocol.tell(to, header, note.clone(), Some(self.ticket_for_note(key)));
        }
        *told = last;
        if last == group.size - 1 {
            self.release(spreading.hold);
        } else {
            self.failures.spreading.insert(name, spreading);
        }
    }

    /// Sends the next batch of each notice, if it is time to.
    #[inline]
    pub(in crate::engine) fn spread_notices(
        &mut self,
        protocol: &mut Protocol<Ticket>,
        now: Duration,
    ) {
        if self.next_notices().is_some_and(|due| due <= now) {
            self.failures.next_batch = now + BATCH_INTERVAL;
            for (name, spreading) in std::mem::take(&mut self.failures.spreading) {
                self.spread(protocol, name, spreading);
            }
        }
    }

    pub(in crate::engine) fn next_notices(&self) -> Option<Duration> {
        (!self.failures.spreading.is_empty()).then_some(self.failures.next_batch)
    }

    #[cold]
    pub(in crate::engine) fn on_notice(
        &mut self,
        order: &Order,
        from: ProcessId,
        header: &Header,
        cause: Vec<u8>,
    ) {
        let (name, notice) = (header.operation(), Notice::read(header, cause));
        if header.tag().is_some() {
            return self.on_message_notice(from, header, notice);
        }
        let is_lower =
            |own: &Spreading| notice.teller.is_some_and(|teller| teller < own.group.rank);
        if self.failures.spreading.get(&name).is_some_and(is_lower)
            && let Some(own) = self.failures.spreading.remove(&name)
        {
            self.release(own.hold);
        }
        match order.locate(name) {
            Whereabouts::Running(slot) => self.fail_by_notice(self.ops[slot].key, notice),
            Whereabouts::Future => drop(self.failures.early.entry(name).or_insert(notice)),
            Whereabouts::Past => {}
        }
    }

    /// Whether some rank has said that this operation, which has not been admitted here, has failed.
    pub(in crate::engine) fn has_heard_of_failure(&self, name: OperationName) -> bool {
        self.failures.has_early(name)
    }
}
