//! Notices operations that stand still, has their peers asked why, and reports them.

use std::time::Duration;

use super::check::Checks;
use super::inquiry;
use crate::engine::run::{Around, Chore, Lifecycle, OpKey, Operation, Run, Wait};
use crate::engine::settings::Settings;
use crate::transport::ProcessId;

/// Between two sweeps over all operations, and between two looks of one sweep.
const SWEEP_INTERVAL: Duration = Duration::from_millis(50);
const LOOK_INTERVAL: Duration = Duration::from_millis(1);
const QUERY_INTERVAL: Duration = Duration::from_millis(500);
/// The most peers that one operation asks, and that one report names.
const PEERS_ASKED: usize = 8;
/// Passing over a slot with no live operation costs this many times less than a visit.
const SKIPS_PER_VISIT: usize = 32;

/// How long a wait has lasted at its next report, if it is reported when it has lasted `quiet`.
pub(crate) fn next_report_after(quiet: Duration) -> Duration {
    quiet + quiet.max(QUERY_INTERVAL)
}

/// The story of an operation since it last moved.
struct Watch {
    state: (OpKey, (Lifecycle, u32, u32, usize)),
    since: Duration,
    next_query: Duration,
    next_report: Duration,
    has_asked: bool,
    asked: Vec<Asked>,
}

/// A peer is asked again only once it has answered, so queries do not pile up at one that computes.
struct Asked {
    peer: ProcessId,
    is_awaited: bool,
    answer: Option<String>,
}

#[derive(Default)]
pub(super) struct Watchdog {
    /// By slot. One whose state is not its operation's is stale.
    watches: Vec<Option<Watch>>,
    /// The slot at which the sweep goes on.
    cursor: usize,
    next_look: Duration,
}

type Aids<'a> = (&'a Checks, &'a Settings);

impl Watchdog {
    #[inline]
    pub fn next_look(&self) -> Duration {
        self.next_look
    }

    /// Visits a bounded number of operations, so that it takes a bounded share of the time.
    pub fn look(
        &mut self,
        run: &mut Run,
        around: &mut Around<'_>,
        context: Aids<'_>,
        now: Duration,
    ) {
        let slots = run.operations().len();
        self.watches.resize_with(slots, || None);
        self.watches.shrink_to(2 * slots);
        let mut effort = context.1.limits.visits * SKIPS_PER_VISIT;
        while self.cursor < slots && effort > 0 {
            let op = &run.operations()[self.cursor];
            let is_live = op.is_live() || op.lifecycle() == Lifecycle::Ending;
            if is_live {
                self.visit(run, around, context, now);
            }
            effort = effort.saturating_sub(if is_live { SKIPS_PER_VISIT } else { 1 });
            self.cursor += 1;
        }
        self.next_look = now + LOOK_INTERVAL;
        if self.cursor >= slots {
            (self.cursor, self.next_look) = (0, now + SWEEP_INTERVAL);
        }
    }

    fn visit(
        &mut self,
        run: &mut Run,
        around: &mut Around<'_>,
        context @ (_, settings): Aids<'_>,
        now: Duration,
    ) {
        let (op, grace) = (&run.operations()[self.cursor], QUERY_INTERVAL.min(settings.stall / 2));
        let (state, place) =
            ((op.key(), op.progress(around.protocol)), &mut self.watches[self.cursor]);
        let Some(watch) = place.as_mut().filter(|watch| watch.state == state) else {
            let (next_query, next_report) = (now + grace, now.saturating_add(settings.stall));
            *place = Some(Watch {
                state,
                since: now,
                next_query,
                next_report,
                has_asked: false,
                asked: Vec::new(),
            });
            return;
        };
        if let Some((_, error)) = op.dispute() {
            if now - watch.since >= QUERY_INTERVAL {
                run.fail(op.key(), error.clone());
            }
        } else if !op.is_live() {
            if now >= watch.next_report {
                let quiet = now - watch.since;
                watch.next_report = watch.since + next_report_after(quiet);
                let (title, seconds) = (op.title(), quiet.as_secs_f64());
                let report = format!(
                    "{title} cannot end: for {seconds:.1} s a peer has not taken its last notice or transfer"
                );
                run.add_chore(Chore::Report(op.call().with_site(report)));
            }
        } else if watch.has_asked && now >= watch.next_report {
            let quiet = now - watch.since;
            watch.next_report = watch.since + next_report_after(quiet);
            if op.is_message()
                || !self.follows_stalled(run, around, now.saturating_sub(settings.stall))
            {
                run.add_chore(Chore::Report(self.report(run, around, context, quiet)));
            }
        } else if now >= watch.next_query {
            watch.next_query = now + QUERY_INTERVAL;
            if !std::mem::replace(&mut watch.has_asked, true) {
                // A caller that polls seldom must not blame a peer which has had no time to answer.
                watch.next_report = watch.next_report.max(now + grace);
            }
            watch.ask_peers(op, around, context);
        }
    }

    /// Whether an earlier operation of the communicator has stood still since `then` too. Its report
    /// stands for all.
    fn follows_stalled(&self, run: &Run, around: &Around<'_>, then: Duration) -> bool {
        let (running, _) = around.order.operations_of(run.operations()[self.cursor].context());
        running.take_while(|&slot| slot as usize != self.cursor).any(|slot| {
            let (op, watch) = (&run.operations()[slot as usize], &self.watches[slot as usize]);
            watch.as_ref().is_some_and(|watch| {
                op.is_live() && watch.state.0 == op.key() && watch.since <= then
            })
        })
    }

    fn report(
        &self,
        run: &Run,
        around: &Around<'_>,
        (checks, settings): Aids<'_>,
        quiet: Duration,
    ) -> String {
        let op = &run.operations()[self.cursor];
        let (group, seconds) = (around.order.group(op.context()), quiet.as_secs_f64());
        let mut report = op.call().with_site(format_args!(
            "{} has not moved for {seconds:.1} s, as rank {} of {}",
            op.title(),
            group.rank,
            group.size
        ));
        for Wait { what, rank } in waits_of(op, around, checks) {
            report += &format!("\n  it waits for {what}");
            let Some(rank) = rank else { continue };
            let mut asked = self.watches[self.cursor].iter().flat_map(|watch| &watch.asked);
            let answer = asked
                .find(|asked| asked.peer == group.process(rank))
                .and_then(|it| it.answer.as_deref());
            report += &format!(": rank {rank} {}", answer.unwrap_or(silence(settings)));
        }
        let (running, queued) = around.order.operations_of(op.context());
        let later = running.skip_while(|&slot| slot != op.slot()).skip(1).count() + queued;
        if later > 0 && !op.is_message() {
            report += &format!("\n  later operations outstanding on this communicator: {later}");
        }
        report
    }

    pub fn note_answer(&mut self, slot: u32, from: ProcessId, state: String) {
        let watch = self.watches.get_mut(slot as usize).and_then(Option::as_mut);
        if let Some(asked) =
            watch.and_then(|watch| watch.asked.iter_mut().find(|asked| asked.peer == from))
        {
            (asked.is_awaited, asked.answer) = (false, Some(state));
        }
    }
}

/// The likely causes of a peer's silence.
fn silence(settings: &Settings) -> &'static str {
    if !settings.lacks_thread_level {
        return "does not answer; it is computing, blocked, or has nothing outstanding";
    }
    "does not answer; it is computing, has nothing outstanding, or is in a blocking MPI call. Operations stand \
     still there unless MPI was initialized with MPI_THREAD_MULTIPLE: do that, or wait for them before the call"
}

fn waits_of(op: &Operation, around: &Around<'_>, checks: &Checks) -> Vec<Wait> {
    let gate = match op.lifecycle() {
        Lifecycle::Opening => "the comparison of its call",
        Lifecycle::Closing => "the count of its messages",
        _ => return op.waits(PEERS_ASKED),
    };
    let rank = checks.awaited(op.name(), around.order.group(op.context()));
    Vec::from_iter(
        rank.map(|rank| Wait { what: format!("{gate} with rank {rank}'s"), rank: Some(rank) }),
    )
}

impl Watch {
    fn ask_peers(&mut self, op: &Operation, around: &mut Around<'_>, (checks, settings): Aids<'_>) {
        for rank in waits_of(op, around, checks).into_iter().filter_map(|wait| wait.rank) {
            let peer = around.order.group(op.context()).process(rank);
            match self.asked.iter_mut().find(|asked| asked.peer == peer) {
                Some(asked) if asked.is_awaited => {
                    // It has gone silent, so what it last said may no longer hold.
                    asked.answer = None;
                    continue;
                }
                Some(asked) => asked.is_awaited = true,
                None => self.asked.push(Asked { peer, is_awaited: true, answer: None }),
            }
            inquiry::ask(op, around, peer, 0, settings);
        }
    }
}
