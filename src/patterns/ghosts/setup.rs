//! Ranks learn who owns their ghosts, and tell the owners.

use std::collections::BTreeMap;

use bytemuck::{cast_slice, cast_slice_mut};

use super::places::Places;
use super::sharing::{Share, Sharing};
use crate::algorithms::{Collective, Counts};
use crate::comm::Planner;
use crate::engine::{Agreement, Program, Stage, Stager};
use crate::patterns::memory::allocate;
use crate::{Comm, Error};

enum GhostStage {
    Start(Result<(), Error>),
    /// An allgather of how many entries each rank owns.
    Sizes,
    /// An alltoall of how many of them each rank wants.
    Counts,
    Ids,
    Known(Sharing),
}

pub(super) struct GhostSetup {
    planner: Planner,
    stage: GhostStage,
    /// In the caller's order, and once the owners are known in that of `order`.
    ids: Vec<u64>,
    /// The ghosts by their owner, and then in the caller's order.
    order: Vec<usize>,
    /// What each rank owns, and once that is known where its range ends.
    ends: Vec<u64>,
    /// The ids that this rank asks of each rank, and that each asks of this one.
    counts: [Vec<usize>; 2],
    asked: Vec<u64>,
    owned: usize,
}

impl GhostSetup {
    pub fn new(comm: &Comm, owned: usize, ids: &[u64]) -> Self {
        let (planner, ranks) = (Planner::new(comm), comm.group().size);
        let too_many = || Error::argument(format_args!("no array can have {owned} owned entries"));
        let fits = isize::try_from(owned).map(drop).map_err(|_| too_many());
        Self {
            planner,
            stage: GhostStage::Start(comm.check_unforced().and(fits)),
            ids: ids.to_vec(),
            order: Vec::new(),
            ends: vec![owned as u64; ranks],
            counts: [vec![0; ranks], vec![0; ranks]],
            asked: Vec::new(),
            owned,
        }
    }

    pub fn into_sharing(self) -> Option<Sharing> {
        if let GhostStage::Known(sharing) = self.stage { Some(sharing) } else { None }
    }

    fn find_owners(&mut self) -> Result<(), Error> {
        let mut total = 0_u64;
        for end in &mut self.ends {
            let too_many = || Error::argument("the ranks own more entries than a u64 can number");
            total = total.checked_add(*end).ok_or_else(too_many)?;
            *end = total;
        }
        if let Some((place, id)) = self.ids.iter().enumerate().find(|&(_, &id)| id >= total) {
            return Err(Error::argument(format_args!(
                "nobody owns index {id} (ids[{place}]): the ranks own the indices 0..{total}"
            )));
        }
        let owners =
            Vec::from_iter(self.ids.iter().map(|&id| self.ends.partition_point(|&end| end <= id)));
        owners.iter().for_each(|&owner| self.counts[0][owner] += 1);
        self.order = (0..owners.len()).collect();
        self.order.sort_by_key(|&ghost| owners[ghost]);
        self.ids = self.order.iter().map(|&ghost| self.ids[ghost]).collect();
        Ok(())
    }

    fn sharing(&self) -> Sharing {
        let (rank, ranks) = (self.planner.rank, self.planner.ranks());
        let owned = self.ends[rank] - self.owned as u64..self.ends[rank];
        let mut pairs = BTreeMap::<usize, u32>::new();
        let mut shares = |counts: &[usize], mut ids: &[u64], places: Vec<usize>| {
            let mut places = &places[..];
            let share = |(rank, &count): (usize, &usize)| {
                let share = Share { rank, places: Places::new(places.split_off(..count)?)? };
                *pairs.entry(rank).or_default() ^=
                    Agreement::on(ids.split_off(..count)).fingerprint;
                Some(share)
            };
            counts.iter().enumerate().filter_map(share).collect()
        };
        let ghosts = self.order.iter().map(|ghost| self.owned + ghost).collect();
        let imports = shares(&self.counts[0], &self.ids, ghosts);
        let asked = self.asked.iter().map(|id| (id - owned.start) as usize).collect();
        let exports = shares(&self.counts[1], &self.asked, asked);
        Sharing {
            rank,
            ranks,
            owned,
            entries: self.owned + self.ids.len(),
            exports,
            imports,
            pairs,
        }
    }
}

impl Program for GhostSetup {
    fn next_stage(&mut self, stager: &mut Stager<'_>) -> Result<Option<Stage<'_>>, Error> {
        let (problem, input, output): (_, &[u8], &mut [u8]) = match &self.stage {
            GhostStage::Start(checked) => {
                checked.clone()?;
                self.stage = GhostStage::Sizes;
                let problem = self.planner.problem::<u64>(Collective::Allgather).count(1);
                (problem.in_place(true), &[], cast_slice_mut(&mut self.ends))
            }
            GhostStage::Sizes => {
                self.find_owners()?;
                self.stage = GhostStage::Counts;
                let (problem, [wanted, asked]) =
                    (self.planner.problem::<usize>(Collective::Alltoall), &mut self.counts);
                (problem.count(1), cast_slice(wanted), cast_slice_mut(asked))
            }
            GhostStage::Counts => {
                (self.stage, self.asked) =
                    (GhostStage::Ids, allocate(self.counts[1].iter().sum())?);
                let [send, recv] = self.counts.each_ref().map(|counts| counts[..].into());
                let problem = self.planner.problem::<u64>(Collective::Alltoallv);
                (
                    problem.counts(Counts::PerPeer { send, recv }),
                    cast_slice(&self.ids),
                    cast_slice_mut(&mut self.asked),
                )
            }
            GhostStage::Ids | GhostStage::Known(_) => {
                self.stage = GhostStage::Known(self.sharing());
                return Ok(None);
            }
        };
        Ok(Some(Stage { input, output, ..self.planner.stage(stager, &problem, ())? }))
    }
}
