//! All ranks' steps, joined by messages of the right lengths.

use crate::analysis::matching::Matching;
use crate::analysis::{Fault, FaultKind, Site};
use crate::schedule::{Action, Callback, Region, Schedule, SendMode, Step, StepId, Target};

pub(super) struct Messages<'a> {
    pub schedules: &'a [Schedule],
    pub matching: Matching,
    /// The local check allows each rank one.
    listeners: Vec<Option<Site>>,
}

impl<'a> Messages<'a> {
    /// Matches the messages of schedules that have passed the local check.
    pub fn check(schedules: &'a [Schedule]) -> Result<Self, Fault> {
        let mut messages =
            Self { schedules, matching: Matching::new(schedules)?, listeners: vec![] };
        let mut listeners = vec![None; schedules.len()];
        for (site, _) in messages.actions().filter(|(_, action)| action.listens()) {
            listeners[site.rank] = Some(site);
        }
        messages.listeners = listeners;
        messages.actions().try_for_each(|(site, action)| messages.check_step(site, action))?;
        Ok(messages)
    }

    pub fn actions(&self) -> impl Iterator<Item = (Site, &'a Action)> + use<'a> {
        self.schedules.iter().enumerate().flat_map(|(rank, schedule)| {
            let steps = schedule.steps().iter().enumerate();
            steps.map(move |(index, step)| (Site::new(rank, index), &step.action))
        })
    }

    pub fn step(&self, site: Site) -> &'a Step {
        &self.schedules[site.rank].steps()[site.step.0]
    }

    pub fn describe(&self, site: Site) -> String {
        site.describe(&self.schedules[site.rank])
    }

    pub fn blame(&self, kind: FaultKind, site: Site, complaint: String) -> Fault {
        Fault::at(kind, &self.schedules[site.rank], site.step.0, complaint)
    }

    /// The send that a receive from one rank meets, and its data.
    pub fn incoming(&self, receive: Site) -> Option<(Site, Region)> {
        let send = self.matching.partner(receive)?;
        match self.step(send).action {
            Action::Send { data, .. } => Some((send, data)),
            _ => None,
        }
    }

    /// The step that must start before a send or receive can complete, where that is known.
    pub fn counterpart(&self, site: Site) -> Option<Site> {
        match self.step(site).action {
            Action::Send { to, mode: SendMode::Unannounced, .. } => self.listeners[to],
            _ => self.matching.partner(site),
        }
    }

    fn check_step(&self, site: Site, action: &Action) -> Result<(), Fault> {
        match action {
            Action::Send { to, mode: SendMode::Unannounced, .. }
                if self.listeners[*to].is_none() =>
            {
                Err(self.blame(FaultKind::Unmatched, site, "meets no receive from anyone".into()))
            }
            Action::Recv { into, .. } => self.check_length(site, *into),
            Action::Callback(Callback::CheckLength { receives, expected }) => {
                self.check_total(site, receives, *expected)
            }
            _ => Ok(()),
        }
    }

    fn check_length(&self, receive: Site, into: Target) -> Result<(), Fault> {
        let Some((send, data)) = self.incoming(receive) else { return Ok(()) };
        let (bound, room) = match into {
            Target::Exact(region) if region.len != data.len => ("", region.len),
            Target::AtMost(region) if region.len < data.len => ("at most ", region.len),
            _ => return Ok(()),
        };
        let complaint =
            format!("expects {bound}{room} bytes, but {} sends {}", self.describe(send), data.len);
        Err(self.blame(FaultKind::Length, receive, complaint).involving([send]))
    }

    fn check_total(&self, site: Site, receives: &[StepId], expected: usize) -> Result<(), Fault> {
        let length = |&step| Some(self.incoming(Site { step, ..site })?.1.len as u128);
        // What a receive from anyone brings is unknown.
        match receives.iter().map(length).sum::<Option<u128>>() {
            Some(total) if total != expected as u128 => {
                Err(self.blame(FaultKind::Length, site, format!("fails: they receive {total}")))
            }
            _ => Ok(()),
        }
    }
}
