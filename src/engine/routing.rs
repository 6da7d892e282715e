//! Matching: takes each frame to its operation and its step, or keeps it until they are ready.

use super::arrivals::ArrivalKey;
use super::context::Whereabouts;
use super::core::Core;
use super::identity::Kind;
use super::operation::{Lifecycle, Operation, Phase};
use super::peers::{FRAME_COST, Stream};
use crate::Error;
use crate::transport::{Flags, FrameKind, Header, ProcessId};

/// What is to become of a frame that has been looked at.
pub(super) enum Fate {
    Consumed,
    /// It waits for its operation to reach another stage of its life.
    Shelved,
    /// It waits for this receive step of the operation in this slot.
    Held(u32, u32),
}

impl Core {
    #[inline]
    pub fn on_frame(&mut self, from: ProcessId, header: &Header, payload: &[u8]) {
        match header.kind {
            FrameKind::DATA => {
                self.peers.count_taken(from, header, payload.len());
                let peer = self.peers.get(from);
                if (payload.len() as u64) < header.value {
                    peer.streamed = header.message_name();
                }
                // A sender whose operation failed leaves its last message unfinished.
                if let Stream::Arrival(abandoned) =
                    std::mem::replace(&mut peer.stream, Stream::Nowhere)
                {
                    self.discard_arrival(abandoned);
                }
                if header.flags.has(Flags::ACCEPTED) {
                    return self.on_accepted_data(from, header, payload);
                }
            }
            FrameKind::MORE => {
                self.peers.count_taken(from, header, payload.len());
                return self.on_more(from, header, payload);
            }
            FrameKind::CREDIT | FrameKind::ACCEPT => {
                let peer = self.peers.get(from);
                peer.congested = header.flags.has(Flags::CONGESTED);
                if header.kind == FrameKind::CREDIT {
                    peer.window
                        .count_credit(header.value as usize, header.flags.has(Flags::POLLS_SELDOM));
                    return;
                }
            }
            FrameKind::QUERY => return self.on_query(from, header),
            _ => {}
        }
        match self.route(from, header, payload) {
            Fate::Consumed => {}
            fate => self.keep_frame(from, header, payload, fate),
        }
    }

    #[cold]
    fn keep_frame(&mut self, from: ProcessId, header: &Header, payload: &[u8], fate: Fate) {
        let key = self.arrivals.insert(from, header, payload);
        let peer = self.peers.get(from);
        peer.early += payload.len() + FRAME_COST;
        if header.kind == FrameKind::DATA && payload.len() < header.value as usize {
            // It is routed again when it is whole.
            self.arrivals[key].payload.reserve(header.value as usize - payload.len());
            peer.stream = Stream::Arrival(key);
        } else {
            self.place_arrival(key, fate);
        }
    }

    fn on_more(&mut self, from: ProcessId, header: &Header, payload: &[u8]) {
        let peer = self.peers.get(from);
        match peer.stream {
            // MPI has lost the end of one message and the start of this one. Both will fail.
            _ if peer.streamed != header.message_name() => {}
            Stream::Nowhere => {}
            Stream::Inbound(key) => self.absorb(key, payload),
            Stream::Arrival(key) => {
                peer.early += payload.len();
                let arrival = &mut self.arrivals[key];
                arrival.payload.extend_from_slice(payload);
                if arrival.payload.len() >= arrival.header.value as usize {
                    peer.stream = Stream::Nowhere;
                    self.route_arrival(key);
                }
            }
        }
    }

    fn place_arrival(&mut self, key: ArrivalKey, fate: Fate) {
        match fate {
            Fate::Consumed => self.discard_arrival(key),
            Fate::Shelved => self.arrivals.shelve(key),
            Fate::Held(slot, step) => self.ops[slot].steps[step as usize].early = Some(key),
        }
    }

    pub fn discard_arrival(&mut self, key: ArrivalKey) {
        let arrival = &mut self.arrivals[key];
        let payload = std::mem::take(&mut arrival.payload);
        self.peers.get(arrival.from).early -= payload.len() + FRAME_COST;
        self.arrivals.remove(key, payload);
    }

    pub fn route_arrival(&mut self, key: ArrivalKey) {
        let arrival = &mut self.arrivals[key];
        let (from, header, payload) =
            (arrival.from, arrival.header, std::mem::take(&mut arrival.payload));
        let fate = self.route(from, &header, &payload);
        self.arrivals[key].payload = payload;
        self.place_arrival(key, fate);
    }

    /// Routes again the frames that were shelved for an operation.
    #[inline(always)]
    pub fn claim_arrivals(&mut self, slot: u32) {
        if self.arrivals.has_shelved() {
            self.claim_shelved(slot);
        }
    }

    fn claim_shelved(&mut self, slot: u32) {
        let op = &self.ops[slot];
        let mut next = self.arrivals.unshelve(op.context_id, op.sequence);
        while let Some(key) = next {
            next = self.arrivals.unlink(key);
            self.route_arrival(key);
        }
    }

    #[inline(always)]
    fn route(&mut self, from: ProcessId, header: &Header, payload: &[u8]) -> Fate {
        let is_message = matches!(header.kind, FrameKind::DATA | FrameKind::OFFER);
        match self.contexts.locate(header) {
            Whereabouts::Future => return Fate::Shelved,
            Whereabouts::Running(slot) if is_message => {
                return self.match_message(slot, from, header, payload);
            }
            Whereabouts::Running(slot) => match header.kind {
                FrameKind::ACCEPT => self.on_accept(slot, from, header),
                FrameKind::FAILURE | FrameKind::WITHDRAW => {
                    self.on_failure(slot, from, header, payload)
                }
                FrameKind::ANSWER => self.on_answer(slot, from, header, payload),
                FrameKind::CHECK => return self.on_check(slot, from, header, payload),
                _ => {}
            },
            Whereabouts::Past(context) if is_message => self.on_stray(context, from, header),
            Whereabouts::Past(_) => {}
        }
        Fate::Consumed
    }

    #[inline(always)]
    fn match_message(
        &mut self,
        slot: u32,
        from: ProcessId,
        header: &Header,
        payload: &[u8],
    ) -> Fate {
        let op = &self.ops[slot];
        match op.lifecycle {
            Lifecycle::Running if header.stage <= op.stage => {}
            Lifecycle::Ending if op.error.is_some() => return Fate::Consumed,
            _ => return Fate::Shelved,
        }
        let Some(step) = op.receive_for(from, header) else {
            let error =
                op.disagreement(self.contexts[op.context].group.rank_of(from), from, header);
            self.fail(slot, error);
            return Fate::Consumed;
        };
        match op.steps[step as usize].phase {
            Phase::Blocked if header.flags.has(Flags::UNANNOUNCED) => return Fate::Shelved,
            Phase::Blocked => return Fate::Held(slot, step),
            _ => self.receive(slot, step, from, header, payload),
        }
        Fate::Consumed
    }
}

impl Operation {
    /// The step that a message meets, unless its sender is running something else.
    #[inline(always)]
    fn receive_for(&self, from: ProcessId, header: &Header) -> Option<u32> {
        let plan = self.plan();
        let (step, fingerprint) = if header.flags.has(Flags::UNANNOUNCED) {
            (plan.listener?.step, plan.agreement.fingerprint)
        } else {
            let channel = plan
                .channel_to(from)
                .filter(|channel| channel.total_in.is_none_or(|total| total == header.total))?;
            (*channel.recvs.get(header.index as usize)?, channel.fingerprint)
        };
        if (header.collective, header.fingerprint, header.stage)
            != (self.call.kind.0, fingerprint ^ self.call.label_digest(), self.stage)
        {
            return None;
        }
        matches!(self.steps[step as usize].phase, Phase::Blocked | Phase::Posted).then_some(step)
    }

    /// Says as much as a header shows of why its message meets no step.
    #[cold]
    fn disagreement(&self, rank: usize, from: ProcessId, header: &Header) -> Error {
        let (plan, theirs) = (self.plan(), header.total);
        let pair = plan.agreement.pairs.get(&rank);
        let pair_total = plan
            .channel_to(from)
            .map_or(Some(0), |channel| channel.total_in)
            .filter(|&ours| ours != theirs);
        Error::mismatch(if header.collective != self.call.kind.0 {
            format!(
                "rank {rank} is in #{} {}, this rank in {}",
                self.sequence,
                Kind(header.collective).name(),
                self.name()
            )
        } else if let Some(ours) = plan.agreement.size.filter(|&ours| ours as u64 != theirs) {
            format!("rank {rank} called it with {theirs} bytes, this rank with {ours} bytes")
        } else if pair.is_none()
            && header.fingerprint ^ self.call.label_digest() != plan.agreement.fingerprint
        {
            format!(
                "rank {rank} called it with another root, algorithm, element type, operator, label or counts; COLLECTA_CHECK=1 shows both calls"
            )
        } else if let (None, Some(ours)) = (plan.agreement.size, pair_total) {
            format!("rank {rank} sends {theirs} bytes to this rank, which expects {ours} bytes")
        } else if pair.is_some_and(|pair| {
            header.fingerprint ^ self.call.label_digest() != plan.agreement.fingerprint ^ pair
        }) {
            format!("rank {rank} called it with another shape, stencil or element size")
        } else {
            format!(
                "rank {rank} sent a message of {} bytes that no step of this rank receives",
                header.value
            )
        })
    }
}
