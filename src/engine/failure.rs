//! Failing an operation here, and on the ranks that would wait for it.

use std::collections::VecDeque;
use std::sync::Arc;

use super::context::ContextKey;
use super::core::Core;
use super::deferred::Deferred;
use super::identity::Kind;
use super::operation::{Lifecycle, Phase};
use super::peers::Duty;
use crate::transport::{Flags, FrameKind, Header, ProcessId, Tag};
use crate::{Error, ErrorKind};

/// The most text that a control frame carries. Every link's frames hold this much.
const TEXT_LEN: usize = 1 << 10;

pub(super) fn frame_text(text: &str) -> Arc<str> {
    text.char_indices()
        .take_while(|&(at, letter)| at + letter.len_utf8() <= TEXT_LEN)
        .map(|(_, letter)| letter)
        .collect::<String>()
        .into()
}

/// A notice of failure, from a header that names the operation, in words that read well elsewhere.
fn notice(header: Header, own_rank: usize, error: &Error) -> (Header, Option<Arc<str>>) {
    let flags = header.flags.with(Flags::MISMATCH, error.kind() == ErrorKind::Mismatch);
    let text = if error.cause().starts_with(SECOND_HAND) {
        frame_text(error.cause())
    } else {
        frame_text(&format!(
            "{SECOND_HAND} {own_rank}: {}",
            error.cause().replace("this rank", &format!("rank {own_rank}"))
        ))
    };
    (Header { flags, ..header }, Some(text))
}

const SECOND_HAND: &str = "failed on rank";

impl Core {
    #[cold]
    pub fn fail_step(&mut self, slot: u32, step: u32, error: &Error) {
        let error = error.at(self.ops[slot].plan().describe(step));
        self.fail(slot, error);
    }

    /// Fails an admitted operation for a cause that arose here, and tells every other rank: one
    /// whose call differs from this one's may wait for it in ways that its schedule does not show.
    #[cold]
    pub fn fail(&mut self, slot: u32, error: Error) {
        if !self.stop(slot, &error) {
            return;
        }
        let op = &mut self.ops[slot];
        let group = &self.contexts[op.context].group;
        let (header, text) = notice(op.header(FrameKind::FAILURE), group.rank, &error);
        for peer in group.processes().filter(|&peer| peer != group.process(group.rank)) {
            op.holds += 1;
            self.peers.queue_control(peer, header, text.clone(), Duty::Release(slot));
        }
        self.release(slot);
    }

    /// Stops an operation's steps, unless it has failed before. The caller then has a hold on it.
    fn stop(&mut self, slot: u32, error: &Error) -> bool {
        let (key, op) = (self.ops.key(slot), &mut self.ops[slot]);
        if matches!(op.lifecycle, Lifecycle::Ending | Lifecycle::Ended) {
            return false;
        }
        op.lifecycle = Lifecycle::Ending;
        op.error = Some(error.of_operation(op.name()));
        op.holds += 1;
        op.landings = 0;
        op.waiting_for_code.iter_mut().for_each(VecDeque::clear);
        self.contexts[op.context].remember_failure(op.sequence, error.clone());
        for step in 0..op.steps.len() {
            let run = &mut self.ops[slot].steps[step];
            if let Some(arrival) = run.early.take() {
                self.discard_arrival(arrival);
            } else if run.phase == Phase::Offered {
                self.withdraw(slot, step as u32);
            }
        }
        self.abandon_inbound(key);
        true
    }

    /// Tells a receiver that may have posted for a message of a failed operation not to wait.
    pub fn withdraw(&mut self, slot: u32, step: u32) {
        let op = &mut self.ops[slot];
        let Some(error) = &op.error else { return };
        let (header, text) = notice(
            op.message_header(FrameKind::WITHDRAW, step),
            self.contexts[op.context].group.rank,
            error,
        );
        op.holds += 1;
        self.peers.queue_control(
            op.plan().channel_of(step).peer,
            header,
            text,
            Duty::Release(slot),
        );
    }

    /// Fails every running operation, for an error that cannot be traced to one. Returns whether
    /// there was any.
    #[cold]
    pub fn fail_all(&mut self, error: &Error) -> bool {
        let live =
            self.contexts.running().filter(|&slot| self.ops[slot].lifecycle != Lifecycle::Ending);
        let keys: Vec<_> = live.map(|slot| self.ops.key(slot)).collect();
        for &key in &keys {
            if !self.has_ended(key) {
                let waiting = self.waits_of(key.slot).into_iter().next();
                self.fail(
                    key.slot,
                    waiting.map_or_else(|| error.clone(), |wait| error.at(wait.what)),
                );
            }
        }
        !keys.is_empty()
    }

    #[cold]
    pub fn on_failure(&mut self, slot: u32, from: ProcessId, header: &Header, text: &[u8]) {
        if header.kind == FrameKind::WITHDRAW {
            let name = |header: &Header| {
                (header.stage, header.index, header.flags.has(Flags::UNANNOUNCED))
            };
            let key = self.ops.key(slot);
            let withdrawn = self.inbound.iter().filter(|(_, inbound)| {
                inbound.posted
                    && (inbound.op, inbound.from, name(&inbound.header))
                        == (key, from, name(header))
            });
            self.cancels.extend(withdrawn.map(|(tag, _)| Tag(tag as u32)));
        }
        let kind = if header.flags.has(Flags::MISMATCH) {
            ErrorKind::Mismatch
        } else {
            ErrorKind::PeerFailed
        };
        // The rank where it began has told everyone.
        if self.stop(slot, &Error::new(kind, String::from_utf8_lossy(text))) {
            self.release(slot);
        }
    }

    /// Tells a peer that the operation which `about` names has failed here.
    pub fn send_failure(&mut self, to: ProcessId, about: &Header, own_rank: usize, error: &Error) {
        let (header, text) = notice(Header { kind: FrameKind::FAILURE, ..*about }, own_rank, error);
        self.peers.queue_control(to, header, text, Duty::None);
    }

    /// Deals with a message for an operation that has ended.
    #[cold]
    pub fn on_stray(&mut self, key: ContextKey, from: ProcessId, header: &Header) {
        let context = &mut self.contexts[key];
        let (own_rank, known) = (context.group.rank, context.failure_of(header.sequence).cloned());
        let error = known.clone().unwrap_or_else(|| {
            let (rank, kind) = (context.group.rank_of(from), Kind(header.collective).name());
            Error::mismatch(format_args!("rank {rank} sent {} bytes of its {kind}, and this rank finished without receiving them", header.value))
        });
        if known.is_none() {
            context.remember_failure(header.sequence, error.clone());
            self.report_unreceived(error.of_operation(format!("#{}", header.sequence)));
        }
        if known.is_none() || header.kind == FrameKind::OFFER {
            self.send_failure(from, header, own_rank, &error);
        }
    }

    /// Keeps an error that no `Op` is left to receive for the next drain, and returns its report.
    pub fn keep_unreceived(&mut self, error: Error) -> Deferred {
        let report = Deferred::Report(format!("an error that no caller received: {error}"));
        self.unreceived.get_or_insert(error);
        report
    }

    pub fn report_unreceived(&mut self, error: Error) {
        let report = self.keep_unreceived(error);
        self.deferred.push_back(report);
    }

    /// Reports, at shutdown, that peers sent data for operations which this rank never started.
    pub fn report_unclaimed(&mut self) {
        let messages = self
            .arrivals
            .iter()
            .filter(|arrival| matches!(arrival.header.kind, FrameKind::DATA | FrameKind::OFFER));
        // A sender whose operation failed has an error of its own.
        let name = |header: &Header| (header.context, header.sequence);
        let notices = self.arrivals.iter().filter(|it| it.header.kind == FrameKind::FAILURE);
        let failed: rustc_hash::FxHashSet<_> = notices.map(|it| name(&it.header)).collect();
        let messages = messages.filter(|arrival| !failed.contains(&name(&arrival.header)));
        if let Some(first) = messages.min_by_key(|arrival| arrival.header.sequence) {
            let (process, sequence, kind) =
                (first.from.0, first.header.sequence, Kind(first.header.collective).name());
            self.report_unreceived(Error::mismatch(format_args!("rank {process} of the world sent data for #{sequence} {kind}, which this rank never started")));
        }
    }
}
