//! What the protocol keeps for each process that it has talked to, and the frames that steer.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::arrivals::ArrivalKey;
use super::client::Event;
use super::handshake::Grant;
use super::window::{Pause, Window};
use crate::transport::{
    Flags, FrameKind, Handoff, Header, Link, Links, MessageName, ProcessId, Token, Wires,
};

/// What a frame counts for beyond its payload, so that empty messages are bounded too.
pub(super) const FRAME_COST: usize = 128;
/// How often a call of a transport that no post answers for is tried.
pub(super) const ATTEMPTS: u8 = 3;

pub(super) enum Payload {
    Grant(Grant),
    Note(Option<Arc<[u8]>>),
}

/// A frame other than data. Neither data nor the window ever holds one back.
struct Control<L> {
    header: Header,
    payload: Payload,
    /// Comes out once the frame is on its way.
    then: Option<Event<L>>,
    failures: u8,
}

/// Where the rest of the peer's latest message goes.
#[derive(Clone, Copy)]
pub(super) enum Stream {
    Nowhere,
    Receive(Token),
    Arrival(ArrivalKey),
}

pub(super) struct Peer<L> {
    process: ProcessId,
    pub link: Link,
    control: VecDeque<Control<L>>,
    /// The sends that wait for the link. The frames of one message must follow each other.
    pub sends: VecDeque<Token>,
    is_in_backlog: bool,
    pub window: Window,
    /// Whether the peer wants offers.
    pub congested: bool,
    pub stream: Stream,
    /// The message that the stream belongs to.
    pub streamed: MessageName,
    /// The bytes taken from the peer since the last credit.
    taken: usize,
    /// The bytes kept for receives that have not started.
    pub early: usize,
    /// The peer's offers up to this number may no longer be read from its memory.
    pub withdrawn: u64,
}

pub(super) struct Peers<L> {
    /// For each wire, its first process and its links.
    links: Vec<(ProcessId, Links)>,
    /// Filled on first contact, so that memory follows the peers used, not the size of the job.
    known: Vec<Peer<L>>,
    places: FxHashMap<ProcessId, usize>,
    /// The place of the peer last asked for, who is mostly the next too.
    latest: usize,
    /// The peers with frames waiting.
    pub backlog: Vec<ProcessId>,
    pub events: VecDeque<Event<L>>,
    /// Once a peer has this many bytes waiting for their receives, it is told to offer.
    most_early: usize,
    muted: bool,
    /// Whether this process does other work between its polls.
    pub pause: Pause,
}

impl<L> Peer<L> {
    /// Whether an invitation to it has yet to leave.
    #[inline]
    pub fn is_inviting(&self) -> bool {
        self.control.back().is_some_and(|control| control.header.kind == FrameKind::INVITE)
    }
}

impl<L> Peers<L> {
    pub fn new(most_early: usize) -> Self {
        Self {
            links: Vec::new(),
            known: Vec::new(),
            places: FxHashMap::default(),
            latest: 0,
            backlog: Vec::with_capacity(64),
            events: VecDeque::with_capacity(16),
            most_early,
            muted: false,
            pause: Pause::default(),
        }
    }

    pub fn add_wire(&mut self, first: ProcessId, links: Links) {
        self.links.push((first, links));
        self.links.sort_unstable_by_key(|&(first, _)| first);
    }

    #[inline(always)]
    pub fn get(&mut self, process: ProcessId) -> &mut Peer<L> {
        if self.known.get(self.latest).is_none_or(|peer| peer.process != process) {
            self.latest = self.place_of(process);
        }
        &mut self.known[self.latest]
    }

    fn place_of(&mut self, process: ProcessId) -> usize {
        if let Some(&place) = self.places.get(&process) {
            return place;
        }
        let wire = self.links.partition_point(|&(first, _)| first <= process) - 1;
        let link = self.links[wire].1(process);
        self.known.push(Peer {
            process,
            link,
            control: VecDeque::new(),
            sends: VecDeque::new(),
            is_in_backlog: false,
            window: Window::new(link.window.0, link.window.1),
            congested: false,
            stream: Stream::Nowhere,
            streamed: MessageName::default(),
            taken: 0,
            early: 0,
            withdrawn: 0,
        });
        self.places.insert(process, self.known.len() - 1);
        self.known.len() - 1
    }

    fn enter_backlog(&mut self, process: ProcessId) -> &mut Peer<L> {
        if !std::mem::replace(&mut self.get(process).is_in_backlog, true) {
            self.backlog.push(process);
        }
        self.get(process)
    }

    /// Takes the peer at this place off the backlog if it has nothing waiting. Returns whether it did.
    pub fn leave_backlog_if_idle(&mut self, position: usize) -> bool {
        let peer = self.get(self.backlog[position]);
        let is_idle = peer.control.is_empty() && peer.sends.is_empty();
        peer.is_in_backlog = !is_idle;
        if is_idle {
            self.backlog.swap_remove(position);
        }
        is_idle
    }

    /// Sends nothing from now on. For shutdown, when no operation is left on any rank.
    pub fn mute(&mut self) {
        self.muted = true;
        self.known.iter_mut().for_each(|peer| peer.control.clear());
    }

    pub fn queue_send(&mut self, to: ProcessId, send: Token) {
        self.enter_backlog(to).sends.push_back(send);
    }

    pub fn queue_control(
        &mut self,
        to: ProcessId,
        mut header: Header,
        payload: Payload,
        then: Option<Event<L>>,
    ) {
        if self.muted {
            return self.events.extend(then);
        }
        let most_early = self.most_early;
        let peer = self.enter_backlog(to);
        header.flags.set(Flags::CONGESTED, peer.early > most_early);
        let control = Control { header, payload, then, failures: 0 };
        match header.kind {
            FrameKind::FAILURE => peer.control.push_front(control),
            _ => peer.control.push_back(control),
        }
    }

    /// Tells the receiver of a bulk transfer that it will never be sent.
    pub fn decline(&mut self, to: ProcessId, grant: Grant) {
        if grant.way.is_bulk() {
            self.queue_control(to, Header::of(FrameKind::DECLINE), Payload::Grant(grant), None);
        }
    }

    /// Returns whether the peer's next control frame was dealt with.
    pub fn flush_control(&mut self, wires: &mut Wires, to: ProcessId) -> bool {
        let peer = self.get(to);
        let Some(control) = peer.control.front_mut() else { return false };
        let payload = match &control.payload {
            Payload::Grant(grant) => bytemuck::bytes_of(grant),
            Payload::Note(note) => note.as_deref().unwrap_or_default(),
        };
        let mut handoff = wires.send_frame(to, &peer.link, &control.header, payload, None);
        if matches!(handoff, Ok(Handoff::Full)) && control.header.kind == FrameKind::FAILURE {
            // The operation cannot end before this has left, and a peer that is blocked in MPI
            // does not empty its lane. A notice needs no order, so it takes the network.
            handoff = wires.network(peer.link.wire).send_frame(to, &control.header, payload, None);
        }
        control.failures += u8::from(handoff.is_err());
        match handoff {
            Ok(Handoff::Full) => return false,
            Err(_) if control.failures < ATTEMPTS => return true,
            _ => {}
        }
        let then = peer.control.pop_front().and_then(|control| control.then);
        self.events.extend(handoff.err().map(Event::Broken).into_iter().chain(then));
        true
    }

    /// Counts a data frame as taken, and gives credit if it asks for that.
    ///
    /// Credit is for taking a frame, not for matching it, so a stalled operation holds none. It
    /// also says whether too much is held, which bounds that at `most_early` and one window.
    #[inline(always)]
    pub fn count_taken(&mut self, from: ProcessId, header: &Header, payload_len: usize) {
        self.get(from).taken += payload_len + FRAME_COST;
        if header.flags.contains(Flags::ASKS_CREDIT) {
            self.give_credit(from);
        }
    }

    #[cold]
    fn give_credit(&mut self, to: ProcessId) {
        let value = std::mem::take(&mut self.get(to).taken) as u64;
        let flags = if self.pause.is_long() { Flags::POLLS_SELDOM } else { Flags::empty() };
        let header = Header { value, flags, ..Header::of(FrameKind::CREDIT) };
        self.queue_control(to, header, Payload::Note(None), None);
    }
}
