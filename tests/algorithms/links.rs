//! What the link class changes in a schedule, and what it must not.

use std::collections::HashMap;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher, Hash};

use collecta::algorithms::Collective::*;
use collecta::algorithms::LinkClass::{self, *};
use collecta::algorithms::{Counts, Problem, catalogue};
use collecta::schedule::{Action, BufferId, Region, Schedule};

use crate::problems::{cuts, find, on_link, proved, sends};

const KIB: usize = 1024;
/// So long that a few hundred elements make several segments on every link.
const ELEMENT: usize = 12 * KIB;

#[test]
fn a_class_is_read_as_it_is_written() {
    assert_eq!(
        Vec::from_iter(LinkClass::ALL.iter().map(ToString::to_string)),
        ["fabric", "ethernet", "slow"]
    );
    for &class in LinkClass::ALL {
        assert_eq!(class.to_string().to_uppercase().parse(), Ok(class));
    }
    assert_eq!(Problem::new(Barrier, 2).topology.link(), Fabric);
}

#[test]
fn fast_links_cut_only_pipelines_and_reducing_rings() {
    // In KiB: the count, and the longest message on a fabric and on Ethernet.
    let cases = [
        (Broadcast, "chain", 4, 8192, [256, 512]),
        (Broadcast, "binary-tree", 7, 1024, [256, 512]),
        (Broadcast, "chain", 2, 8192, [8192, 8192]),
        (Reduce, "chain", 4, 8192, [256, 512]),
        (Reduce, "chain", 4, 1024, [128, 128]),
        (Scan, "chain", 4, 128, [32, 64]),
        (Allgather, "segmented-ring", 4, 8192, [8192, 8192]),
        (Alltoall, "segmented-shuffle", 4, 8192, [8192, 8192]),
        (Allreduce, "segmented-ring", 2, 8192, [2048, 2048]),
        (Allreduce, "segmented-ring", 4, 1024, [256, 256]),
        (ReduceScatterBlock, "segmented-ring", 4, 8192, [2048, 2048]),
    ];
    for (collective, name, ranks, count, expected) in cases {
        let problem = Problem::new(collective, ranks).count(count * KIB);
        let longest = |link| {
            let schedules = proved(find(collective, name), &on_link(link, problem.clone()));
            schedules.iter().flat_map(sends).map(|(_, data)| data.len / KIB).max().unwrap()
        };
        assert_eq!([Fabric, Ethernet].map(longest), expected, "{name} {problem}");
    }
}

#[test]
fn the_scratch_of_a_ring_allreduce_does_not_grow_with_its_buffer_on_a_fast_link() {
    for (link, ranks) in [(Fabric, 2), (Fabric, 5), (Ethernet, 3)] {
        let scratch = |count| {
            let problem = on_link(link, Problem::new(Allreduce, ranks).count(count));
            proved(find(Allreduce, "segmented-ring"), &problem)[1].shape().scratch_len
        };
        assert_eq!(scratch((64 << 20) + 5), scratch(16 << 20));
    }
}

fn digest(value: impl Hash) -> u64 {
    BuildHasherDefault::<DefaultHasher>::default().hash_one(value)
}

/// Each element of each rank's output, as a digest of its whole expression: which operands, on which
/// side, and in which brackets.
fn expressions(schedules: &[Schedule]) -> Vec<Vec<u64>> {
    let cells = |rank: usize, region: Region| {
        (region.offset / ELEMENT..region.end() / ELEMENT).map(move |at| (rank, region.buffer, at))
    };
    let read = |memory: &HashMap<_, u64>, rank, region| {
        let value = |cell| memory.get(&cell).copied().unwrap_or_else(|| digest(cell));
        Vec::from_iter(cells(rank, region).map(value))
    };
    let (mut memory, mut mail) = (HashMap::new(), HashMap::<_, Vec<Vec<u64>>>::new());
    let mut done = vec![0; schedules.len()];
    // Each rank runs its steps in the order of the list, with every send buffered.
    while schedules.iter().zip(&done).any(|(schedule, &done)| done < schedule.steps().len()) {
        let before = done.clone();
        for (rank, schedule) in schedules.iter().enumerate() {
            for action in schedule.steps()[done[rank]..].iter().map(|step| &step.action) {
                let read = |region| read(&memory, rank, region);
                let values = match *action {
                    Action::Send { to, data, .. } => {
                        mail.entry((rank, to)).or_default().insert(0, read(data));
                        Vec::new()
                    }
                    Action::Recv { .. } => {
                        let waiting = mail.entry((action.peer().unwrap(), rank)).or_default();
                        let Some(message) = waiting.pop() else { break };
                        message
                    }
                    Action::Reduce { left, right, .. } => {
                        read(left).into_iter().zip(read(right)).map(digest).collect()
                    }
                    _ => action.reads().flat_map(read).collect(),
                };
                memory
                    .extend(action.writes().into_iter().flat_map(|to| cells(rank, to)).zip(values));
                done[rank] += 1;
            }
        }
        assert_ne!(done, before, "no rank can go on");
    }
    let output = |schedule: &Schedule| {
        let shape = schedule.shape();
        read(&memory, shape.rank, Region::new(BufferId::Output, shape.output_len))
    };
    schedules.iter().map(output).collect()
}

#[test]
fn no_segment_length_changes_the_order_of_an_elements_operands() {
    for algorithm in catalogue().iter().filter(|it| it.collective().reduces()) {
        let (collective, mut cut_differently) = (algorithm.collective(), false);
        for (ranks, commutative) in [(2, true), (3, true), (4, false), (5, false), (7, true)] {
            let counts = match collective {
                ReduceScatter if !algorithm.restrictions().equal_blocks => {
                    Counts::PerRank((0..ranks).map(|rank| [101, 0, 130][rank % 3]).collect())
                }
                ReduceScatter | ReduceScatterBlock => Counts::Uniform(101),
                _ => Counts::Uniform(101 * ranks + 1),
            };
            let problem = Problem::new(collective, ranks).element_size(ELEMENT).counts(counts);
            let problem = problem.commutative(commutative).root(usize::from(collective == Reduce));
            if algorithm.check(&problem).is_err() {
                continue;
            }
            let [slow, others @ ..] = [Slow, Ethernet, Fabric]
                .map(|link| proved(algorithm, &on_link(link, problem.clone())));
            for other in others.iter().filter(|&other| *other != slow) {
                assert!(expressions(other) == expressions(&slow), "{algorithm} {problem}");
                cut_differently = true;
            }
        }
        assert_eq!(cut_differently, cuts(algorithm), "{algorithm:?}");
    }
}

#[test]
fn expressions_tell_two_orders_of_one_sum_apart() {
    let problem = Problem::new(Reduce, 4).element_size(ELEMENT).count(3).commutative(false);
    let [chain, tree] = ["chain", "binomial"].map(|name| proved(find(Reduce, name), &problem));
    assert_ne!(expressions(&chain), expressions(&tree));
}
