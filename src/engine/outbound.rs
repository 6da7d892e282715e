//! Sending: at once as frames, or by offer and accept.

use super::core::Core;
use super::operation::{Lifecycle, OpKey, Operation, Phase};
use super::peers::{Duty, FRAME_COST, Grant, Outgoing, Peer};
use crate::Error;
use crate::schedule::{Action, SendMode};
use crate::transport::shm::Origin;
use crate::transport::{Flags, FrameKind, Handoff, Header, ProcessId, Token, Wire};

/// How often a control frame is tried before the link counts as broken.
const CONTROL_ATTEMPTS: u8 = 3;

/// How far a send got.
enum Transmission {
    /// The link or the window is full.
    Held,
    /// It now waits for the peer or the transport.
    Waiting,
    Bulk,
    Complete,
}

impl Core {
    #[inline(always)]
    pub fn send(&mut self, wire: &mut Wire, key: OpKey, step: u32) {
        let op = &mut self.ops[key.slot];
        let (to, polls_seldom) = (op.plan().channel_of(step).peer, self.peers.polls_seldom);
        let (peer, mut outgoing) =
            (self.peers.get(to), Outgoing { op: key, step, sent: None, grant: None });
        // The frames of one message follow each other, so none may pass a queued one.
        let transmission = if peer.data.is_empty() {
            transmit(wire, op, to, peer, polls_seldom, &mut outgoing)
        } else {
            Ok(Transmission::Held)
        };
        match transmission {
            Ok(Transmission::Held) => self.peers.queue_data(to, outgoing),
            other => self.after_transmission(key.slot, step, other),
        }
    }

    #[inline(always)]
    fn after_transmission(
        &mut self,
        slot: u32,
        step: u32,
        transmission: Result<Transmission, Error>,
    ) {
        match transmission {
            Ok(Transmission::Complete) => self.complete(slot, step),
            Ok(Transmission::Bulk) => {
                self.ops[slot].holds += 1;
                self.bulk_transfers += 1;
            }
            Ok(Transmission::Held | Transmission::Waiting) => {}
            Err(error) => self.fail_step(slot, step, &error),
        }
    }

    /// Hands the transports what they have room for. Returns whether there was any.
    #[inline]
    pub fn flush(&mut self, wire: &mut Wire) -> bool {
        !self.is_flushed() && self.flush_backlog(wire)
    }

    #[inline(always)]
    pub fn is_flushed(&self) -> bool {
        self.peers.backlog.is_empty() && self.cancels.is_empty()
    }

    #[inline(never)]
    fn flush_backlog(&mut self, wire: &mut Wire) -> bool {
        self.cancels.drain(..).for_each(|tag| wire.network.cancel_recv(tag));
        let (mut moved, mut position) = (false, 0);
        while let Some(&to) = self.peers.backlog.get(position) {
            while self.flush_control(wire, to) {
                moved = true;
            }
            moved |= self.flush_data(wire, to);
            position += usize::from(!self.peers.unlist_if_idle(position));
        }
        moved
    }

    fn flush_data(&mut self, wire: &mut Wire, to: ProcessId) -> bool {
        let (mut moved, polls_seldom) = (false, self.peers.polls_seldom);
        loop {
            let peer = self.peers.get(to);
            let Some(mut outgoing) = peer.data.pop_front() else { return moved };
            if let Some(op) = self.ops.running(outgoing.op) {
                let before = outgoing.sent;
                let transmission = transmit(wire, op, to, peer, polls_seldom, &mut outgoing);
                if let Ok(Transmission::Held) = transmission {
                    peer.data.push_front(outgoing);
                    return moved || outgoing.sent != before;
                }
                self.after_transmission(outgoing.op.slot, outgoing.step, transmission);
            }
            moved = true;
        }
    }

    /// Returns whether the peer's next control frame was dealt with.
    fn flush_control(&mut self, wire: &mut Wire, to: ProcessId) -> bool {
        let Some(mut control) = self.peers.get(to).control.pop_front() else { return false };
        if let Duty::Post(op, tag) = control.duty {
            control.duty = Duty::None;
            if self.pull(wire, op, tag) {
                control.header.flags = control.header.flags.with(Flags::PULLED, true);
                control.duty = Duty::Release(op.slot);
            } else if !self.post_bulk(wire, op, tag) {
                return true;
            }
        }
        let peer = self.peers.get(to);
        let text = control.text.as_deref().unwrap_or_default();
        match wire.send_frame(to, &peer.link, &control.header, text.as_bytes(), None, 0) {
            Ok(Handoff::Full) => {
                peer.control.push_front(control);
                return false;
            }
            Err(_) if control.failed_attempts + 1 < CONTROL_ATTEMPTS => {
                control.failed_attempts += 1;
                peer.control.push_front(control);
                return true;
            }
            Err(error) => drop(self.fail_all(&error)),
            Ok(_) => {}
        }
        if let Duty::Release(slot) = control.duty {
            self.release(slot);
        }
        true
    }

    pub fn on_accept(&mut self, slot: u32, from: ProcessId, header: &Header) {
        let (key, op) = (self.ops.key(slot), &self.ops[slot]);
        if op.lifecycle != Lifecycle::Running || op.stage != header.stage {
            return;
        }
        let step = if header.flags.has(Flags::UNANNOUNCED) {
            Some(&header.index)
        } else {
            op.plan().channel_to(from).and_then(|channel| channel.sends.get(header.index as usize))
        };
        let Some(&step) = step else { return };
        if header.flags.has(Flags::PULLED) {
            self.complete(slot, step);
        } else {
            let grant = Grant { key: header.value as u32, bulk: header.flags.has(Flags::BULK) };
            self.peers.queue_data(from, Outgoing { op: key, step, sent: None, grant: Some(grant) });
        }
    }

    pub fn on_frame_sent(&mut self, to: ProcessId, token: Token, result: Result<(), Error>) {
        if result.is_err() {
            self.peers.get(to).window.write_off();
        }
        let Some(op) = self.ops.running(OpKey::of(token)) else { return };
        let run = &mut op.steps[token.step as usize];
        run.unmet -= 1;
        match result {
            Err(error) => self.fail_step(token.slot, token.step, &error),
            Ok(()) if run.unmet == 0 && run.phase == Phase::Leaving => {
                self.complete(token.slot, token.step)
            }
            Ok(()) => {}
        }
    }

    pub fn on_bulk_sent(&mut self, token: Token, result: Result<(), Error>) {
        self.bulk_transfers -= 1;
        if let Err(error) = result {
            self.fail_step(token.slot, token.step, &error);
            // The receiver may still wait for a part.
            self.withdraw(token.slot, token.step);
        }
        self.release(token.slot);
        if self.ops.running(OpKey::of(token)).is_some() {
            self.complete(token.slot, token.step);
        }
    }
}

impl Operation {
    /// The header that names the message of a send step.
    #[inline(always)]
    pub(super) fn message_header(&self, kind: FrameKind, step: u32) -> Header {
        let plan = self.plan();
        let (len, unannounced) = match *plan.action(step) {
            Action::Send { data, mode, .. } => (data.len, mode == SendMode::Unannounced),
            _ => (0, false),
        };
        let channel = plan.channel_of(step);
        Header {
            value: len as u64,
            total: channel.total_out,
            fingerprint: channel.fingerprint ^ self.call.label_digest(),
            index: plan.links[step as usize].index,
            flags: Flags::NONE.with(Flags::UNANNOUNCED, unannounced),
            ..self.header(kind)
        }
    }
}

#[inline(always)]
fn transmit(
    wire: &mut Wire,
    op: &mut Operation,
    to: ProcessId,
    peer: &mut Peer,
    polls_seldom: bool,
    outgoing: &mut Outgoing,
) -> Result<Transmission, Error> {
    let (step, token) = (outgoing.step, outgoing.op.token(outgoing.step));
    let Action::Send { data, mode, .. } = *op.plan().action(step) else {
        return Ok(Transmission::Complete);
    };
    let (data, mut header) = (op.bytes(data), op.message_header(FrameKind::DATA, step));
    let is_long_swap = data.len >= peer.link.swap_bulk_from && op.plan().swaps_input(step);
    let run = &mut op.steps[step as usize];
    match outgoing.grant {
        Some(Grant { key, bulk: true }) => {
            // SAFETY: the operation holds its memory until this transfer's event, no unordered
            // step writes it, and the receiver posted this tag with the offered length.
            unsafe { wire.network.send_bulk(to, crate::transport::Tag(key), data, token)? };
            run.phase = Phase::Active;
            return Ok(Transmission::Bulk);
        }
        Some(Grant { key, .. }) => (header.index, header.flags) = (key, Flags::ACCEPTED),
        None if outgoing.sent.is_some()
            || mode == SendMode::Standard
                && data.len < peer.link.eager_below
                && !peer.congested
                && !is_long_swap => {}
        None => {
            (header.kind, header.flags) =
                (FrameKind::OFFER, header.flags.with(Flags::SWAP, is_long_swap));
            let origin = peer.link.lane.map(|_| Origin::of(data));
            if wire.send_frame(
                to,
                &peer.link,
                &header,
                origin.as_ref().map_or(&[], bytemuck::bytes_of),
                None,
                0,
            )? == Handoff::Full
            {
                return Ok(Transmission::Held);
            }
            run.phase = Phase::Offered;
            return Ok(Transmission::Waiting);
        }
    }
    while outgoing.sent != Some(data.len) {
        let offset = outgoing.sent.unwrap_or(0);
        header.kind = if outgoing.sent.is_some() { FrameKind::MORE } else { FrameKind::DATA };
        // SAFETY: the region is in bounds, and no unordered step writes it.
        let payload =
            unsafe { data.part(offset, (data.len - offset).min(peer.link.frame)).as_slice() };
        let cost = payload.len() + FRAME_COST;
        let Some(asks) = peer.window.admit(cost, polls_seldom) else {
            return Ok(Transmission::Held);
        };
        header.flags = header.flags.with(Flags::ASKS_CREDIT, asks);

        let handoff =
            wire.send_frame(to, &peer.link, &header, payload, Some(token), peer.window.burst())?;
        if handoff == Handoff::Full {
            return Ok(Transmission::Held);
        }
        run.unmet += u32::from(handoff == Handoff::Pending);
        run.phase = Phase::Active;
        peer.window.count_sent(cost, asks);
        op.activity = op.activity.wrapping_add(1);
        outgoing.sent = Some(offset + payload.len());
    }
    run.phase = Phase::Leaving;
    Ok(if run.unmet == 0 { Transmission::Complete } else { Transmission::Waiting })
}
