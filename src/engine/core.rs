//! The state behind the engine's lock, and one pass over the transports.

use std::collections::VecDeque;
use std::time::Duration;

use slab::Slab;

use super::arrivals::Arrivals;
use super::context::Contexts;
use super::deferred::Deferred;
use super::inbound::Inbound;
use super::operation::{Lifecycle, OpKey, Operations};
use super::peers::Peers;
use super::scratch::ScratchPool;
use super::settings::Settings;
use crate::Error;
use crate::transport::{Event, Links, Tag, Wire};

/// The most frames that one pass takes from one lane or from the network.
const FRAMES_PER_PASS: usize = 32;

/// Everything but the transports, so that a frame can be handled while it is still borrowed from
/// one. Whatever a handler wants sent waits in [`Peers`] until the next flush.
pub(super) struct Core {
    pub settings: Settings,
    pub ops: Operations,
    pub contexts: Contexts,
    pub peers: Peers,
    pub arrivals: Arrivals,
    pub inbound: Slab<Inbound>,
    /// Steps whose dependencies have completed. A pass looks at no others, however many wait.
    pub ready: VecDeque<(OpKey, u32)>,
    /// Operations that can begin: their window now has room, or their appended stage is next.
    pub due: VecDeque<OpKey>,
    pub cancels: Vec<Tag>,
    pub deferred: VecDeque<Deferred>,
    pub scratch: ScratchPool,
    /// For each open scope, the loans in flight.
    pub scopes: Slab<usize>,
    /// Operations that have not ended.
    pub outstanding: usize,
    pub bulk_transfers: usize,
    /// The first error that no `Op` was left to receive, since the last drain.
    pub unreceived: Option<Error>,
    /// Whether shutdown has begun, so that no further operation will start.
    pub leaving: bool,
    pub next_inspection: Duration,
    /// Room for the watchdog's list, so that a long wait allocates nothing.
    pub inspected: Vec<u32>,
}

impl Core {
    pub fn new(settings: Settings, links: Links) -> Self {
        Self {
            settings,
            ops: Operations::default(),
            contexts: Contexts::default(),
            peers: Peers::new(links),
            arrivals: Arrivals::new(),
            inbound: Slab::with_capacity(64),
            ready: VecDeque::with_capacity(64),
            due: VecDeque::with_capacity(16),
            cancels: Vec::new(),
            deferred: VecDeque::with_capacity(16),
            scratch: ScratchPool::default(),
            scopes: Slab::new(),
            outstanding: 0,
            bulk_transfers: 0,
            unreceived: None,
            leaving: false,
            next_inspection: Duration::ZERO,
            inspected: Vec::with_capacity(64),
        }
    }

    #[inline(always)]
    pub fn has_ended(&self, key: OpKey) -> bool {
        self.ops.get(key).is_none_or(|op| op.lifecycle == Lifecycle::Ended)
    }

    #[inline(always)]
    pub fn awaits_only_frames(&self) -> bool {
        self.is_flushed() && self.bulk_transfers == 0
    }

    /// Does all that can be done without hearing from a peer. Returns whether there was any.
    #[inline(always)]
    pub fn settle(&mut self, wire: &mut Wire) -> bool {
        !(self.ready.is_empty() && self.due.is_empty() && self.is_flushed())
            && self.run_until_settled(wire)
    }

    fn run_until_settled(&mut self, wire: &mut Wire) -> bool {
        let mut moved = false;
        loop {
            if let Some((key, step)) = self.ready.pop_front() {
                self.run_step(wire, key, step);
            } else if let Some(key) = self.due.pop_front() {
                // One poll of MPI can both admit it and bring the notice that ends it.
                if !self.has_ended(key) {
                    self.begin(key.slot);
                }
            } else if !self.flush(wire) {
                return moved;
            }
            moved = true;
        }
    }

    /// Takes a bounded number of frames, and does what they allow. Returns whether anything moved.
    ///
    /// It stops as soon as it is `satisfied`: the frames after that are likely to be for the
    /// caller's next operation, and would have to be copied aside.
    #[inline(always)]
    pub fn pass(
        &mut self,
        wire: &mut Wire,
        poll_network: bool,
        satisfied: &impl Fn(&Self) -> bool,
    ) -> bool {
        let mut moved = self.settle(wire);
        'lanes: for lane in 0..wire.lanes.len() {
            for _ in 0..FRAMES_PER_PASS {
                if moved && satisfied(self) {
                    break 'lanes;
                }
                if !wire
                    .lanes
                    .pop(lane, |from, header, payload| self.on_frame(from, header, payload))
                {
                    break;
                }
                self.settle(wire);
                moved = true;
            }
        }
        let frames = poll_network || wire.uses_network;
        if frames || self.bulk_transfers > 0 {
            for _ in 0..FRAMES_PER_PASS {
                if moved && satisfied(self) || !self.poll_network(wire, frames) {
                    break;
                }
                self.settle(wire);
                moved = true;
            }
        }
        wire.flush();
        moved
    }

    fn poll_network(&mut self, wire: &mut Wire, frames: bool) -> bool {
        let mut found = false;
        let polled = wire.network.poll(frames, &mut |event| {
            found = true;
            match event {
                Event::Frame { from, header, payload } => self.on_frame(from, header, payload),
                Event::FrameSent(to, token, result) => self.on_frame_sent(to, token, result),
                Event::BulkSent(token, result) => self.on_bulk_sent(token, result),
                Event::BulkReceived(tag, result) => self.on_bulk_received(tag, result),
            }
        });
        if let Err(error) = polled {
            if self.fail_all(&error) {
                found = true;
            } else if self.unreceived.is_none() && !self.leaving {
                // Only once, or an error that persists would count as progress for ever.
                self.report_unreceived(error);
            }
        }
        found
    }
}
