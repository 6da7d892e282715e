//! Receiving: from a matched message to its bytes in place.

use super::core::Core;
use super::deferred::Deferred;
use super::operation::{OpKey, Operation, Phase};
use super::peers::{Duty, Stream};
use super::program::Landing;
use crate::Error;
use crate::buffer::RawBytes;
use crate::schedule::{Action, Source, Target};
use crate::transport::shm::Origin;
use crate::transport::{Flags, FrameKind, Header, ProcessId, Tag, Wire};

/// Where a message's bytes go.
#[derive(Clone, Copy)]
enum Sink {
    Store(RawBytes),
    /// Into the receive's reduce step, as its left operand or its right one.
    Reduce {
        step: u32,
        is_left: bool,
        other: RawBytes,
        into: RawBytes,
    },
}

/// Owns the room for a message of unknown length, as a pointer so that moves leave its bytes alone.
type Room = crate::buffer::Pinned<Box<dyn Landing>>;

/// A matched message whose bytes are not all here. Its key doubles as the tag of a bulk transfer.
pub(super) struct Inbound {
    pub op: OpKey,
    pub from: ProcessId,
    /// Its first frame's.
    pub header: Header,
    /// Whether the network holds its memory.
    pub posted: bool,
    step: u32,
    sink: Sink,
    filled: usize,
    room: Option<Room>,
    origin: Option<Origin>,
}

impl Core {
    /// Starts a posted receive on a message's first frame, or on its offer.
    #[inline(always)]
    pub fn receive(
        &mut self,
        slot: u32,
        step: u32,
        from: ProcessId,
        header: &Header,
        payload: &[u8],
    ) {
        let (key, len) = (self.ops.key(slot), header.value as usize);
        let (bytes, room) = match self.find_room(slot, step, from, len) {
            Ok(found) => found,
            Err(error) => return self.fail_step(slot, step, &error),
        };
        let op = &mut self.ops[slot];
        if header.kind == FrameKind::DATA && payload.len() == len {
            let sink = op.fused_sink(step).unwrap_or(Sink::Store(bytes));
            op.pour(sink, 0, payload);
            return self.finish_receive(key, step, sink, len, room);
        }
        let inbound = Inbound {
            op: key,
            from,
            header: *header,
            posted: false,
            step,
            sink: Sink::Store(bytes),
            filled: 0,
            room,
            origin: bytemuck::try_pod_read_unaligned(payload)
                .ok()
                .filter(|_| header.kind == FrameKind::OFFER),
        };
        let inbound_key = self.inbound.insert(inbound);
        if header.kind == FrameKind::DATA {
            self.begin_stream(inbound_key, payload);
        } else {
            self.accept(inbound_key);
        }
    }

    /// Checks a message's length against its receive, before any byte of it is taken.
    #[inline(always)]
    fn find_room(
        &mut self,
        slot: u32,
        step: u32,
        from: ProcessId,
        len: usize,
    ) -> Result<(RawBytes, Option<Room>), Error> {
        let op = &mut self.ops[slot];
        let Action::Recv { from: source, into } = *op.plan().action(step) else {
            return Err(Error::mismatch("it is no receive"));
        };
        match source {
            Source::Rank(_) => op.steps[step as usize].phase = Phase::Active,
            Source::AnyoneUntil(_) => op.landings += 1,
        }
        match into {
            Target::Exact(region) if region.len == len => Ok((op.bytes(region), None)),
            Target::AtMost(region) if region.len >= len => {
                Ok((op.bytes(region).part(0, len), None))
            }
            Target::Exact(region) | Target::AtMost(region) => Err(Error::mismatch(format_args!(
                "{len} bytes were sent where {} bytes are expected",
                region.len
            ))),
            Target::Inbox => {
                let rank = self.contexts[op.context].group.rank_of(from);
                let inbox =
                    op.extras().inbox.as_mut().ok_or_else(|| Error::argument("it has no inbox"))?;
                let mut room = Room::new(inbox.reserve(rank, len)?);
                let bytes = room
                    .get_mut()
                    .bytes()
                    .get_mut(..len)
                    .ok_or_else(|| Error::argument("its inbox gave too little room"))?;
                Ok((RawBytes::writing(bytes), Some(room)))
            }
        }
    }

    /// Tells the sender of an offer how to send it.
    fn accept(&mut self, key: usize) {
        let inbound = &self.inbound[key];
        let (op, link) = (&mut self.ops[inbound.op.slot], self.peers.get(inbound.from).link);
        let bulk_from = if op.fused_sink(inbound.step).is_some() {
            link.fused_bulk_from
        } else if inbound.header.flags.has(Flags::SWAP) {
            link.swap_bulk_from
        } else {
            link.bulk_from
        };
        // With no tag free the message comes as frames, so no receive ever waits for another.
        let bulk =
            inbound.header.value as usize >= bulk_from.max(1) && key < self.settings.tags as usize;
        let header = Header {
            kind: FrameKind::ACCEPT,
            value: key as u64,
            flags: inbound.header.flags.with(Flags::BULK, bulk),
            ..inbound.header
        };
        let duty = if bulk { Duty::Post(inbound.op, Tag(key as u32)) } else { Duty::None };
        self.peers.queue_control(inbound.from, header, None, duty);
    }

    /// Completes a receive by reading the sender's memory, if that can be done. The caller then has
    /// a hold on the operation, until the sender has been told.
    pub fn pull(&mut self, wire: &mut Wire, key: OpKey, tag: Tag) -> bool {
        let Some(inbound) = self.inbound.get(tag.0 as usize).filter(|inbound| inbound.op == key)
        else {
            return false;
        };
        let (Some(lane), Some(origin), Sink::Store(bytes)) =
            (self.peers.get(inbound.from).link.lane, &inbound.origin, inbound.sink)
        else {
            return false;
        };
        // SAFETY: the receive is running, so the bytes are in bounds and nothing else uses them.
        if !wire.lanes.pull(lane, origin, unsafe { bytes.as_mut_slice() }) {
            return false;
        }
        let Inbound { step, sink, room, .. } = self.inbound.remove(tag.0 as usize);
        self.ops[key.slot].holds += 1;
        self.finish_receive(key, step, sink, bytes.len, room);
        true
    }

    /// Returns whether the receive is now posted, so that its accept may be sent.
    pub fn post_bulk(&mut self, wire: &mut Wire, key: OpKey, tag: Tag) -> bool {
        let Some(inbound) =
            self.inbound.get_mut(tag.0 as usize).filter(|inbound| inbound.op == key)
        else {
            return false;
        };
        let (Sink::Store(bytes), step) = (inbound.sink, inbound.step) else { return false };
        // SAFETY: the operation holds the memory until this transfer's event, and no unordered
        // step uses it.
        if let Err(error) = unsafe { wire.network.recv_bulk(inbound.from, tag, bytes) } {
            self.fail_step(key.slot, step, &error);
            return false;
        }
        inbound.posted = true;
        self.ops[key.slot].holds += 1;
        self.bulk_transfers += 1;
        true
    }

    pub fn on_bulk_received(&mut self, tag: Tag, result: Result<(), Error>) {
        let Inbound { op: key, step, sink, header, room, .. } = self.inbound.remove(tag.0 as usize);
        self.bulk_transfers -= 1;
        self.cancels.retain(|&cancelled| cancelled != tag);
        if let Err(error) = result {
            self.fail_step(key.slot, step, &error);
        }
        self.release(key.slot);
        if self.ops.running(key).is_some() {
            self.finish_receive(key, step, sink, header.value as usize, room);
        }
    }

    pub fn on_accepted_data(&mut self, from: ProcessId, header: &Header, payload: &[u8]) {
        // If its operation has failed, the key may by now be another's.
        let is_awaited = |inbound: &Inbound| {
            (inbound.from, inbound.header.context, inbound.header.sequence)
                == (from, header.context, header.sequence)
        };
        if self.inbound.get(header.index as usize).is_some_and(is_awaited) {
            self.begin_stream(header.index as usize, payload);
        }
    }

    fn begin_stream(&mut self, key: usize, payload: &[u8]) {
        let inbound = &mut self.inbound[key];
        if let Some(sink) = self.ops[inbound.op.slot].fused_sink(inbound.step) {
            inbound.sink = sink;
        }
        self.peers.get(inbound.from).stream = Stream::Inbound(key);
        self.absorb(key, payload);
    }

    /// Takes the next bytes of a streamed message.
    pub fn absorb(&mut self, key: usize, payload: &[u8]) {
        let inbound = &mut self.inbound[key];
        let len = inbound.header.value as usize;
        self.ops[inbound.op.slot].pour(
            inbound.sink,
            inbound.filled,
            &payload[..payload.len().min(len - inbound.filled)],
        );
        inbound.filled += payload.len();
        if inbound.filled >= len {
            let Inbound { op, from, step, sink, room, .. } = self.inbound.remove(key);
            self.peers.get(from).stream = Stream::Nowhere;
            self.finish_receive(op, step, sink, len, room);
        }
    }

    #[inline(always)]
    fn finish_receive(
        &mut self,
        key: OpKey,
        step: u32,
        sink: Sink,
        len: usize,
        room: Option<Room>,
    ) {
        let op = &mut self.ops[key.slot];
        op.steps[step as usize].received += len;
        if let Some(lengths) = op.extras.as_ref().and_then(|extras| extras.received.as_ref()) {
            lengths[step as usize - op.plan().shift].get_or_init(|| len);
        }
        if let Sink::Reduce { step: reduce, .. } = sink {
            op.steps[reduce as usize].phase = Phase::Active;
            self.complete(key.slot, step);
            return self.complete(key.slot, reduce);
        }
        if let Some(room) = room {
            room.into_inner().deliver();
            self.deferred.extend(op.waker.take().map(Deferred::Wake));
            if op.plan().listener.is_some_and(|listener| listener.step == step) {
                op.landings -= 1;
                return self.close_listener_if_due(key);
            }
        }
        self.complete(key.slot, step);
    }

    /// Forgets a failed operation's messages, but for those that the network is writing.
    pub fn abandon_inbound(&mut self, op: OpKey) {
        self.inbound.retain(|key, inbound| {
            let abandoned = inbound.op == op && !inbound.posted;
            let stream = &mut self.peers.get(inbound.from).stream;
            if abandoned && *stream == Stream::Inbound(key) {
                *stream = Stream::Nowhere;
            }
            !abandoned
        });
    }
}

impl Operation {
    /// The reduce step to pour a receive into, if that step waits for nothing else.
    #[inline(always)]
    fn fused_sink(&mut self, receive: u32) -> Option<Sink> {
        let plan = self.plan();
        let step = plan.links[receive as usize].fused?;
        let Action::Reduce { left, right, into } = *plan.action(step) else { return None };
        if self.steps[step as usize].unmet != 1
            || self.kernel.as_ref().is_none_or(|kernel| kernel.builtin().is_none())
        {
            return None;
        }
        let is_left = matches!(*plan.action(receive), Action::Recv { into: Target::Exact(region), .. } if region == left);
        Some(Sink::Reduce {
            step,
            is_left,
            other: self.bytes(if is_left { right } else { left }),
            into: self.bytes(into),
        })
    }

    /// Puts `payload` at `offset` of a message, within the length that its receive accepted.
    #[inline(always)]
    fn pour(&mut self, sink: Sink, offset: usize, payload: &[u8]) {
        self.activity = self.activity.wrapping_add(1);
        match (sink, &self.kernel) {
            (Sink::Store(bytes), _) => {
                // SAFETY: the receive is running, so the bytes are in bounds and nothing else uses them.
                unsafe { bytes.part(offset, payload.len()).as_mut_slice() }.copy_from_slice(payload)
            }
            (Sink::Reduce { is_left, other, into, .. }, Some(kernel)) => {
                let (other, into) = (
                    other.part(offset, payload.len()).start.cast_const(),
                    into.part(offset, payload.len()).start,
                );
                let (left, right) =
                    if is_left { (payload.as_ptr(), other) } else { (other, payload.as_ptr()) };
                // SAFETY: the reduce step waits only for this receive, so its regions are free to
                // use; they have the message's length, and frames end on element boundaries.
                unsafe { kernel.apply(left, right, into, payload.len()) };
            }
            (Sink::Reduce { .. }, None) => {
                unreachable!("only a built-in operator is fused, and that is never lent out")
            }
        }
    }
}
