//! Sends and receives between two ranks: which receive a tagged message meets, and what becomes of
//! one whose receive is dropped.
//!
//! A message that no receive waits for lies on the protocol's shelf for its tag. So a new receive
//! looks there once, and a message that comes looks among the receives once.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::buffers::Buffers;
use super::matching::Matcher;
use super::notice::Notice;
use super::operation::{Lifecycle, OpKey, Operation};
use super::{Around, Run};
use crate::engine::call::Kind;
use crate::engine::launch::Launch;
use crate::engine::order::{ContextKey, Order};
use crate::engine::plan::Plan;
use crate::transport::{Header, OperationName, ProcessId};
use crate::{Error, ErrorKind};

/// The receives with one tag that have met no message, oldest first, and whom each listens to.
type Waiting = VecDeque<(OpKey, Option<ProcessId>)>;

/// A receive, and the bytes of the message that it has met.
#[derive(Clone, Copy)]
struct Met {
    key: OpKey,
    len: usize,
}

#[derive(Default)]
pub(super) struct Receives {
    waiting: FxHashMap<OperationName, Waiting>,
    spare: Vec<Waiting>,
    /// The receive that met the latest message from a sender with a tag, until it is collected.
    latest: FxHashMap<(OperationName, ProcessId), Met>,
    /// Those among them that were dropped, for the next receive to take over.
    orphans: BTreeMap<(OperationName, ProcessId), Met>,
    /// The sends that failed before their messages met a receive here.
    failed_sends: BTreeMap<(ProcessId, OpKey), Notice>,
}

impl Receives {
    const SPARE_KEPT: usize = 64;

    /// Whether no receive has a message that its caller has not taken.
    #[inline(always)]
    pub fn are_settled(&self) -> bool {
        self.latest.is_empty()
    }

    /// Takes the first of a tag's receives that `is_it` off its list.
    fn remove(
        &mut self,
        name: OperationName,
        is_it: impl Fn(&(OpKey, Option<ProcessId>)) -> bool,
    ) -> Option<OpKey> {
        let waiting = self.waiting.get_mut(&name)?;
        let (key, _) = waiting.remove(waiting.iter().position(is_it)?)?;
        if waiting.is_empty() {
            let emptied = self.waiting.remove(&name);
            self.spare.extend(emptied.filter(|_| self.spare.len() < Self::SPARE_KEPT));
        }
        Some(key)
    }

    /// Forgets a receive whose slot is freed.
    pub fn forget(&mut self, op: &Operation) {
        if let Some((from, _)) = op.sender
            && self.latest.get(&(op.name, from)).is_some_and(|met| met.key == op.key)
        {
            self.latest.remove(&(op.name, from));
        }
    }
}

/// The process that a send goes to or a receive listens to, unless that is anyone or no rank.
fn peer_of(order: &Order, context: ContextKey, rank: Option<i32>) -> Option<ProcessId> {
    let group = order.group(context);
    usize::try_from(rank?).ok().filter(|&rank| rank < group.size).map(|rank| group.process(rank))
}

impl Run {
    /// Starts a send or a receive, which waits for no collective and for no window.
    pub(super) fn start_message(
        &mut self,
        around: &mut Around<'_>,
        context: ContextKey,
        launch: &mut Launch<'_>,
        plan: Option<&Arc<Plan>>,
    ) -> OpKey {
        let name = around.order.message_name(context, launch.tag);
        if !self.receives.orphans.is_empty()
            && launch.call.kind == Kind::RECV
            && launch.refusal.is_none()
            && let Some(key) = self.adopt(around.order, context, name, launch)
        {
            return key;
        }
        let op = self.occupy(context, launch, plan, Buffers::bind_launch);
        let key = op.key;
        (op.name, op.lifecycle, op.is_refused) =
            (name, Lifecycle::Admitted, launch.refusal.is_some());
        around.order.enter_message(context);
        self.record_call(around.order, key);
        match launch.refusal.take() {
            Some(error) => self.fail(key, error),
            None => self.begin_stage_out_of_line(around, key),
        }
        key
    }

    /// Hands a new receive a dropped one that has its message. Those that it cannot take are lost,
    /// or else it would meet their senders' later messages first.
    #[cold]
    fn adopt(
        &mut self,
        order: &Order,
        context: ContextKey,
        name: OperationName,
        launch: &mut Launch<'_>,
    ) -> Option<OpKey> {
        let from = peer_of(order, context, launch.call.root);
        let senders =
            (name, from.unwrap_or(ProcessId(0)))..=(name, from.unwrap_or(ProcessId(u32::MAX)));
        loop {
            let (&place, &Met { key, len }) =
                self.receives.orphans.range(senders.clone()).next()?;
            self.receives.orphans.remove(&place);
            let (theirs, ours) = (self.ops[key.slot].call.element, launch.call.element);
            let is_alike = (theirs.name(), theirs.size) == (ours.name(), ours.size);
            let Some(mail) = launch.mail.as_ref().filter(|_| is_alike) else {
                self.abandon(key);
                continue;
            };
            if let Err(too_large) = mail.admit(order.group(context).rank_of(place.1), len) {
                launch.refusal = Some(too_large);
                self.discard(key);
                return None;
            }
            self.ops[key.slot].call.take_from(&mut launch.call);
            return Some(key);
        }
    }

    /// Reports the message of a dropped receive as lost.
    fn abandon(&mut self, key: OpKey) {
        let op = &self.ops[key.slot];
        let error = op.error.clone().unwrap_or_else(|| op.lost_message());
        self.discard(key);
        self.report_unreceived(error);
    }

    /// Frees a dropped receive, now or when it ends.
    fn discard(&mut self, key: OpKey) {
        self.ops[key.slot].detached = true;
        self.collect(key);
    }

    /// Lets the messages that come from now on meet a receive.
    pub(super) fn enlist(&mut self, order: &Order, key: OpKey) {
        let (op, Receives { waiting, spare, .. }) = (&self.ops[key.slot], &mut self.receives);
        let waiting = waiting.entry(op.name).or_insert_with(|| spare.pop().unwrap_or_default());
        waiting.push_back((key, peer_of(order, op.context, op.call.root)));
    }

    /// Shows a new receive the earliest message that has come for it.
    pub(super) fn claim_message(&mut self, around: &mut Around<'_>, slot: u32) {
        let op = &self.ops[slot];
        if op.is_unmatched_receive() {
            let (name, from) = (op.name, peer_of(around.order, op.context, op.call.root));
            around.protocol.retry_earliest(&mut Matcher::new(self, around.order), name, from);
        }
    }

    /// The receive that a tagged message meets, and whether that can take it. If not, it has failed.
    pub(super) fn meet(
        &mut self,
        order: &Order,
        from: ProcessId,
        header: &Header,
    ) -> Option<(OpKey, bool)> {
        let (name, send) = (header.operation(), OpKey::of_sender(header));
        let key =
            self.receives.remove(name, |(_, source)| source.is_none_or(|source| source == from))?;
        self.receives.latest.insert((name, from), Met { key, len: header.value as usize });
        let op = &mut self.ops[key.slot];
        op.sender = Some((from, send));
        if header.fingerprint != op.running_plan().agreement.fingerprint {
            let (rank, ours) = (order.group(op.context).rank_of(from), op.call.element.name());
            let cause =
                format_args!("rank {rank} sent {} bytes of another type than {ours}", header.value);
            self.fail(key, Error::mismatch(cause));
        } else if let Some(notice) = self.receives.failed_sends.remove(&(from, send)) {
            self.fail_by_notice(key, notice);
        }
        Some((key, self.ops[key.slot].is_live()))
    }

    /// Deals with a receive whose `Op` is dropped. Returns whether that is all: it has been withdrawn,
    /// or is kept for the next. Otherwise the error is that of a message which is lost.
    pub(in crate::engine) fn drop_receive(
        &mut self,
        around: &mut Around<'_>,
        key: OpKey,
    ) -> Result<bool, Error> {
        let is_sound = |op: &&mut Operation| {
            op.call.kind == Kind::RECV && (op.error.is_none() || op.has_waited_in_vain())
        };
        let Some(op) = self.ops.get_mut(key).filter(is_sound) else { return Ok(false) };
        let (name, receives) = (op.name, &mut self.receives);
        let Some((from, _)) = op.sender else {
            receives.remove(name, |&(waiting, _)| waiting == key);
            op.error = None;
            if op.lifecycle < Lifecycle::Ended {
                self.end(around, key);
            }
            self.discard(key);
            return Ok(true);
        };
        // Behind a later receive, this message would be out of order.
        let mut later = receives.waiting.get(&name).into_iter().flatten();
        let can_pass_on = op.memory.buffers.mail.is_some()
            && later.all(|(_, source)| source.is_some_and(|source| source != from));
        let met = receives.latest.get(&(name, from)).filter(|met| met.key == key && can_pass_on);
        receives.orphans.insert((name, from), *met.ok_or_else(|| op.lost_message())?);
        Ok(true)
    }

    /// Tells the other end of a failing send or receive, if that may be waiting.
    #[cold]
    pub(super) fn wind_up_message(
        &mut self,
        around: &mut Around<'_>,
        key: OpKey,
        mut notice: Notice,
    ) {
        let op = &self.ops[key.slot];
        let (name, kind) = (op.name, op.call.kind);
        let other_end = match kind {
            Kind::RECV => op.sender,
            _ => peer_of(around.order, op.context, op.call.root).map(|peer| (peer, key)),
        };
        if let Some((peer, send)) = other_end.filter(|_| !op.is_refused && notice.teller.is_none())
        {
            // With a teller, the other end does not pass it back.
            notice.teller = Some(around.order.group(op.context).rank);
            let (header, note) = notice.to_note(name);
            let header = send.in_note(Header { method: kind.0, ..header });
            around.protocol.tell(peer, header, note, Some(self.ticket_for_note(key)));
        }
    }

    /// Takes a receive that fails off its list at once, so that no message meets it.
    pub(super) fn delist(&mut self, key: OpKey) {
        self.receives.remove(self.ops[key.slot].name, |&(waiting, _)| waiting == key);
    }

    #[cold]
    pub(super) fn on_message_notice(&mut self, from: ProcessId, header: &Header, notice: Notice) {
        let (send, is_its) =
            (OpKey::of_note(header), |op: &&Operation| op.name == header.operation());
        let op = match Kind(header.method) {
            Kind::RECV => self.ops.get(send).filter(|op| is_its(op) && op.call.kind == Kind::SEND),
            _ => self.ops.all().iter().filter(is_its).find(|op| op.sender == Some((from, send))),
        };
        match op.map(|op| op.key) {
            Some(key) => self.fail_by_notice(key, notice),
            None if Kind(header.method) == Kind::SEND => {
                _ = self.receives.failed_sends.insert((from, send), notice)
            }
            None => {}
        }
    }

    /// Whether the sender of this message has had an error for it.
    pub(in crate::engine) fn has_send_failed(&self, from: ProcessId, header: &Header) -> bool {
        self.receives.failed_sends.contains_key(&(from, OpKey::of_sender(header)))
    }

    /// A live operation that would meet the send or the receive that a query asks about.
    pub(in crate::engine) fn counterpart(
        &self,
        order: &Order,
        asker: ProcessId,
        query: &Header,
    ) -> Option<&Operation> {
        self.ops.all().iter().find(|op| {
            op.is_live()
                && op.name == query.operation()
                && op.call.kind.0 != query.method
                && peer_of(order, op.context, op.call.root).is_none_or(|peer| peer == asker)
        })
    }

    /// Ends the receives that still wait, since nobody can take their results after shutdown.
    pub(in crate::engine) fn end_receives(&mut self) {
        for (key, _) in std::mem::take(&mut self.receives.waiting).into_values().flatten() {
            self.fail(
                key,
                Error::new(ErrorKind::Finalized, "MPI was finalized before a message came"),
            );
        }
    }

    /// Reports the messages of dropped receives that no other has taken over.
    pub(in crate::engine) fn abandon_orphans(&mut self) {
        std::mem::take(&mut self.receives.orphans)
            .into_values()
            .for_each(|met| self.abandon(met.key));
    }
}

impl Operation {
    pub(super) fn is_unmatched_receive(&self) -> bool {
        self.call.kind == Kind::RECV && self.sender.is_none() && self.is_live()
    }

    /// Whether it is a receive that failed only because nothing can come. Unheard, that is no loss.
    pub(in crate::engine) fn has_waited_in_vain(&self) -> bool {
        let kind = self.error.as_ref().map(Error::kind);
        self.call.kind == Kind::RECV
            && self.sender.is_none()
            && matches!(kind, Some(ErrorKind::PeerGone | ErrorKind::Finalized))
    }

    fn lost_message(&self) -> Error {
        let cause =
            "it was dropped after a message had met it, and no later receive could take that over";
        Error::mismatch(cause).of_operation(self.title()).called_at(self.call.site)
    }
}
