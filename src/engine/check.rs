//! `COLLECTA_CHECK`: ranks compare their calls before any data moves.
//!
//! In round k a rank shows its call to the one 2^k places on, once the call that it was shown in
//! the round before proved equal. So a rank that gets through every round knows that all agree.

use std::fmt::Write;

use super::core::Core;
use super::failure::frame_text;
use super::operation::{Lifecycle, Operation};
use super::peers::Duty;
use super::routing::Fate;
use crate::Error;
use crate::transport::{FrameKind, Header, ProcessId};

impl Core {
    pub fn begin_check(&mut self, slot: u32) {
        self.begin_round(slot, 0);
    }

    fn begin_round(&mut self, slot: u32, round: u32) {
        let op = &mut self.ops[slot];
        let group = &self.contexts[op.context].group;
        if 1 << round >= group.size {
            return self.begin_steps(slot);
        }
        op.lifecycle = Lifecycle::Checking { round };
        op.activity = op.activity.wrapping_add(1);
        op.holds += 1;
        let to = group.process((group.rank + (1 << round)) % group.size);
        let header = Header { index: round, ..op.header(FrameKind::CHECK) };
        self.peers.queue_control(to, header, Some(frame_text(&op.in_full())), Duty::Release(slot));
        self.claim_arrivals(slot);
    }

    pub fn on_check(&mut self, slot: u32, from: ProcessId, header: &Header, theirs: &[u8]) -> Fate {
        let op = &self.ops[slot];
        let round = match op.lifecycle {
            Lifecycle::Checking { round } if round == header.index => round,
            Lifecycle::Queued | Lifecycle::Checking { .. } => return Fate::Shelved,
            _ => return Fate::Consumed,
        };
        let (ours, theirs) = (frame_text(&op.in_full()), String::from_utf8_lossy(theirs));
        let rank = self.contexts[op.context].group.rank_of(from);
        if *ours != *theirs {
            self.fail(
                slot,
                Error::mismatch(format_args!("rank {rank} is in {theirs}, this rank in {ours}")),
            );
        } else if header.fingerprint != op.header(FrameKind::CHECK).fingerprint {
            self.fail(slot, Error::mismatch(format_args!("rank {rank} and this rank are both in {ours}, but with different counts or peers")));
        } else {
            self.begin_round(slot, round + 1);
        }
        Fate::Consumed
    }
}

impl Operation {
    /// As in `#3 allreduce of 2 f32 (8 bytes) with sum by ring`.
    fn in_full(&self) -> String {
        let (mut text, element) = (self.name(), self.call.element.name());
        let agreement = self.current_plan().map(|plan| &plan.agreement);
        let _ = match agreement.and_then(|agreement| agreement.size) {
            _ if self.call.element.size == 0 => Ok(()),
            Some(size) => {
                write!(text, " of {} {element} ({size} bytes)", size / self.call.element.size)
            }
            None => write!(text, " of {element}"),
        };
        if let Some(kernel) = &self.kernel {
            let _ = write!(text, " with {}", (kernel.facts().name)());
        }
        if let Some(algorithm) = agreement.and_then(|agreement| agreement.algorithm) {
            let _ = write!(text, " by {algorithm}");
        }
        text
    }
}
