//! Expressions over the ranks' inputs. Equal expressions have equal ids.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::analysis::Site;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct TermId(usize);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Term {
    /// What this rank brought to the collective.
    Input(usize),
    /// `left ⊕ right`, both taken from the same place in their inputs.
    Combined(TermId, TermId),
    /// Anything: a callback may have written it.
    Unknown,
    /// What this reduce step made of operands that are not the same elements of their inputs.
    Mismatched(Site),
}

struct TermRecord {
    term: Term,
    /// The inputs in the expression, with repeats.
    operands: usize,
    /// The first rank, if the operands are consecutive ranks in ascending order.
    run_from: Option<usize>,
}

#[derive(Default)]
pub(super) struct TermTable {
    entries: Vec<TermRecord>,
    ids: FxHashMap<Term, TermId>,
}

impl TermTable {
    pub fn intern(&mut self, term: Term) -> TermId {
        *self.ids.entry(term).or_insert_with(|| {
            let (operands, run_from) = match term {
                Term::Input(rank) => (1, Some(rank)),
                Term::Combined(left, right) => {
                    let (left, right) = (&self.entries[left.0], &self.entries[right.0]);
                    let continues = |first: &usize| right.run_from == Some(first + left.operands);
                    (left.operands.saturating_add(right.operands), left.run_from.filter(continues))
                }
                Term::Unknown | Term::Mismatched(_) => (0, None),
            };
            self.entries.push(TermRecord { term, operands, run_from });
            TermId(self.entries.len() - 1)
        })
    }

    pub fn get(&self, id: TermId) -> Term {
        self.entries[id.0].term
    }

    /// Whether the operands are exactly `ranks`, in ascending order.
    pub fn is_run(&self, id: TermId, ranks: &Range<usize>) -> bool {
        let entry = &self.entries[id.0];
        entry.run_from == Some(ranks.start) && entry.operands == ranks.len()
    }

    /// The ranks of the operands, from left to right. There may be exponentially many.
    pub fn operands(&self, id: TermId) -> impl Iterator<Item = usize> {
        let mut pending = vec![id];
        std::iter::from_fn(move || {
            loop {
                match self.get(pending.pop()?) {
                    Term::Input(rank) => return Some(rank),
                    Term::Combined(left, right) => pending.extend([right, left]),
                    Term::Unknown | Term::Mismatched(_) => {}
                }
            }
        })
    }
}
