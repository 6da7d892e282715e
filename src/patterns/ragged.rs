//! Collectives of vectors whose lengths the receivers do not know: the counts go first, and then the
//! elements.
#![allow(unsafe_code)]

use std::mem::{MaybeUninit, take};

use bytemuck::{Pod, cast_slice, cast_slice_mut};
use mpi::Rank;

use super::memory::with_room;
use crate::algorithms::{Collective, Counts, Problem};
use crate::comm::{Planner, check_element};
use crate::engine::{Call, Kind, Program, Stage, Stager};
use crate::error::check_rank;
use crate::{Comm, Error, ErrorKind, Op};

/// Vectors whose lengths need not be known where they arrive. Each call costs a collective of counts
/// and then one of elements, and allocates its result. What one rank sends another must keep to the
/// [size limit](Self::with_size_limit).
impl Comm {
    /// Gives the root every rank's vector, by rank, and the others `None`.
    #[track_caller]
    pub fn gather_vecs<T: Pod + Send>(
        &self,
        root: Rank,
        vector: Vec<T>,
    ) -> Op<Option<Vec<Vec<T>>>> {
        let (call, is_root) = (Call::new::<T>(Kind::GATHER_VECS), root == self.rank());
        let ragged = Ragged::new(self, Collective::Gather, root, Ok(vector));
        self.start_program(Call { root: Some(root), ..call }, ragged, move |ragged| {
            let (vectors, result) = Ragged::vectors(ragged);
            (is_root.then_some(vectors), result)
        })
    }

    /// Gives every rank's vector, by rank.
    ///
    /// ```
    /// # collecta::sim::Simulator::new(3).run_async(async |comm| {
    /// let all = comm.allgather_vecs(vec![7; comm.rank() as usize]).await.unwrap();
    /// assert_eq!(all, [vec![], vec![7], vec![7, 7]]); // on 3 ranks
    /// # }).unwrap();
    /// ```
    #[track_caller]
    pub fn allgather_vecs<T: Pod + Send>(&self, vector: Vec<T>) -> Op<Vec<Vec<T>>> {
        let ragged = Ragged::new(self, Collective::Allgather, 0, Ok(vector));
        self.start_program(Call::new::<T>(Kind::ALLGATHER_VECS), ragged, Ragged::vectors)
    }

    /// Sends each rank its count of the elements of `vector`, which lie back to back in rank order.
    /// Gives those that came in the same way, and the count from each rank.
    #[track_caller]
    pub fn alltoall_vec<T: Pod + Send>(
        &self,
        vector: Vec<T>,
        send_counts: &[usize],
    ) -> Op<(Vec<T>, Vec<usize>)> {
        let vector = check_counts(send_counts, vector.len(), self.group().size).map(|()| vector);
        let ragged = Ragged {
            send_counts: send_counts.to_vec(),
            ..Ragged::new(self, Collective::Alltoall, 0, vector)
        };
        self.start_program(Call::new::<T>(Kind::ALLTOALL_VEC), ragged, |ragged| {
            (Ragged::arrived(ragged).unwrap_or_default(), Ok(()))
        })
    }
}

fn check_counts(counts: &[usize], len: usize, ranks: usize) -> Result<(), Error> {
    let total: u128 = counts.iter().map(|&count| count as u128).sum();
    if counts.len() != ranks {
        Err(Error::argument(format_args!(
            "there are {} send counts for {ranks} ranks",
            counts.len()
        )))
    } else if total != len as u128 {
        Err(Error::argument(format_args!(
            "the vector has {len} elements, but its counts add up to {total}"
        )))
    } else {
        Ok(())
    }
}

enum RaggedStage {
    Start(Result<(), Error>),
    Counts,
    /// So many are on their way into the spare capacity of `received`.
    Elements(usize),
    Done,
}

pub(super) struct Ragged<T> {
    planner: Planner,
    /// The collective of the counts.
    collective: Collective,
    root: usize,
    size_limit: usize,
    stage: RaggedStage,
    sent: Vec<T>,
    send_counts: Vec<usize>,
    received: Vec<T>,
    counts: Vec<usize>,
}

impl<T: Pod + Send> Ragged<T> {
    pub fn new(
        comm: &Comm,
        collective: Collective,
        root: Rank,
        sent: Result<Vec<T>, Error>,
    ) -> Self {
        let checked = comm.check_unforced().and(check_element::<T>()).and(check_rank(
            "root",
            root,
            comm.size(),
        ));
        let (sent, checked) = match checked.and(sent) {
            Ok(sent) => (sent, Ok(())),
            Err(error) => (Vec::new(), Err(error)),
        };
        Self {
            planner: Planner::new(comm),
            collective,
            root: root as usize,
            size_limit: comm.size_limit(),
            stage: RaggedStage::Start(checked),
            send_counts: vec![sent.len()],
            sent,
            received: Vec::new(),
            counts: Vec::new(),
        }
    }

    /// The elements and their counts, unless the operation failed.
    pub fn arrived(ragged: Option<Self>) -> Option<(Vec<T>, Vec<usize>)> {
        ragged.filter(|it| matches!(it.stage, RaggedStage::Done)).map(|it| (it.received, it.counts))
    }

    fn vectors(ragged: Option<Self>) -> (Vec<Vec<T>>, Result<(), Error>) {
        let (elements, counts) = Self::arrived(ragged).unwrap_or_default();
        let copies = blocks(&elements, &counts).map(|block| {
            let mut vector = with_room(block.len())?;
            vector.extend_from_slice(block);
            Ok(vector)
        });
        match copies.collect() {
            Ok(vectors) => (vectors, Ok(())),
            Err(error) => (Vec::new(), Err(error)),
        }
    }

    fn problem<E>(&self, collective: Collective) -> Problem {
        self.planner.problem::<E>(collective).root(self.root)
    }

    fn send_counts(&mut self, stager: &Stager<'_>) -> Result<Stage<'_>, Error> {
        let problem = self.problem::<usize>(self.collective).count(1);
        let stage = self.planner.stage(stager, &problem, ())?;
        self.counts = match self.collective {
            Collective::Broadcast => take(&mut self.send_counts),
            _ => vec![0; problem.output_len(self.planner.rank) / size_of::<usize>()],
        };
        Ok(Stage {
            input: cast_slice(&self.send_counts),
            output: cast_slice_mut(&mut self.counts),
            ..stage
        })
    }

    fn send_elements(&mut self, stager: &Stager<'_>) -> Result<Stage<'_>, Error> {
        let total = self.admit()?;
        let (is_root, counts) = (self.root == self.planner.rank, || self.counts[..].into());
        let (collective, counts) = match self.collective {
            Collective::Broadcast => (Collective::Broadcast, Counts::Uniform(self.counts[0])),
            Collective::Gather if is_root => (Collective::Gatherv, Counts::PerRank(counts())),
            Collective::Gather => (Collective::Gatherv, Counts::Own(self.sent.len())),
            Collective::Allgather => (Collective::Allgatherv, Counts::PerRank(counts())),
            _ => (
                Collective::Alltoallv,
                Counts::PerPeer { send: self.send_counts[..].into(), recv: counts() },
            ),
        };
        let stage =
            self.planner.stage(stager, &self.problem::<T>(collective).counts(counts), ())?;
        self.stage = RaggedStage::Elements(total);
        if collective == Collective::Broadcast && is_root {
            self.received = take(&mut self.sent);
            return Ok(Stage { output: cast_slice_mut(&mut self.received), ..stage });
        }
        self.received = with_room(total)?;
        let room = &mut self.received.spare_capacity_mut()[..total];
        // SAFETY: the same memory as bytes, which may be uninitialized too.
        let fresh_output = unsafe {
            std::slice::from_raw_parts_mut(
                room.as_mut_ptr().cast::<MaybeUninit<u8>>(),
                size_of_val(room),
            )
        };
        Ok(Stage { input: cast_slice(&self.sent), fresh_output, ..stage })
    }

    /// Checks each count against the size limit, and adds them up.
    fn admit(&self) -> Result<usize, Error> {
        let (limit, size) = (self.size_limit, size_of::<T>());
        let first = if self.collective == Collective::Broadcast { self.root } else { 0 };
        match (first..).zip(&self.counts).find(|&(_, &count)| count > limit / size) {
            Some((from, &count)) => Err(Error::new(
                ErrorKind::TooLarge,
                format_args!(
                    "rank {from} sends {} bytes, above the size limit of {limit}",
                    count as u128 * size as u128
                ),
            )),
            None => Ok(self.counts.iter().fold(0, |total, &count| total.saturating_add(count))),
        }
    }
}

impl<T: Pod + Send> Program for Ragged<T> {
    fn next_stage(&mut self, stager: &mut Stager<'_>) -> Result<Option<Stage<'_>>, Error> {
        match &self.stage {
            RaggedStage::Start(checked) => {
                checked.clone()?;
                self.stage = RaggedStage::Counts;
                self.send_counts(stager).map(Some)
            }
            RaggedStage::Counts => self.send_elements(stager).map(Some),
            &RaggedStage::Elements(total) => {
                // SAFETY: there is room for them, and the stage, which has completed, wrote them all.
                unsafe { self.received.set_len(total) };
                (self.stage, self.sent) = (RaggedStage::Done, Vec::new());
                Ok(None)
            }
            RaggedStage::Done => Ok(None),
        }
    }
}

/// The parts of `elements` that have these `counts`, which add up to its length.
pub(super) fn blocks<'a, T>(
    mut elements: &'a [T],
    counts: &'a [usize],
) -> impl Iterator<Item = &'a [T]> {
    counts.iter().map_while(move |&count| elements.split_off(..count))
}
