//! That every rank's end follows every rank's start.

use super::budget::Budget;
use super::messages::Messages;
use crate::analysis::{Fault, FaultKind, Site};
use crate::schedule::{Action, SendMode, Source};

/// The ranks that one pass traces, one bit each.
type RankMask = u128;

/// Here buffering is the danger: a standard send that has completed says nothing of its receiver.
pub(super) fn check(messages: &Messages, order: &[Site]) -> Result<(), Fault> {
    let ranks = messages.schedules.len();
    let size: usize = order.iter().map(|&site| 1 + messages.step(site).after.len()).sum();
    Budget::of_visits(size)
        .spend((ranks + size).saturating_mul(ranks.div_ceil(RankMask::BITS as usize)))?;
    for first in (0..ranks).step_by(RankMask::BITS as usize) {
        let traced = (ranks - first).min(RankMask::BITS as usize);
        for (rank, heard) in heard_at_end(messages, order, first).into_iter().enumerate() {
            let silent = heard.trailing_ones() as usize;
            if silent < traced {
                let message = format!(
                    "rank {rank} can leave the barrier before rank {} has entered it: no chain of \
                     messages leads from one to the other",
                    first + silent
                );
                return Err(Fault::new(FaultKind::WrongResult, message));
            }
        }
    }
    Ok(())
}

/// For each rank, which of the ranks from `first` on must have started by the time that it ends.
fn heard_at_end(messages: &Messages, order: &[Site], first: usize) -> Vec<RankMask> {
    let bit = |rank: usize| match rank.checked_sub(first) {
        Some(place) if place < RankMask::BITS as usize => 1 << place,
        _ => 0,
    };
    let number = |site| messages.matching.number(site);
    let mut at_end: Vec<RankMask> = (0..messages.schedules.len()).map(bit).collect();
    let mut at_completion: Vec<RankMask> = vec![0; order.len()];
    for &site in order {
        let at_start = |site: Site| {
            let after = messages.step(site).after.iter();
            after.fold(bit(site.rank), |heard, &step| {
                heard | at_completion[number(Site { step, ..site })]
            })
        };
        let learnt = match messages.step(site).action {
            Action::Send { mode: SendMode::Standard, .. } => 0,
            Action::Recv { from: Source::AnyoneUntil(step), .. } => {
                at_completion[number(Site { step, ..site })]
            }
            _ => messages.counterpart(site).map_or(0, at_start),
        };
        let heard = at_start(site) | learnt;
        at_completion[number(site)] = heard;
        at_end[site.rank] |= heard;
    }
    at_end
}
