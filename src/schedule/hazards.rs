//! Which earlier steps a step conflicts with.

use std::collections::BTreeMap;

use super::{Action, BufferId, Region, StepId};

/// The last write to a span of bytes, and the reads since.
#[derive(Clone, Debug, Default)]
struct Uses {
    writer: Option<StepId>,
    readers: Vec<StepId>,
}

/// A span runs from its key to the next.
type Spans = BTreeMap<usize, Uses>;

/// The uses of every writable byte so far.
#[derive(Clone, Debug, Default)]
pub(crate) struct Hazards {
    output: Spans,
    scratch: Spans,
    effort: usize,
}

impl Hazards {
    /// Records a step, and returns the earlier ones that it must follow to have the effect that it
    /// would have in a sequential program. Those that these in turn must follow are left out.
    pub(crate) fn record(&mut self, step: StepId, action: &Action) -> Vec<StepId> {
        let mut conflicts = Vec::new();
        let contended = |region: &Region| region.buffer.is_writable() && !region.is_empty();
        for region in action.reads().filter(contended) {
            for uses in self.spans_of(region) {
                conflicts.extend(uses.writer);
                uses.readers.push(step);
            }
        }
        if let Some(region) = action.writes().filter(contended) {
            for uses in self.spans_of(region) {
                if uses.readers.is_empty() {
                    conflicts.extend(uses.writer);
                }
                conflicts.append(&mut uses.readers);
                uses.writer = Some(step);
            }
        }
        conflicts.retain(|&other| other != step);
        conflicts.sort_unstable();
        conflicts.dedup();
        conflicts
    }

    /// The spans visited and the readers copied since the last call. It bounds time and memory.
    pub(crate) fn take_effort(&mut self) -> usize {
        std::mem::take(&mut self.effort)
    }

    fn spans_of(&mut self, region: Region) -> impl Iterator<Item = &mut Uses> {
        let spans =
            if region.buffer == BufferId::Output { &mut self.output } else { &mut self.scratch };
        for at in [region.offset, region.end()] {
            match spans.range(..=at).next_back() {
                Some((&key, _)) if key == at => {}
                enclosing => {
                    let uses = enclosing.map(|(_, uses)| uses.clone()).unwrap_or_default();
                    self.effort += uses.readers.len();
                    spans.insert(at, uses);
                }
            }
        }
        let covered = spans.range_mut(region.offset..region.end());
        covered.map(|(_, uses)| uses).inspect(|_| self.effort += 1)
    }
}
