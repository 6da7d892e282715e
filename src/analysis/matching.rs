//! Which receive each send meets.

use super::{Fault, FaultKind, Site};
use crate::schedule::{Action, Schedule, SendMode, Source};

/// The messages of one collective, and one numbering of all ranks' steps.
///
/// Unannounced sends and receives from anyone have no partner.
#[derive(Clone, Debug)]
pub(crate) struct Matching {
    /// The number of each rank's first step, and then the total.
    first: Vec<usize>,
    partners: Vec<Option<Site>>,
}

impl Matching {
    /// Pairs the k-th send from one rank to another with the k-th receive there from that rank.
    /// `schedules` must be those of all ranks, in rank order. Lengths are not compared.
    pub(crate) fn new(schedules: &[Schedule]) -> Result<Self, Fault> {
        check_ranks(schedules)?;
        let mut first = vec![0];
        // For each receiver, (sender, step) of the sends to it. They arrive sorted.
        let mut sends_to = vec![Vec::new(); schedules.len()];
        for (rank, schedule) in schedules.iter().enumerate() {
            first.push(first[rank] + schedule.steps().len());
            for (index, step) in schedule.steps().iter().enumerate() {
                let Action::Send { to, mode, .. } = step.action else { continue };
                match sends_to.get_mut(to) {
                    Some(_) if mode == SendMode::Unannounced => {}
                    Some(sends) => sends.push((rank, index)),
                    None => return Err(unmatched(schedule, index, "receive")),
                }
            }
        }
        let mut matching = Self { partners: vec![None; first[schedules.len()]], first };
        for (rank, sends) in sends_to.into_iter().enumerate() {
            matching.pair_up(schedules, rank, &sends)?;
        }
        Ok(matching)
    }

    fn pair_up(
        &mut self,
        schedules: &[Schedule],
        rank: usize,
        sends: &[(usize, usize)],
    ) -> Result<(), Fault> {
        let steps = schedules[rank].steps().iter().enumerate();
        let mut receives: Vec<_> = steps
            .filter_map(|(index, step)| match step.action {
                Action::Recv { from: Source::Rank(sender), .. } => Some((sender, index)),
                _ => None,
            })
            .collect();
        receives.sort_unstable();
        for position in 0..sends.len().max(receives.len()) {
            match (sends.get(position), receives.get(position)) {
                (Some(&(sender, send)), Some(&(source, receive))) if sender == source => {
                    self.partners[self.first[sender] + send] = Some(Site::new(rank, receive));
                    self.partners[self.first[rank] + receive] = Some(Site::new(sender, send));
                }
                (Some(&(sender, send)), next) if next.is_none_or(|next| sender < next.0) => {
                    return Err(unmatched(&schedules[sender], send, "receive"));
                }
                _ => return Err(unmatched(&schedules[rank], receives[position].1, "send")),
            }
        }
        Ok(())
    }

    /// The receive that a send meets, or the send that a receive meets.
    pub(crate) fn partner(&self, site: Site) -> Option<Site> {
        self.partners[self.number(site)]
    }

    /// The steps of all ranks.
    pub(crate) fn steps(&self) -> usize {
        self.partners.len()
    }

    /// The place of a step in `0..self.steps()`, by rank and then by step.
    pub(crate) fn number(&self, site: Site) -> usize {
        self.first[site.rank] + site.step.0
    }
}

fn unmatched(schedule: &Schedule, step: usize, missing: &str) -> Fault {
    Fault::at(FaultKind::Unmatched, schedule, step, format_args!("meets no {missing}"))
}

fn check_ranks(schedules: &[Schedule]) -> Result<(), Fault> {
    let given = schedules.len();
    let wrong = |message| Err(Fault::new(FaultKind::Shape, message));
    if given == 0 {
        return wrong("there are no schedules".into());
    }
    for (position, shape) in schedules.iter().map(Schedule::shape).enumerate() {
        let (rank, ranks) = (shape.rank, shape.ranks);
        if ranks != given {
            return wrong(format!(
                "the schedules of all ranks are needed: rank {rank} is one of {ranks}, \
                 but there are schedules for {given}"
            ));
        }
        if rank != position {
            return wrong(format!(
                "the schedules must be in rank order: number {position} is that of rank {rank}"
            ));
        }
    }
    Ok(())
}
