//! What the verifier has shown, and what it could not see.

use std::fmt;

use super::messages::Messages;
use crate::analysis::Site;
use crate::schedule::{Action, Callback};

/// Something that holds in every run of the schedules.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Claim {
    /// Every region lies inside its buffer, and no step writes an input.
    InBounds,
    /// No two unordered steps touch one byte with a write.
    RaceFree,
    /// Every send meets one receive of its length, and every length check passes.
    Matched,
    /// Nothing deadlocks, even if no send is buffered.
    DeadlockFree,
    /// Nothing is read before it is written.
    WrittenBeforeRead,
    /// Each output holds exactly the right inputs, once each.
    RightResult,
    /// Every reduction has its operands in rank order, so the operator need not commute.
    RankOrder,
    /// All ranks of an allreduce hold the same expression, and so the same floating-point bits.
    SameBits,
    /// No rank of a barrier finishes before every rank has started.
    Synchronizes,
}

impl fmt::Display for Claim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::InBounds => "every region lies inside its buffer",
            Self::RaceFree => "no two unordered steps touch one byte with a write",
            Self::Matched => "every send meets one receive of its length",
            Self::DeadlockFree => "nothing deadlocks, even if no send is buffered",
            Self::WrittenBeforeRead => "nothing is read before it is written",
            Self::RightResult => "each output holds exactly the right inputs, once each",
            Self::RankOrder => "the operator is applied in rank order",
            Self::SameBits => "all ranks hold the same expression, and so the same bits",
            Self::Synchronizes => "no rank finishes before every rank has started",
        })
    }
}

/// The verifier's findings on schedules with no fault. It prints as a short report.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proof {
    ranks: usize,
    steps: usize,
    messages: usize,
    claims: Vec<Claim>,
    callbacks: Vec<Site>,
    open_receives: Vec<Site>,
}

impl Proof {
    pub(super) fn of_safety(messages: &Messages) -> Self {
        use Claim::*;
        let sites = |wanted: fn(&Action) -> bool| {
            messages.actions().filter(move |(_, action)| wanted(action)).map(|(site, _)| site)
        };
        Self {
            ranks: messages.schedules.len(),
            steps: messages.matching.steps(),
            messages: sites(|action| matches!(action, Action::Send { .. })).count(),
            claims: vec![InBounds, RaceFree, Matched, DeadlockFree, WrittenBeforeRead],
            callbacks: sites(|action| matches!(action, Action::Callback(Callback::User { .. })))
                .collect(),
            open_receives: sites(Action::listens).collect(),
        }
    }

    pub(super) fn add(&mut self, claim: Claim) {
        self.claims.push(claim);
    }

    /// What was proved, as far as it does not depend on the [`unseen`](Self::unseen) steps.
    ///
    /// [`Claim::RightResult`] is missing if no problem was given, or if an output passes through a
    /// user's callback.
    pub fn claims(&self) -> &[Claim] {
        &self.claims
    }

    /// The steps that the verifier cannot see into: users' callbacks, then receives from anyone.
    pub fn unseen(&self) -> impl Iterator<Item = Site> {
        self.callbacks.iter().chain(&self.open_receives).copied()
    }

    /// The steps of all ranks.
    pub fn steps(&self) -> usize {
        self.steps
    }

    /// The messages that all ranks send.
    pub fn messages(&self) -> usize {
        self.messages
    }
}

impl fmt::Display for Proof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { ranks, steps, messages, .. } = self;
        write!(f, "verified (ranks: {ranks}, steps: {steps}, messages: {messages})")?;
        self.claims.iter().try_for_each(|claim| write!(f, "\n  proved: {claim}"))?;
        if !self.claims.contains(&Claim::RightResult) && !self.claims.contains(&Claim::Synchronizes)
        {
            write!(f, "\n  not proved: what the outputs hold")?;
        }
        for (sites, what) in [
            (&self.callbacks, "what a callback does"),
            (&self.open_receives, "which messages reach a receive from anyone before it ends"),
        ] {
            match sites.as_slice() {
                [] => {}
                [only] => write!(f, "\n  not seen: {what} ({only})")?,
                [first, rest @ ..] => {
                    write!(f, "\n  not seen: {what} ({first} and {} more)", rest.len())?;
                }
            }
        }
        Ok(())
    }
}
