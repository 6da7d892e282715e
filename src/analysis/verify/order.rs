//! An order in which all steps can complete when no send is buffered.
//!
//! An unbuffered message completes on both sides at once, when both have started. So a send and
//! its receive are one event, and a deadlock is a cycle among the events.

use super::messages::Messages;
use crate::analysis::{Fault, FaultKind, Site};
use crate::schedule::{Action, Source};

/// The steps of a cycle that its message lists. The fault holds all of them.
const PRINTED_STEPS: usize = 32;

#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Unvisited,
    Waiting,
    Complete,
}

/// An event on the path of the depth-first search.
struct Frame {
    /// The step through which the search came to the event.
    entry: Site,
    /// The step of the event whose dependencies are being visited.
    waiter: Site,
    visited: usize,
}

impl Frame {
    fn new(entry: Site) -> Self {
        Self { entry, waiter: entry, visited: 0 }
    }

    fn next_dependency(&mut self, messages: &Messages) -> Option<Site> {
        loop {
            let step = messages.step(self.waiter);
            let is_entry = self.waiter == self.entry;
            // A receive from anyone starts without this step, but does not complete without it.
            let until = match step.action {
                Action::Recv { from: Source::AnyoneUntil(until), .. } if is_entry => Some(until),
                _ => None,
            };
            let next = step.after.iter().copied().chain(until).nth(self.visited);
            self.visited += 1;
            match next {
                Some(step) => return Some(Site { step, ..self.waiter }),
                None if is_entry => self.waiter = messages.counterpart(self.entry)?,
                None => return None,
            }
            self.visited = 0;
        }
    }
}

/// Every step once, after all that it waits for. A receive directly follows its send.
pub(super) fn without_buffering(messages: &Messages) -> Result<Vec<Site>, Fault> {
    let matching = &messages.matching;
    let event = |site| {
        let first = matching.partner(site).map_or(site, |partner| site.min(partner));
        matching.number(first)
    };
    let mut marks = vec![Mark::Unvisited; matching.steps()];
    let mut order = Vec::with_capacity(matching.steps());
    let mut path = Vec::new();
    for (start, _) in messages.actions() {
        if marks[event(start)] == Mark::Unvisited {
            marks[event(start)] = Mark::Waiting;
            path.push(Frame::new(start));
        }
        while let Some(frame) = path.last_mut() {
            let Some(dependency) = frame.next_dependency(messages) else {
                let site = frame.entry;
                marks[event(site)] = Mark::Complete;
                match messages.incoming(site) {
                    Some((send, _)) => order.extend([send, site]),
                    None => order.extend([site].into_iter().chain(matching.partner(site))),
                }
                path.pop();
                continue;
            };
            match marks[event(dependency)] {
                Mark::Complete => {}
                Mark::Unvisited => {
                    marks[event(dependency)] = Mark::Waiting;
                    path.push(Frame::new(dependency));
                }
                Mark::Waiting => {
                    let lead_in = path.iter().take_while(|f| event(f.entry) != event(dependency));
                    let start = lead_in.count();
                    path[start].entry = dependency;
                    return Err(deadlock(messages, &path[start..]));
                }
            }
        }
    }
    Ok(order)
}

fn deadlock(messages: &Messages, frames: &[Frame]) -> Fault {
    let mut cycle: Vec<_> = frames.iter().flat_map(|frame| [frame.entry, frame.waiter]).collect();
    cycle.dedup();
    let mut lines = vec!["deadlock when no send is buffered:".to_string()];
    let printed = cycle.iter().take(PRINTED_STEPS);
    lines.extend(printed.map(|&site| format!("  {} waits for", messages.describe(site))));
    if cycle.len() > PRINTED_STEPS {
        lines.push(format!("  {} more, of which the last waits for", cycle.len() - PRINTED_STEPS));
    }
    lines.push(format!("  {}", cycle[0]));
    Fault::new(FaultKind::Deadlock, lines.join("\n")).involving(cycle)
}
