//! What the engine keeps for each process that it has talked to.

use std::collections::VecDeque;
use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::arrivals::ArrivalKey;
use super::operation::OpKey;
use super::window::Window;
use crate::transport::{Flags, FrameKind, Header, Link, Links, MessageName, ProcessId, Tag};

/// What a frame counts for beyond its payload, so that empty messages are bounded too.
pub(super) const FRAME_COST: usize = 128;
/// Once this much from one peer waits for its receives, the peer is told to offer instead of send.
const EARLY_BYTES: usize = 1 << 20;

/// A send step whose frames have not all been handed to the transport.
#[derive(Clone, Copy)]
pub(super) struct Outgoing {
    pub op: OpKey,
    pub step: u32,
    /// The bytes handed over, once the first frame has been.
    pub sent: Option<usize>,
    pub grant: Option<Grant>,
}

/// A receiver's leave to send an offered message.
#[derive(Clone, Copy)]
pub(super) struct Grant {
    pub key: u32,
    pub bulk: bool,
}

/// A frame of the control channel. These are never held back by data or by the window.
pub(super) struct Control {
    pub header: Header,
    pub text: Option<Arc<str>>,
    pub duty: Duty,
    pub failed_attempts: u8,
}

/// What goes with a control frame.
#[derive(Clone, Copy)]
pub(super) enum Duty {
    None,
    /// The operation in this slot does not end before the frame is sent.
    Release(u32),
    /// The message is first pulled, or else its bulk receive is posted.
    Post(OpKey, Tag),
}

/// Where the rest of the peer's latest message goes.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stream {
    Nowhere,
    Inbound(usize),
    Arrival(ArrivalKey),
}

pub(super) struct Peer {
    process: ProcessId,
    pub link: Link,
    pub control: VecDeque<Control>,
    pub data: VecDeque<Outgoing>,
    /// Whether it is listed in [`Peers::backlog`].
    listed: bool,
    pub window: Window,
    /// Whether the peer wants offers.
    pub congested: bool,
    pub stream: Stream,
    /// The message that the stream belongs to.
    pub streamed: MessageName,
    /// What has been taken from the peer since the last credit.
    pub taken: usize,
    /// What is held for receives that have not started.
    pub early: usize,
}

pub(super) struct Peers {
    links: Links,
    /// Filled on first contact, so that memory follows the peers used, not the size of the job.
    known: Vec<Peer>,
    places: FxHashMap<ProcessId, usize>,
    /// The place of the peer last asked for, who is mostly the next too.
    latest: usize,
    /// The peers with frames waiting.
    pub backlog: Vec<ProcessId>,
    muted: bool,
    /// Whether this process does other work between its polls.
    pub polls_seldom: bool,
}

impl Peers {
    pub fn new(links: Links) -> Self {
        Self {
            links,
            known: Vec::new(),
            places: FxHashMap::default(),
            latest: 0,
            backlog: Vec::with_capacity(64),
            muted: false,
            polls_seldom: false,
        }
    }

    #[inline(always)]
    pub fn get(&mut self, process: ProcessId) -> &mut Peer {
        if self.known.get(self.latest).is_none_or(|peer| peer.process != process) {
            self.latest = self.place_of(process);
        }
        &mut self.known[self.latest]
    }

    fn place_of(&mut self, process: ProcessId) -> usize {
        *self.places.entry(process).or_insert_with(|| {
            let link = (self.links)(process);
            self.known.push(Peer {
                process,
                link,
                control: VecDeque::with_capacity(4),
                data: VecDeque::with_capacity(4),
                listed: false,
                window: Window::new(link.window.0, link.window.1),
                congested: false,
                stream: Stream::Nowhere,
                streamed: MessageName::default(),
                taken: 0,
                early: 0,
            });
            self.known.len() - 1
        })
    }

    fn list(&mut self, process: ProcessId) -> &mut Peer {
        if !std::mem::replace(&mut self.get(process).listed, true) {
            self.backlog.push(process);
        }
        self.get(process)
    }

    /// Takes the peer at this place off the backlog if it has nothing waiting.
    pub fn unlist_if_idle(&mut self, position: usize) -> bool {
        let peer = self.get(self.backlog[position]);
        peer.listed = !peer.control.is_empty() || !peer.data.is_empty();
        let idle = !peer.listed;
        if idle {
            self.backlog.swap_remove(position);
        }
        idle
    }

    /// Sends nothing from now on. For shutdown, when no operation is left on any rank.
    pub fn mute(&mut self) {
        self.muted = true;
        self.known.iter_mut().for_each(|peer| peer.control.clear());
    }

    pub fn queue_data(&mut self, to: ProcessId, outgoing: Outgoing) {
        self.list(to).data.push_back(outgoing);
    }

    pub fn queue_control(
        &mut self,
        to: ProcessId,
        mut header: Header,
        text: Option<Arc<str>>,
        duty: Duty,
    ) {
        if self.muted {
            return;
        }
        let peer = self.list(to);
        header.flags = header.flags.with(Flags::CONGESTED, peer.early > EARLY_BYTES);
        peer.control.push_back(Control { header, text, duty, failed_attempts: 0 });
    }

    /// Counts a data frame as taken, and gives credit if it asks for that.
    ///
    /// Credit is for taking a frame, not for matching it, so a stalled operation holds none. It
    /// also says whether too much is held, which bounds that at [`EARLY_BYTES`] and one window.
    #[inline(always)]
    pub fn count_taken(&mut self, from: ProcessId, header: &Header, payload_len: usize) {
        let peer = self.get(from);
        peer.taken += payload_len + FRAME_COST;
        if header.flags.has(Flags::ASKS_CREDIT) {
            let value = std::mem::take(&mut peer.taken) as u64;
            self.queue_control(
                from,
                Header {
                    kind: FrameKind::CREDIT,
                    value,
                    flags: Flags::NONE.with(Flags::POLLS_SELDOM, self.polls_seldom),
                    ..Header::default()
                },
                None,
                Duty::None,
            );
        }
    }
}
