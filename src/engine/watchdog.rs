//! Operations that stand still: asks their peers why, and reports or fails them.
//!
//! Asking is also how a rank learns that a peer has left, so shutdown need not write to everyone.

use std::time::Duration;

use super::context::Whereabouts;
use super::core::Core;
use super::deferred::Deferred;
use super::failure::frame_text;
use super::operation::{Lifecycle, Phase};
use super::peers::Duty;
use crate::transport::{FrameKind, Header, ProcessId};
use crate::{Error, ErrorKind};

const INSPECTION_INTERVAL: Duration = Duration::from_millis(50);
const QUERY_INTERVAL: Duration = Duration::from_millis(500);
/// The most peers that one operation asks, and that one report names.
const PEERS_ASKED: usize = 8;

/// What an answer's `value` says of the operation on its sender.
mod standing {
    pub const NOT_STARTED: u64 = 0;
    pub const RUNNING: u64 = 1;
    pub const FINISHED: u64 = 2;
    pub const GONE: u64 = 3;
}

/// An answer's `total` when the operation has no agreed size.
const NO_SIZE: u64 = u64::MAX;

/// How long a wait has lasted at its next report, if it is reported when it has lasted `quiet`.
pub(super) fn next_report_after(quiet: Duration) -> Duration {
    quiet + quiet.max(QUERY_INTERVAL)
}

/// The story of an operation since it last moved.
pub(super) struct Watch {
    activity: u32,
    since: Duration,
    next_query: Duration,
    next_report: Duration,
    has_asked: bool,
    /// The peers that were asked, with their latest answers. One is asked again only once it has
    /// answered, so queries do not pile up at a rank that is computing.
    asked: Vec<Asked>,
}

struct Asked {
    peer: ProcessId,
    awaited: bool,
    answer: Option<String>,
}

/// Something that an operation waits for.
pub(super) struct Wait {
    pub what: String,
    rank: Option<usize>,
    /// Whether only a message from that rank can end the wait.
    needs_message: bool,
}

impl Core {
    /// Looks at every running operation, if it is time to.
    pub fn inspect(&mut self, now: Duration) {
        if now < self.next_inspection {
            return;
        }
        self.next_inspection = now + INSPECTION_INTERVAL;
        let mut slots = std::mem::take(&mut self.inspected);
        slots.extend(self.contexts.running());
        slots.drain(..).for_each(|slot| self.inspect_operation(slot, now));
        self.inspected = slots;
    }

    fn inspect_operation(&mut self, slot: u32, now: Duration) {
        let (stall, op) = (self.settings.stall, &mut self.ops[slot]);
        let Some(watch) = op.watch.as_mut().filter(|watch| watch.activity == op.activity) else {
            let (next_query, next_report) =
                (now + QUERY_INTERVAL.min(stall / 2), now.saturating_add(stall));
            op.watch = Some(Watch {
                activity: op.activity,
                since: now,
                next_query,
                next_report,
                has_asked: false,
                asked: Vec::new(),
            });
            return;
        };
        let is_report_due = watch.has_asked && now >= watch.next_report;
        if !is_report_due && now >= watch.next_query {
            watch.next_query = now + QUERY_INTERVAL;
            if !std::mem::replace(&mut watch.has_asked, true) {
                // A caller that polls seldom must not blame a peer which has had no time to answer.
                watch.next_report = watch.next_report.max(now + QUERY_INTERVAL.min(stall / 2));
            }
            self.ask_peers(slot);
        } else if is_report_due {
            let quiet = now - watch.since;
            watch.next_report = watch.since + next_report_after(quiet);
            if !self.follows_stalled(slot, now) {
                self.report_stall(slot, quiet);
            }
        }
    }

    /// Whether an earlier operation of the communicator has stalled too. Its report stands for all.
    fn follows_stalled(&self, slot: u32, now: Duration) -> bool {
        let running = &self.contexts[self.ops[slot].context].running;
        let mut earlier = running.iter().take_while(|&&(_, other)| other != slot);
        earlier.any(|&(_, other)| {
            let watch = self.ops[other].watch.as_ref();
            watch.is_some_and(|watch| now - watch.since >= self.settings.stall)
        })
    }

    /// What the operation waits for, once for each peer.
    pub fn waits_of(&self, slot: u32) -> Vec<Wait> {
        let op = &self.ops[slot];
        if let Lifecycle::Checking { round } = op.lifecycle {
            let group = &self.contexts[op.context].group;
            let rank = (group.rank + group.size - (1 << round)) % group.size;
            return vec![Wait {
                what: format!("the comparison of its call with rank {rank}'s"),
                rank: Some(rank),
                needs_message: true,
            }];
        }
        let mut waits = Vec::<Wait>::new();
        for (run, step) in op
            .steps
            .iter()
            .zip(0..)
            .filter(|(run, _)| !matches!(run.phase, Phase::Blocked | Phase::Done))
        {
            let (rank, needs_message) = (op.plan().action(step).peer(), run.phase == Phase::Posted);
            if let Some(wait) = waits.iter_mut().find(|wait| wait.rank == rank) {
                wait.needs_message |= needs_message;
            } else if waits.len() < PEERS_ASKED {
                waits.push(Wait { what: op.plan().describe(step), rank, needs_message });
            }
        }
        waits
    }

    fn ask_peers(&mut self, slot: u32) {
        let waits = self.waits_of(slot);
        let op = &mut self.ops[slot];
        let (header, group) = (op.header(FrameKind::QUERY), &self.contexts[op.context].group);
        let Some(watch) = &mut op.watch else { return };
        for peer in waits.iter().filter_map(|wait| wait.rank).map(|rank| group.process(rank)) {
            match watch.asked.iter_mut().find(|asked| asked.peer == peer) {
                Some(asked) if asked.awaited => {
                    // It has gone silent, so what it last said may no longer hold.
                    asked.answer = None;
                    continue;
                }
                Some(asked) => asked.awaited = true,
                None => watch.asked.push(Asked { peer, awaited: true, answer: None }),
            }
            self.peers.queue_control(peer, header, None, Duty::None);
        }
    }

    fn report_stall(&mut self, slot: u32, quiet: Duration) {
        let op = &self.ops[slot];
        let group = &self.contexts[op.context].group;
        let mut report = format!(
            "{} has not moved for {:.1} s, as rank {} of {}",
            op.name(),
            quiet.as_secs_f64(),
            group.rank,
            group.size
        );
        for wait in self.waits_of(slot) {
            report += &format!("\n  it waits for {}", wait.what);
            let Some(rank) = wait.rank else { continue };
            let asked = op
                .watch
                .iter()
                .flat_map(|watch| &watch.asked)
                .find(|asked| asked.peer == group.process(rank));
            report += &match asked.and_then(|asked| asked.answer.as_ref()) {
                Some(answer) => format!(": rank {rank} {answer}"),
                None => format!(
                    ": rank {rank} does not answer; it is computing, blocked outside collecta, or has nothing outstanding"
                ),
            };
        }
        let context = &self.contexts[op.context];
        let running = context.running.iter().filter(|&&(sequence, _)| sequence > op.sequence);
        let later = running.count() + context.queued.len();
        if later > 0 {
            report += &format!("\n  later operations outstanding on this communicator: {later}");
        }
        self.deferred.push_back(Deferred::Report(report));
    }

    pub fn on_query(&mut self, from: ProcessId, query: &Header) {
        let context = self.contexts.find(query.context);
        if let Some(context) = context
            && let Some(error) = context.failure_of(query.sequence)
        {
            return self.send_failure(from, query, context.group.rank, &error.clone());
        }
        let mut header = Header { kind: FrameKind::ANSWER, ..*query };
        let is_called = context.is_some_and(|context| query.sequence < context.next_sequence);
        let text;
        (header.value, text) = match self.contexts.locate(query) {
            Whereabouts::Running(slot) => {
                let op = &self.ops[slot];
                let size = op.current_plan().and_then(|plan| plan.agreement.size);
                // Only a first plan says what the call was.
                let stage = if op.has_plan { op.stage } else { u32::MAX };
                header = Header {
                    total: size.map_or(NO_SIZE, |size| size as u64),
                    stage,
                    ..op.header(FrameKind::ANSWER)
                };
                (standing::RUNNING, format!("is in {}", op.name()))
            }
            Whereabouts::Past(_) => (
                standing::FINISHED,
                format!(
                    "finished its #{} without sending what this rank waits for",
                    query.sequence
                ),
            ),
            Whereabouts::Future if !is_called && self.leaving => {
                (standing::GONE, "has shut down without joining".to_owned())
            }
            Whereabouts::Future if !is_called && context.is_some_and(|context| context.dropped) => {
                (standing::GONE, "has dropped the communicator without joining".to_owned())
            }
            Whereabouts::Future => {
                let doing = self.contexts.running().next().map(|slot| &self.ops[slot]).map_or(
                    String::new(),
                    |op| {
                        format!(
                            "; it is in {}{}",
                            op.name(),
                            if op.context_id == query.context {
                                ""
                            } else {
                                " on another communicator"
                            }
                        )
                    },
                );
                (standing::NOT_STARTED, format!("has not started #{}{doing}", query.sequence))
            }
        };
        self.peers.queue_control(from, header, Some(frame_text(&text)), Duty::None);
    }

    pub fn on_answer(&mut self, slot: u32, from: ProcessId, header: &Header, text: &[u8]) {
        let op = &self.ops[slot];
        let (rank, text) =
            (self.contexts[op.context].group.rank_of(from), String::from_utf8_lossy(text));
        let error = match header.value {
            standing::GONE => {
                Some(Error::new(ErrorKind::PeerGone, format_args!("rank {rank} {text}")))
            }
            // Frames keep their order, so all that the peer sent for the operation has arrived.
            standing::FINISHED
                if self
                    .waits_of(slot)
                    .iter()
                    .any(|wait| wait.rank == Some(rank) && wait.needs_message) =>
            {
                Some(Error::mismatch(format_args!("rank {rank} {text}")))
            }
            // The comparison of calls, where there is one, says it better.
            standing::RUNNING if !self.settings.check => {
                let agreement = op
                    .current_plan()
                    .map(|plan| &plan.agreement)
                    .filter(|_| (op.stage, header.stage) == (0, 0));
                let both = format!("rank {rank} {text}, this rank in {}", op.name());
                match agreement.map(|agreement| (agreement.size, agreement.fingerprint)) {
                    _ if header.collective != op.call.kind.0 => Some(both),
                    Some((Some(size), _)) if size as u64 != header.total => {
                        Some(format!("{both}, with {} and {size} bytes", header.total))
                    }
                    Some((_, fingerprint))
                        if fingerprint ^ op.call.label_digest() != header.fingerprint =>
                    {
                        Some(format!("{both}, and the calls differ"))
                    }
                    _ => None,
                }
                .map(Error::mismatch)
            }
            _ => None,
        };
        if let Some(error) = error {
            return self.fail(slot, error);
        }
        if let Some(asked) = self.ops[slot]
            .watch
            .iter_mut()
            .flat_map(|watch| &mut watch.asked)
            .find(|asked| asked.peer == from)
        {
            (asked.awaited, asked.answer) = (false, Some(text.into_owned()));
        }
    }
}
