//! Sends: at once as frames, or by an offer that the receiver answers.

use bytemuck::{Zeroable, bytes_of};

use super::client::{Event, Lease};
use super::handshake::{Grant, Offer, Way};
use super::loose::LooseFrames;
use super::peers::{FRAME_COST, Payload, Peer, Peers};
use super::posts::Posts;
use super::window::Pause;
use crate::Error;
use crate::engine::place::Place;
use crate::transport::shm::Origin;
use crate::transport::{Flags, FrameKind, Handoff, Header, ProcessId, Tag, Token, Wires};

/// Below this, a pause after the invitation costs more than it saves.
const WORTH_A_HEAD_START: usize = (128 << 10) + 1;

/// What decides, beside its length, whether a message is offered.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Manner {
    /// The send must not complete before its receive has started.
    pub synchronous: bool,
    /// The data is the caller's own, and this process is busy receiving as well.
    pub swaps: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum SendLeg {
    Unsent,
    /// With the offer's number.
    Offered(u64),
    /// Its frames are leaving, or have all been handed over.
    Streaming,
    Bulk,
}

struct Outgoing<L> {
    to: ProcessId,
    header: Header,
    manner: Manner,
    lease: L,
    leg: SendLeg,
    grant: Option<Grant>,
    /// The bytes handed over as frames, once the first frame has been.
    sent: Option<usize>,
    /// The frames that the network has copied and not yet sent.
    unconfirmed: u32,
}

/// What [`Outbound::send_short`] did.
pub(crate) enum Shortcut {
    Done,
    /// The frame is copied but has not left. Post the send at once, to learn when it has.
    Leaving,
    NotTaken,
    Failed(Error),
}

pub(super) struct Outbound<L> {
    sends: Posts<Outgoing<L>>,
    offers: u64,
    /// The sends that the network is moving in bulk.
    pub transfers: usize,
    pub loose: LooseFrames<L>,
}

impl<L> Peer<L> {
    #[inline(always)]
    fn takes_unasked(&self, len: usize, manner: Manner) -> bool {
        let is_long_swap = manner.swaps && len >= self.link.swap_bulk_from;
        len < self.link.eager_below && !manner.synchronous && !self.congested && !is_long_swap
    }

    /// Hands over one frame of data, if the window and the link have room.
    ///
    /// # Safety
    /// The payload must be live, and nothing may write it.
    #[inline(always)]
    unsafe fn send_data(
        &mut self,
        wires: &mut Wires,
        (to, token): (ProcessId, Token),
        header: &mut Header,
        payload: Place,
        pause: Pause,
    ) -> Result<Handoff, Error> {
        let cost = payload.len() + FRAME_COST;
        let Some(asks) = self.window.admit(cost, pause) else { return Ok(Handoff::Full) };
        header.flags.set(Flags::ASKS_CREDIT, asks);
        // SAFETY: the caller's promise, and a frame is memory of the transport's own.
        let handoff = unsafe {
            match payload {
                Place::Range(bytes) => {
                    wires.send_frame(to, &self.link, header, bytes.as_slice(), Some(token))?
                }
                Place::Scattered(data) => {
                    let pack = |frame: &mut [u8]| data.pack(frame.as_mut_ptr());
                    wires.fill_frame((to, &self.link), header, (data.len(), pack), token)?
                }
            }
        };
        if handoff != Handoff::Full {
            self.window.count_sent(cost, asks);
        }
        Ok(handoff)
    }
}

impl<L: Lease> Outbound<L> {
    pub fn new(first_serial: u32) -> Self {
        Self { sends: Posts::new(first_serial), offers: 0, transfers: 0, loose: LooseFrames::new() }
    }

    /// The token for a short send that is posted if it turns out to be leaving.
    #[inline(always)]
    pub fn next_token(&self) -> Token {
        self.sends.next_token()
    }

    /// Sends a message of one frame, with no record of it, if nothing stands in its way.
    ///
    /// # Safety
    /// The message must be live, and nothing may write it.
    #[inline(always)]
    pub unsafe fn send_short(
        &mut self,
        peers: &mut Peers<L>,
        wires: &mut Wires,
        (to, header, manner): (ProcessId, &mut Header, Manner),
        (message, token): (Place, Token),
    ) -> Shortcut {
        let pause = peers.pause;
        let peer = peers.get(to);
        let is_short =
            message.len() <= peer.link.frame && peer.takes_unasked(message.len(), manner);
        if !is_short || !peer.sends.is_empty() {
            return Shortcut::NotTaken;
        }
        // SAFETY: the caller's promise.
        match unsafe { peer.send_data(wires, (to, token), header, message, pause) } {
            Ok(Handoff::Done) => Shortcut::Done,
            Ok(Handoff::Pending) => Shortcut::Leaving,
            Ok(Handoff::Full) => Shortcut::NotTaken,
            Err(error) => Shortcut::Failed(error),
        }
    }

    /// A send that `is_leaving` has had its one frame handed over by [`send_short`](Self::send_short).
    pub fn post(
        &mut self,
        peers: &mut Peers<L>,
        (to, header, manner): (ProcessId, Header, Manner),
        lease: L,
        is_leaving: bool,
    ) -> Token {
        let (leg, sent) = match is_leaving {
            true => (SendLeg::Streaming, Some(lease.place().len())),
            false => (SendLeg::Unsent, None),
        };
        let unconfirmed = is_leaving.into();
        let send = Outgoing { to, header, manner, lease, leg, grant: None, sent, unconfirmed };
        let token = self.sends.insert(send);
        if !is_leaving {
            peers.queue_send(to, token);
        }
        token
    }

    /// Whether an invitation waits to go to the peer, and right behind it the only long transfer.
    #[inline]
    pub fn is_about_to_swap(&self, peer: &Peer<L>) -> bool {
        let is_due = |send: &Outgoing<L>| {
            send.grant.is_some() && send.lease.place().len() >= WORTH_A_HEAD_START
        };
        self.transfers == 0
            && peer.is_inviting()
            && peer.sends.front().and_then(|&token| self.sends.get(token)).is_some_and(is_due)
    }

    /// Hands over what the link to one peer has room for. Returns whether there was any.
    pub fn flush(&mut self, peers: &mut Peers<L>, wires: &mut Wires, to: ProcessId) -> bool {
        let (mut moved, pause) = (false, peers.pause);
        while let Some(&token) = peers.get(to).sends.front() {
            let (peer, before) = (peers.get(to), self.bytes_moved(token));
            let outcome = self.transmit(peer, wires, token, pause);
            if let Ok(false) = outcome {
                return moved || self.bytes_moved(token) != before;
            }
            peer.sends.pop_front();
            self.conclude(peers, token, outcome.map(drop));
            moved = true;
        }
        moved
    }

    /// Returns whether the send needs the link no more, for now.
    fn transmit(
        &mut self,
        peer: &mut Peer<L>,
        wires: &mut Wires,
        token: Token,
        pause: Pause,
    ) -> Result<bool, Error> {
        let Some(send) = self.sends.get_mut(token) else { return Ok(true) };
        let (to, data) = (send.to, send.lease.place());
        if send.leg == SendLeg::Unsent && !peer.takes_unasked(data.len(), send.manner) {
            let mut header = Header { kind: FrameKind::OFFER, ..send.header };
            header.flags.set(Flags::SWAP, send.manner.swaps);
            header.flags.set(Flags::SCATTERED, data.as_range().is_none());
            let origin = peer.link.lane.and(data.as_range()).map_or(Origin::zeroed(), Origin::of);
            let offer = Offer { send: token, number: self.offers + 1, origin };
            if wires.send_frame(to, &peer.link, &header, bytes_of(&offer), None)? == Handoff::Full {
                return Ok(false);
            }
            (self.offers, send.leg) = (offer.number, SendLeg::Offered(offer.number));
        }
        match (send.leg, send.grant) {
            (SendLeg::Offered(_), None) => return Ok(true),
            (SendLeg::Offered(_), Some(Grant { way, .. })) if way.is_bulk() => {
                let data = data.for_bulk()?;
                // SAFETY: the lease is kept until this transfer's signal. The receiver posts this
                // tag only with the length that it granted, until it has the data or a decline.
                unsafe { wires.network(peer.link.wire).send_bulk(to, Tag(way.0), data, token)? };
                (send.leg, self.transfers) = (SendLeg::Bulk, self.transfers + 1);
                return Ok(true);
            }
            (SendLeg::Offered(_), Some(Grant { receive, .. })) => {
                (send.header.index, send.header.fingerprint) = (receive.key, receive.serial);
                send.header.flags = Flags::ACCEPTED;
            }
            _ => {}
        }
        while send.sent != Some(data.len()) {
            let offset = send.sent.unwrap_or(0);
            let part = data.part(offset, (data.len() - offset).min(peer.link.frame));
            // SAFETY: the lease covers the bytes, and nothing writes them.
            match unsafe { peer.send_data(wires, (to, token), &mut send.header, part, pause)? } {
                Handoff::Full => return Ok(false),
                handoff => send.unconfirmed += u32::from(handoff == Handoff::Pending),
            }
            (send.leg, send.header.kind) = (SendLeg::Streaming, FrameKind::MORE);
            send.sent = Some(offset + part.len());
        }
        Ok(true)
    }

    /// Ends a send that has failed, or all of whose frames have left.
    fn conclude(&mut self, peers: &mut Peers<L>, token: Token, outcome: Result<(), Error>) {
        let has_left = |send: &Outgoing<L>| {
            send.sent == Some(send.lease.place().len()) && send.unconfirmed == 0
        };
        if outcome.is_err() || self.sends.get(token).is_some_and(has_left) {
            self.end(peers, token, outcome);
        }
    }

    fn end(&mut self, peers: &mut Peers<L>, token: Token, outcome: Result<(), Error>) {
        let Some(send) = self.sends.remove(token) else { return };
        match outcome {
            Ok(()) => peers.events.push_back(Event::Completed(send.lease)),
            Err(error) => {
                send.grant.into_iter().for_each(|grant| peers.decline(send.to, grant));
                peers.events.push_back(Event::Failed(send.lease, error));
            }
        }
    }

    /// Acts on a receiver's accept or invitation.
    pub fn on_grant(&mut self, peers: &mut Peers<L>, from: ProcessId, token: Token, grant: Grant) {
        let is_open = |send: &&mut Outgoing<L>| {
            send.to == from
                && send.grant.is_none()
                && matches!(send.leg, SendLeg::Unsent | SendLeg::Offered(_))
        };
        let Some(send) = self.sends.get_mut(token).filter(is_open) else {
            return peers.decline(from, grant);
        };
        if grant.way == Way::PULLED {
            return self.end(peers, token, Ok(()));
        }
        send.grant = Some(grant);
        if send.leg != SendLeg::Unsent {
            peers.queue_send(from, token);
        }
    }

    pub fn on_frame_sent(
        &mut self,
        peers: &mut Peers<L>,
        token: Token,
        outcome: Result<(), Error>,
    ) {
        if let Some(send) = self.sends.get_mut(token) {
            send.unconfirmed -= 1;
            self.conclude(peers, token, outcome);
        } else {
            peers.events.extend(self.loose.on_sent(token, outcome));
        }
    }

    pub fn on_bulk_sent(&mut self, peers: &mut Peers<L>, token: Token, outcome: Result<(), Error>) {
        self.transfers -= 1;
        self.end(peers, token, outcome);
    }

    /// The lease comes out at once, unless the network has its memory or the peer may be reading it.
    pub fn cancel(&mut self, peers: &mut Peers<L>, token: Token) {
        // MPI cannot take a send back. Its receiver always takes it, if only to throw it away.
        if self.sends.get(token).is_some_and(|send| send.leg == SendLeg::Bulk) {
            return;
        }
        let Some(Outgoing { to, lease, leg, grant, .. }) = self.sends.remove(token) else { return };
        grant.into_iter().for_each(|grant| peers.decline(to, grant));
        match leg {
            SendLeg::Offered(value) if grant.is_none() && peers.get(to).link.lane.is_some() => {
                let header = Header { value, ..Header::of(FrameKind::WITHDRAW) };
                peers.queue_control(to, header, Payload::Note(None), Some(Event::Released(lease)));
            }
            _ => peers.events.push_back(Event::Released(lease)),
        }
    }

    /// Whether only the receiver's answer can move the send on.
    pub fn awaits_grant(&self, token: Token) -> bool {
        let is_unanswered =
            |send: &Outgoing<L>| matches!((send.leg, send.grant), (SendLeg::Offered(_), None));
        self.sends.get(token).is_some_and(is_unanswered)
    }

    pub fn bytes_moved(&self, token: Token) -> usize {
        self.sends.get(token).and_then(|send| send.sent).unwrap_or(0)
    }
}
