//! Moves messages between processes: matching, frames, offers, credit and tags.
//!
//! It is a state machine that knows no operation and no plan. Posts and signals go in, and
//! [`Event`]s come out. Its [`Client`] says which receive a message meets.

mod arrivals;
mod client;
mod handshake;
mod inbound;
mod loose;
mod outbound;
mod peers;
mod posts;
#[cfg(test)]
mod tests;
mod window;

use std::sync::Arc;
use std::time::Duration;

use bytemuck::try_pod_read_unaligned;

pub(super) use arrivals::ArrivalKey;
use arrivals::EarlyFrames;
pub(super) use client::{Client, Delay, Event, Fate, Fusion, Lease};
use handshake::Grant;
use inbound::Inbound;
use outbound::Outbound;
pub(super) use outbound::{Manner, Shortcut};
use peers::{FRAME_COST, Payload, Peers, Stream};
use window::Pause;

use super::place::Place;
use super::settings::Settings;
use crate::transport::{
    Flags, FrameKind, Header, Links, OperationName, ProcessId, Signal, Token, Wires,
};

pub(super) struct Protocol<L> {
    peers: Peers<L>,
    outbound: Outbound<L>,
    inbound: Inbound<L>,
    arrivals: EarlyFrames,
    has_invited: bool,
}

/// Posts, and what comes of them.
impl<L: Lease> Protocol<L> {
    pub fn new(Settings { tags, limits, .. }: &Settings) -> Self {
        Self {
            peers: Peers::new(limits.early_bytes),
            outbound: Outbound::new(limits.first_serial),
            inbound: Inbound::new(*tags as usize, limits.first_serial),
            arrivals: EarlyFrames::new(),
            has_invited: false,
        }
    }

    pub fn add_wire(&mut self, first: ProcessId, links: Links) {
        self.peers.add_wire(first, links);
    }

    /// Tries to send a message with no post.
    ///
    /// # Safety
    /// The message must be live, and nothing may write it.
    #[inline(always)]
    pub unsafe fn send_short(
        &mut self,
        wires: &mut Wires,
        envelope: (ProcessId, &mut Header, Manner),
        message: Place,
    ) -> Shortcut {
        let message = (message, self.outbound.next_token());
        // SAFETY: the caller's promise.
        unsafe { self.outbound.send_short(&mut self.peers, wires, envelope, message) }
    }

    /// The same, but a frame that has not left counts as done, and is *loose* until it has.
    ///
    /// # Safety
    /// As for [`send_short`](Self::send_short).
    #[inline(always)]
    pub unsafe fn send_loose(
        &mut self,
        wires: &mut Wires,
        to: ProcessId,
        header: &mut Header,
        message: Place,
    ) -> Shortcut {
        let (envelope, message) =
            ((to, header, Manner::default()), (message, self.outbound.loose.token()));
        // SAFETY: the caller's promise.
        let shortcut =
            unsafe { self.outbound.send_short(&mut self.peers, wires, envelope, message) };
        if let Shortcut::Leaving = shortcut {
            self.outbound.loose.count_one();
            return Shortcut::Done;
        }
        shortcut
    }

    #[inline(always)]
    pub fn has_loose_frames(&self) -> bool {
        !self.outbound.loose.have_left()
    }

    /// Makes one post of all loose frames.
    pub fn post_loose_frames(&mut self, lease: L) {
        self.peers.events.extend(self.outbound.loose.attach(lease));
    }

    pub fn cancel_loose_frames(&mut self) {
        self.peers.events.extend(self.outbound.loose.give_up().map(Event::Released));
    }

    /// Posts a send. It `is_leaving` if and only if the call before gave [`Shortcut::Leaving`].
    pub fn send(
        &mut self,
        envelope: (ProcessId, Header, Manner),
        lease: L,
        is_leaving: bool,
    ) -> Token {
        self.outbound.post(&mut self.peers, envelope, lease, is_leaving)
    }

    pub fn may_invite(&self) -> bool {
        self.inbound.may_invite()
    }

    /// Posts a receive of a length that the link invites, ahead of the offer, to hide a round trip.
    /// It completes only once the offer has come too, and the client has let it join.
    pub fn invite(
        &mut self,
        wires: &mut Wires,
        from: ProcessId,
        header: Header,
        lease: L,
    ) -> Token {
        self.has_invited = true;
        self.inbound.invite(&mut self.peers, wires, from, header, lease)
    }

    /// Whether a receive has been invited since this was last asked.
    pub fn take_has_invited(&mut self) -> bool {
        std::mem::take(&mut self.has_invited)
    }

    /// The transfers that are posted to come in, and those that are going out or invited to. While
    /// the two differ, one direction of an exchange still waits for its handshake.
    pub fn transfers_each_way(&self) -> (usize, usize) {
        (self.inbound.transfers(), self.outbound.transfers + self.arrivals.invitations())
    }

    /// Sends a note. The lease, if any, comes out once that has left.
    pub fn tell(
        &mut self,
        to: ProcessId,
        header: Header,
        note: Option<Arc<[u8]>>,
        lease: Option<L>,
    ) {
        self.peers.queue_control(to, header, Payload::Note(note), lease.map(Event::Released));
    }

    pub fn cancel_send(&mut self, send: Token) {
        self.outbound.cancel(&mut self.peers, send);
    }

    pub fn cancel_receive(&mut self, receive: Token) {
        self.inbound.cancel(&mut self.peers, receive);
    }

    #[inline(always)]
    pub fn next_event(&mut self) -> Option<Event<L>> {
        self.peers.events.pop_front()
    }

    /// Whether no event waits to come out, and nothing to be handed to a transport.
    #[inline(always)]
    pub fn is_settled(&self) -> bool {
        self.peers.events.is_empty() && self.peers.backlog.is_empty() && self.inbound.is_flushed()
    }

    /// Hands the transports what they have room for. Returns whether there was any.
    pub fn flush(&mut self, wires: &mut Wires) -> bool {
        let (mut moved, mut position) = (!self.inbound.is_flushed(), 0);
        self.inbound.flush(&mut self.peers, wires);
        while let Some(&to) = self.peers.backlog.get(position) {
            let answers_with_data = self.outbound.is_about_to_swap(self.peers.get(to));
            while self.peers.flush_control(wires, to) {
                moved = true;
            }
            if answers_with_data {
                // A peer that met the invitation and the data in one call to MPI would receive all
                // of that before it could send, if MPI moves data by the receiver's core.
                wires.give_head_start();
            }
            moved |= self.outbound.flush(&mut self.peers, wires, to);
            position += usize::from(!self.peers.leave_backlog_if_idle(position));
        }
        moved
    }

    #[inline(always)]
    pub fn has_pulls(&self) -> bool {
        self.inbound.has_pulls()
    }

    /// Reads a bounded part of one message from its sender's memory.
    pub fn pull(&mut self, wires: &mut Wires) {
        self.inbound.pull(&mut self.peers, wires);
    }

    /// Whether the network is moving data, of which no signal tells until all has come.
    pub fn has_transfers(&self) -> bool {
        self.outbound.transfers + self.inbound.transfers() > 0
    }

    pub fn awaits_grant(&self, send: Token) -> bool {
        self.outbound.awaits_grant(send)
    }

    pub fn bytes_sent(&self, send: Token) -> usize {
        self.outbound.bytes_moved(send)
    }

    pub fn bytes_received(&self, receive: Token) -> usize {
        self.inbound.bytes_moved(receive)
    }

    /// Says how long this process was away before its present poll, which its windows must bridge.
    #[inline(always)]
    pub fn set_pause(&mut self, pause: Duration) {
        self.peers.pause = Pause::new(pause);
    }

    /// Sends nothing from now on. For shutdown, when no operation is left on any rank.
    pub fn mute(&mut self) {
        self.peers.mute();
        self.inbound.decline_all();
    }
}

/// What comes from the transports.
impl<L: Lease> Protocol<L> {
    #[inline(always)]
    pub fn on_signal(&mut self, client: &mut impl Client<L>, signal: Signal<'_>) {
        let peers = &mut self.peers;
        match signal {
            Signal::Frame { from, header, payload } => self.on_frame(client, from, header, payload),
            Signal::FrameSent(to, token, outcome) => {
                if outcome.is_err() {
                    peers.get(to).window.write_off();
                }
                self.outbound.on_frame_sent(peers, token, outcome);
            }
            Signal::BulkSent(token, outcome) => self.outbound.on_bulk_sent(peers, token, outcome),
            Signal::BulkReceived(tag, outcome) => {
                self.inbound.on_bulk_received(peers, tag, outcome)
            }
        }
    }

    #[inline(always)]
    pub fn on_frame(
        &mut self,
        client: &mut impl Client<L>,
        from: ProcessId,
        header: &Header,
        payload: &[u8],
    ) {
        let is_whole =
            payload.len() as u64 == header.value && !header.flags.contains(Flags::ACCEPTED);
        if header.kind != FrameKind::DATA || !is_whole {
            return self.on_other_frame(client, from, header, payload);
        }
        self.peers.count_taken(from, header, payload.len());
        if let Some(delay) = client.take(from, header, payload) {
            self.keep(from, header, payload, delay);
        }
    }

    #[inline(never)]
    fn on_other_frame(
        &mut self,
        client: &mut impl Client<L>,
        from: ProcessId,
        header: &Header,
        payload: &[u8],
    ) {
        let (peer, grant) = (self.peers.get(from), try_pod_read_unaligned::<Grant>(payload));
        match (header.kind, grant) {
            (FrameKind::DATA, _) => self.on_first_frame(client, from, header, payload),
            (FrameKind::MORE, _) => self.on_later_frame(client, from, header, payload),
            (FrameKind::OFFER | FrameKind::INVITE, _) => {
                if let Some(delay) = self.on_handshake(client, from, header, payload) {
                    self.keep(from, header, payload, delay);
                }
            }
            (FrameKind::ACCEPT, Ok(grant)) => {
                peer.congested = header.flags.contains(Flags::CONGESTED);
                self.outbound.on_grant(&mut self.peers, from, grant.send, grant);
            }
            (FrameKind::DECLINE, Ok(grant)) => self.inbound.on_decline(grant.receive),
            (FrameKind::WITHDRAW, _) => peer.withdrawn = peer.withdrawn.max(header.value),
            (FrameKind::CREDIT, _) => {
                peer.congested = header.flags.contains(Flags::CONGESTED);
                let polls_seldom = header.flags.contains(Flags::POLLS_SELDOM);
                peer.window.count_credit(header.value as usize, polls_seldom);
            }
            _ => self.peers.events.push_back(Event::Note(from, *header, payload.to_vec())),
        }
    }

    fn on_first_frame(
        &mut self,
        client: &mut impl Client<L>,
        from: ProcessId,
        header: &Header,
        payload: &[u8],
    ) {
        self.peers.count_taken(from, header, payload.len());
        // A sender whose send was cancelled leaves its last message unfinished.
        if let Stream::Arrival(abandoned) = self.peers.get(from).stream {
            self.forget(abandoned);
        }
        let stream = if header.flags.contains(Flags::ACCEPTED) {
            Stream::Receive(Token { key: header.index, serial: header.fingerprint })
        } else {
            match client.judge(from, header) {
                Fate::Receive { lease, post, .. } => {
                    *post = self.inbound.insert(from, lease);
                    Stream::Receive(*post)
                }
                // It is offered to the client again when it is whole.
                Fate::Later(_) => Stream::Arrival(self.remember(from, header, payload)),
                Fate::Refused | Fate::Joins(_) => Stream::Nowhere,
            }
        };
        let peer = self.peers.get(from);
        (peer.stream, peer.streamed) = (stream, header.message());
        if let Stream::Receive(token) = stream {
            self.inbound.begin_stream(client, token);
            self.inbound.absorb(&mut self.peers, token, payload);
        }
    }

    fn on_later_frame(
        &mut self,
        client: &mut impl Client<L>,
        from: ProcessId,
        header: &Header,
        payload: &[u8],
    ) {
        self.peers.count_taken(from, header, payload.len());
        let peer = self.peers.get(from);
        match peer.stream {
            // The network has lost the start of this message, and its sender knows.
            _ if peer.streamed != header.message() => {}
            Stream::Nowhere => {}
            Stream::Receive(token) => self.inbound.absorb(&mut self.peers, token, payload),
            Stream::Arrival(key) => {
                peer.early += payload.len();
                if self.arrivals.extend(key, payload) {
                    peer.stream = Stream::Nowhere;
                    self.retry(client, key);
                }
            }
        }
    }

    /// Deals with an offer or an invitation, unless it must wait.
    fn on_handshake<'a>(
        &mut self,
        client: &'a mut impl Client<L>,
        from: ProcessId,
        header: &Header,
        payload: &[u8],
    ) -> Option<Delay<'a>> {
        let (peers, fate) = (&mut self.peers, client.judge(from, header));
        match (fate, try_pod_read_unaligned(payload), try_pod_read_unaligned(payload)) {
            (Fate::Later(delay), ..) => return Some(delay),
            (Fate::Receive { lease, fusable, post }, offer, _) => {
                *post = self.inbound.insert(from, lease);
                self.inbound.accept(peers, *post, offer.ok()?, header.flags, fusable);
            }
            (Fate::Joins(receive), Ok(offer), _) => self.inbound.confirm(peers, receive, offer),
            (Fate::Joins(send), _, Ok(grant)) => self.outbound.on_grant(peers, from, send, grant),
            (Fate::Refused, _, Ok(grant)) => peers.decline(from, grant),
            _ => {}
        }
        None
    }
}

/// Frames that came early.
impl<L: Lease> Protocol<L> {
    #[cold]
    fn keep(&mut self, from: ProcessId, header: &Header, payload: &[u8], delay: Delay<'_>) {
        let key = self.remember(from, header, payload);
        self.put_off(key, delay);
    }

    fn remember(&mut self, from: ProcessId, header: &Header, payload: &[u8]) -> ArrivalKey {
        self.peers.get(from).early += payload.len() + FRAME_COST;
        self.arrivals.insert(from, header, payload)
    }

    fn forget(&mut self, key: ArrivalKey) {
        let (from, len) = self.arrivals.remove(key);
        self.peers.get(from).early -= len + FRAME_COST;
    }

    fn put_off(&mut self, key: ArrivalKey, delay: Delay<'_>) {
        match delay {
            Delay::Shelve => self.arrivals.shelve(key),
            Delay::Park(place) => *place = Some(key),
        }
    }

    /// Shows the client a frame again.
    pub fn retry(&mut self, client: &mut impl Client<L>, key: ArrivalKey) {
        let (from, header, payload) = self.arrivals.lend(key);
        let delay = match header.kind {
            FrameKind::DATA => client.take(from, &header, &payload),
            _ => self.on_handshake(client, from, &header, &payload),
        };
        self.arrivals.take_back(key, payload);
        match delay {
            Some(delay) => self.put_off(key, delay),
            None => self.forget(key),
        }
    }

    #[inline(always)]
    pub fn has_shelved(&self, operation: OperationName) -> bool {
        self.arrivals.has_shelved(operation)
    }

    /// Shows the client all that was shelved for an operation, in the order of arrival.
    pub fn retry_shelved(&mut self, client: &mut impl Client<L>, operation: OperationName) {
        let mut next = self.arrivals.unshelve(operation);
        while let Some(key) = next {
            next = self.arrivals.unlink(key);
            self.retry(client, key);
        }
    }

    /// Shows the client the earliest frame that is shelved under a name, `from` one process or any.
    pub fn retry_earliest(
        &mut self,
        client: &mut impl Client<L>,
        name: OperationName,
        from: Option<ProcessId>,
    ) {
        if let Some(key) = self.arrivals.unshelve_earliest(name, from) {
            self.retry(client, key);
        }
    }

    /// The first frames and the offers of the messages that no receive has taken.
    pub fn unclaimed(&self) -> impl Iterator<Item = (ProcessId, &Header)> {
        self.arrivals.iter().filter(|(_, header)| header.kind != FrameKind::INVITE)
    }
}
