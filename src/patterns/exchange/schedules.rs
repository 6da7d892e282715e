//! The point-to-point schedules, as pure functions.
//!
//! `outgoing` lists the destination and the bytes of each message. No rank names itself.

use crate::schedule::{
    Action, BufferId, Builder, Region, Schedule, SendMode, Source, StepId, Target,
};

#[cfg(test)]
mod tests;

/// Unannounced sends, and a receive from anyone that lasts until a dissemination barrier ends.
///
/// A rank enters the barrier when its sends have been accepted, so at the barrier's end every
/// message has been. The receive waits for nothing to start, so no send waits for more than the
/// sends before it.
pub(super) fn nbx(mut builder: Builder, outgoing: &[(usize, usize)], window: usize) -> Schedule {
    let (me, ranks) = (builder.shape().rank, builder.shape().ranks);
    let sends = sends(&mut builder, outgoing, SendMode::Unannounced);
    let mut awaited = push_paced(&mut builder, sends, window);
    let (nothing, mut heard) = (Region::new(BufferId::Output, 0), None);
    for distance in (0..).map(|round| 1 << round).take_while(|&distance| distance < ranks) {
        let signal = builder.send((me + distance) % ranks, nothing);
        awaited.iter().for_each(|&earlier| builder.order(earlier, signal));
        let news = builder.recv((me + ranks - distance) % ranks, nothing);
        if let Some(earlier) = heard.replace(news) {
            builder.order(earlier, news);
        }
        awaited = vec![signal, news];
    }
    if let Some(end) = heard {
        builder.push(Action::Recv { from: Source::AnyoneUntil(end), into: Target::Inbox });
    }
    builder.finish()
}

/// A send for each destination and a receive for each source.
///
/// Every rank takes its messages in the order of [`turn`], and each waits only for an earlier one.
/// So the first unfinished message of the whole job has started at both ends, whatever the windows.
pub(super) fn direct(
    mut builder: Builder,
    outgoing: &[(usize, usize)],
    sources: &[usize],
    window: usize,
) -> Schedule {
    let (me, ranks) = (builder.shape().rank, builder.shape().ranks);
    let mut transfers = sends(&mut builder, outgoing, SendMode::Standard);
    transfers.extend(sources.iter().map(|&from| {
        (turn(from, me, ranks), Action::Recv { from: Source::Rank(from), into: Target::Inbox })
    }));
    push_paced(&mut builder, transfers, window);
    builder.finish()
}

/// A message's place in one order of all messages.
type Turn = (usize, usize, usize);

/// By distance, so that ranks begin with different peers. The messages of one distance form rings,
/// in which every other one goes first, or else a window of 1 would pass round a ring rank by rank.
fn turn(from: usize, to: usize, ranks: usize) -> Turn {
    let distance = (to + ranks - from) % ranks;
    (distance, from / distance.min(ranks - distance) % 2, from)
}

fn sends(
    builder: &mut Builder,
    outgoing: &[(usize, usize)],
    mode: SendMode,
) -> Vec<(Turn, Action)> {
    let (me, ranks) = (builder.shape().rank, builder.shape().ranks);
    let send =
        |&(to, len)| (turn(me, to, ranks), Action::Send { to, data: builder.message(len), mode });
    outgoing.iter().map(send).collect()
}

/// Adds the transfers in turn, each after the one `window` back. Returns those that none waits for.
fn push_paced(
    builder: &mut Builder,
    mut transfers: Vec<(Turn, Action)>,
    window: usize,
) -> Vec<StepId> {
    transfers.sort_unstable_by_key(|&(turn, _)| turn);
    let mut steps: Vec<_> = transfers.into_iter().map(|(_, action)| builder.push(action)).collect();
    for (&earlier, &later) in steps.iter().zip(steps.iter().skip(window)) {
        builder.order(earlier, later);
    }
    steps.split_off(steps.len().saturating_sub(window))
}
