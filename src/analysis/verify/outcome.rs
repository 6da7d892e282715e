//! Holds what the outputs end with against what the collective promises.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::budget::Budget;
use super::flow::DataFlow;
use super::goal::{Goal, Want};
use super::memory::Piece;
use super::proof::Claim;
use super::terms::{Term, TermId};
use crate::algorithms::Collective;
use crate::analysis::{Fault, FaultKind, Site};
use crate::schedule::{BufferId, Region};

/// The operands that a message lists.
const PRINTED_OPERANDS: usize = 16;

struct Judge<'a> {
    goal: &'a Goal<'a>,
    flow: &'a DataFlow<'a>,
    /// The expressions that have the right operands, but not in rank order.
    permutations: FxHashSet<(TermId, Range<usize>)>,
    saw_unknown: bool,
    blocks: Budget,
    operands: Budget,
}

/// The claims that hold of the result: none, if a callback hides a part of it.
pub(super) fn check(goal: &Goal, flow: &DataFlow) -> Result<Vec<Claim>, Fault> {
    let steps = flow.messages.matching.steps();
    let mut judge = Judge {
        goal,
        flow,
        permutations: FxHashSet::default(),
        saw_unknown: false,
        blocks: Budget::of_intervals(steps),
        operands: Budget::of_visits(steps),
    };
    (0..flow.memories.len()).try_for_each(|rank| judge.check_output(rank))?;
    if judge.saw_unknown {
        return Ok(Vec::new());
    }
    let mut claims = vec![Claim::RightResult];
    if goal.problem.collective.reduces() && judge.permutations.is_empty() {
        claims.push(Claim::RankOrder);
    }
    if goal.problem.collective == Collective::Allreduce {
        judge.check_agreement()?;
        claims.push(Claim::SameBits);
    }
    Ok(claims)
}

impl Judge<'_> {
    fn check_output(&mut self, rank: usize) -> Result<(), Fault> {
        let mut offset = 0;
        for want in self.goal.wants(rank) {
            self.blocks.spend(1)?;
            let block = Region { buffer: BufferId::Output, offset, len: want.len };
            let mut done = 0;
            for piece in self.read(rank, block)? {
                let want = Want { origin: want.origin + done, len: piece.len, ..want.clone() };
                self.check_piece(rank, block.slice(done..done + piece.len), piece, want)?;
                done += piece.len;
            }
            offset += want.len;
        }
        Ok(())
    }

    fn read(&self, rank: usize, region: Region) -> Result<Vec<Piece>, Fault> {
        let pieces = self.flow.memories[rank].read(region);
        pieces.map_err(|hole| self.wrong(rank, hole, "is never written".into()))
    }

    fn check_piece(
        &mut self,
        rank: usize,
        region: Region,
        piece: Piece,
        want: Want,
    ) -> Result<(), Fault> {
        match self.flow.terms.get(piece.term) {
            Term::Unknown => {
                self.saw_unknown = true;
                return Ok(());
            }
            Term::Mismatched(site) => {
                let complaint = format!(
                    "comes from {}, whose operands are not the same whole elements of their inputs",
                    self.flow.messages.describe(site)
                );
                return Err(self.wrong(rank, region, complaint).involving([site]));
            }
            Term::Input(_) | Term::Combined(..) => {}
        }
        let in_position = piece.origin == want.origin;
        if in_position && self.flow.terms.is_run(piece.term, &want.ranks) {
            return Ok(());
        }
        let complaint = if !in_position || !self.is_permutation(piece.term, &want.ranks)? {
            self.contrast(piece, &want)
        } else if !self.goal.problem.commutative {
            format!("combines {}, which is not rank order", self.list(piece.term))
        } else {
            return Ok(());
        };
        Err(self.wrong(rank, region, complaint))
    }

    fn is_permutation(&mut self, term: TermId, ranks: &Range<usize>) -> Result<bool, Fault> {
        let key = (term, ranks.clone());
        if self.permutations.contains(&key) {
            return Ok(true);
        }
        self.operands.spend(ranks.len())?;
        Ok(self.first_miscount(term, ranks).is_none() && self.permutations.insert(key))
    }

    /// Says which rank's input is in the expression too often, or not at all.
    fn first_miscount(&self, term: TermId, ranks: &Range<usize>) -> Option<String> {
        let mut seen = vec![false; ranks.len()];
        for rank in self.flow.terms.operands(term) {
            if !ranks.contains(&rank) {
                return Some(format!("rank {rank} does not belong"));
            }
            if std::mem::replace(&mut seen[rank - ranks.start], true) {
                return Some(format!("rank {rank} is counted more than once"));
            }
        }
        let missing = seen.iter().position(|&seen| !seen)?;
        Some(format!("rank {} is missing", ranks.start + missing))
    }

    fn contrast(&self, piece: Piece, want: &Want) -> String {
        let bytes = |origin| format!("bytes {origin}..{}", origin + piece.len);
        let (held, wanted) = (bytes(piece.origin), bytes(want.origin));
        let holds = format!("holds {held} of {}, but should hold", self.list(piece.term));
        let (first, last) = (want.ranks.start, want.ranks.end - 1);
        if first == last {
            return format!("{holds} {wanted} of rank {first}");
        }
        let miscount = self.first_miscount(piece.term, &want.ranks);
        let reason = miscount.map(|reason| format!(": {reason}")).unwrap_or_default();
        format!("{holds} {wanted} of ranks {first} to {last}{reason}")
    }

    fn list(&self, term: TermId) -> String {
        let operands = self.flow.terms.operands(term).take(PRINTED_OPERANDS + 1);
        let mut ranks: Vec<_> = operands.map(|rank| rank.to_string()).collect();
        if let Some(surplus) = ranks.get_mut(PRINTED_OPERANDS) {
            *surplus = "...".into();
        }
        format!("{} {}", if ranks.len() == 1 { "rank" } else { "ranks" }, ranks.join(", "))
    }

    /// Floating-point operators are not associative, so the ranks of an allreduce agree only if
    /// they all group and order the operands alike.
    fn check_agreement(&self) -> Result<(), Fault> {
        let output = self.goal.contribution(0);
        let reference = self.read(0, output)?;
        for rank in 1..self.flow.memories.len() {
            let pieces = self.read(rank, output)?;
            if let Some((theirs, ours)) = reference.iter().zip(pieces).find(|(a, b)| *a != b) {
                // One of the two goes on unchanged past the end of the shorter.
                let shared = theirs.len.min(ours.len);
                let same = if theirs.term == ours.term { shared } else { 0 };
                let element = self.goal.problem.element_size;
                let region = output.slice(ours.origin + same..ours.origin + same + element);
                let complaint = "groups or orders its operands differently from rank 0's, so \
                                 floating-point results can differ";
                return Err(self.wrong(rank, region, complaint.into()));
            }
        }
        Ok(())
    }

    fn wrong(&self, rank: usize, region: Region, complaint: String) -> Fault {
        let steps = self.flow.messages.schedules[rank].steps();
        let writer = steps
            .iter()
            .rposition(|step| step.action.writes().is_some_and(|written| written.overlaps(region)));
        let site = writer.map(|step| Site::new(rank, step));
        let last =
            site.map(|site| format!("\n  last step on it: {}", self.flow.messages.describe(site)));
        let message = format!("rank {rank}'s {region} {complaint}{}", last.unwrap_or_default());
        Fault::new(FaultKind::WrongResult, message).involving(site)
    }
}
