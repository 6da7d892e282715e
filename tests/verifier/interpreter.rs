//! A second opinion for the mutation tests: slow, plain, and on real bytes.

use std::collections::{BTreeSet, HashMap};

use collecta::algorithms::{Collective, Problem};
use collecta::schedule::{Action, BufferId, Region, Schedule};

/// The ranks whose start a step is known to follow.
type Heard = BTreeSet<usize>;

/// What a caller can tell of one rank's run.
#[derive(Debug, PartialEq)]
pub enum Outcome {
    Output(Vec<u8>),
    Heard(Heard),
}

struct Rank {
    buffers: HashMap<BufferId, Vec<u8>>,
    done: Vec<Option<Heard>>,
}

impl Rank {
    fn bytes(&mut self, region: Region) -> &mut [u8] {
        &mut self.buffers.get_mut(&region.buffer).unwrap()[region.offset..region.end()]
    }
}

/// Compares every pair of steps.
pub fn has_race(schedule: &Schedule) -> bool {
    let steps = schedule.steps();
    let clobbers = |writer: &Action, other: &Action| {
        let mut touched = other.reads().chain(other.writes());
        writer.writes().is_some_and(|written| touched.any(|region| region.overlaps(written)))
    };
    let mut ancestors: Vec<BTreeSet<usize>> = Vec::new();
    steps.iter().enumerate().any(|(index, step)| {
        let inherited = step.after.iter().flat_map(|id| ancestors[id.0].iter().chain([&id.0]));
        ancestors.push(inherited.copied().collect());
        (0..index).filter(|earlier| !ancestors[index].contains(earlier)).any(|earlier| {
            let other = &steps[earlier].action;
            clobbers(other, &step.action) || clobbers(&step.action, other)
        })
    })
}

/// Adds, or composes two maps `x -> a x + b`, which is associative but not commutative.
fn combine(commutative: bool, left: &[u8], right: &[u8]) -> Vec<u8> {
    let pairs = left.chunks(2).zip(right.chunks(2)).map(|(left, right)| {
        let scale = if commutative { 1 } else { right[0] | 1 };
        [
            (left[0] | 1).wrapping_mul(right[0] | 1),
            left[1].wrapping_mul(scale).wrapping_add(right[1]),
        ]
    });
    pairs.flatten().collect()
}

/// Runs all ranks on fixed random data, with every send buffered. Panics if they cannot finish.
pub fn run(problem: &Problem, schedules: &[Schedule]) -> Vec<Outcome> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut start = |schedule: &Schedule| Rank {
        buffers: [BufferId::Input, BufferId::Output, BufferId::Scratch]
            .map(|id| (id, (0..schedule.shape().len_of(id)).map(|_| random.u8(..)).collect()))
            .into(),
        done: vec![None; schedule.steps().len()],
    };
    let mut ranks: Vec<_> = schedules.iter().map(&mut start).collect();
    let mut mail = HashMap::new();
    while ranks.iter().any(|rank| rank.done.contains(&None)) {
        let turns = ranks.iter_mut().zip(schedules);
        let progress = turns.map(|(rank, schedule)| advance(problem, schedule, rank, &mut mail));
        assert!(progress.sum::<usize>() > 0, "stuck");
    }
    assert!(mail.is_empty(), "a message was never received");
    let outcome = |(me, mut rank): (usize, Rank)| {
        let len = match problem.collective {
            Collective::Barrier => {
                return Outcome::Heard(rank.done.into_iter().flatten().flatten().collect());
            }
            Collective::ReduceScatter | Collective::ReduceScatterBlock => {
                problem.block_count(me) * problem.element_size
            }
            _ => problem.output_len(me),
        };
        Outcome::Output(rank.bytes(Region::new(BufferId::Output, len)).to_vec())
    };
    ranks.into_iter().enumerate().map(outcome).collect()
}

/// By sender, receiver and number.
type Mail = HashMap<(usize, usize, usize), (Vec<u8>, Heard)>;

fn advance(problem: &Problem, schedule: &Schedule, rank: &mut Rank, mail: &mut Mail) -> usize {
    let me = schedule.shape().rank;
    let (mut numbers, mut completed) = (HashMap::new(), 0);
    for (index, step) in schedule.steps().iter().enumerate() {
        let channel = (std::mem::discriminant(&step.action), step.action.peer());
        let number = *numbers.entry(channel).and_modify(|number| *number += 1).or_insert(0);
        let earlier: Option<Vec<_>> = step.after.iter().map(|id| rank.done[id.0].clone()).collect();
        let (None, Some(earlier)) = (&rank.done[index], earlier) else { continue };
        let mut heard: Heard = earlier.into_iter().flatten().chain([me]).collect();
        let read: Vec<_> = step.action.reads().map(|region| rank.bytes(region).to_vec()).collect();
        let written = match step.action {
            Action::Send { to, .. } => {
                mail.insert((me, to, number), (read[0].clone(), heard.clone()));
                Vec::new()
            }
            Action::Recv { .. } => {
                let from = step.action.peer().unwrap();
                let Some((bytes, theirs)) = mail.remove(&(from, me, number)) else { continue };
                heard.extend(theirs);
                bytes
            }
            Action::Reduce { .. } => combine(problem.commutative, &read[0], &read[1]),
            _ => read.concat(),
        };
        if let Some(region) = step.action.writes() {
            rank.bytes(region)[..written.len()].copy_from_slice(&written);
        }
        rank.done[index] = Some(heard);
        completed += 1;
    }
    completed
}
