//! Schedules do no more than they must, and wait for no more than they must.

use collecta::algorithms::Collective::*;
use collecta::algorithms::{Algorithm, LinkClass, Problem, Topology, catalogue};
use collecta::schedule::{Action, BufferId, Schedule, StepId};

use crate::problems::{SEGMENT, actions, doubles, find, on_link, proved, receives, sends};

fn ids(schedule: &Schedule, wanted: fn(&Action) -> bool) -> Vec<StepId> {
    actions(schedule).enumerate().filter(|(_, it)| wanted(it)).map(|(at, _)| StepId(at)).collect()
}

#[test]
fn two_ranks_copy_only_their_own_block_and_do_it_last() {
    for algorithm in catalogue() {
        let collective = algorithm.collective();
        for schedule in proved(algorithm, &doubles(collective, 2, 100)) {
            let copies = ids(&schedule, |action| matches!(action, Action::Copy { .. }));
            let shape = schedule.shape();
            let moves_own_block = shape.input_len > 0 && shape.output_len > 0;
            let last = (moves_own_block && !collective.reduces())
                .then(|| StepId(schedule.steps().len() - 1));
            assert_eq!(copies, Vec::from_iter(last), "{algorithm:?}\n{schedule}");
            let operands = receives(&schedule).filter(|into| into.buffer == BufferId::Scratch);
            let landed: usize = operands.map(|into| into.len).sum();
            // Off the root, a reduce must leave its buffer alone and so works in scratch.
            let partial = if collective == Reduce && shape.rank != 0 { landed } else { 0 };
            assert_eq!(shape.scratch_len, landed + partial, "{algorithm:?}\n{schedule}");
            assert!(collective.reduces() || landed == 0, "{algorithm:?}\n{schedule}");
        }
    }
}

#[test]
fn the_root_of_a_broadcast_only_sends() {
    for algorithm in Algorithm::of(Broadcast) {
        for ranks in 2..20 {
            let root = algorithm.build(&doubles(Broadcast, ranks, 5000).root(1), 1).unwrap();
            assert_eq!(sends(&root).count(), root.steps().len(), "{algorithm:?}\n{root}");
        }
    }
}

/// The engine then reduces straight from the wire.
#[test]
fn a_received_operand_is_read_whole_by_one_reduce() {
    // An exscan needs each operand twice.
    let combines_once = |it: &&Algorithm| it.collective().reduces() && it.collective() != Exscan;
    for algorithm in catalogue().iter().filter(combines_once) {
        let ranks = if algorithm.restrictions().power_of_two { 8 } else { 7 };
        for schedule in proved(algorithm, &doubles(algorithm.collective(), ranks, 64)) {
            for recv in ids(&schedule, |action| matches!(action, Action::Recv { .. })) {
                let into = schedule.steps()[recv.0].action.writes().unwrap();
                let next = schedule.steps().iter().filter(|step| step.after.contains(&recv));
                let readers: Vec<_> = next
                    .map(|step| &step.action)
                    .filter(|action| action.reads().any(|read| read.overlaps(into)))
                    .collect();
                if readers.iter().any(|action| matches!(action, Action::Reduce { .. })) {
                    let whole = readers[0].reads().any(|read| read == into);
                    let fusable = whole && readers.len() == 1 && into.buffer == BufferId::Scratch;
                    assert!(fusable, "{algorithm:?}, step {recv} of {schedule}");
                }
            }
        }
    }
}

#[test]
fn a_segment_is_forwarded_without_waiting_for_other_segments() {
    for algorithm in catalogue() {
        if !["chain", "binary-tree", "segmented-ring"].iter().any(|it| algorithm.name() == *it) {
            continue;
        }
        let problem = doubles(algorithm.collective(), 6, 12 * SEGMENT / 8);
        for schedule in proved(algorithm, &on_link(LinkClass::Slow, problem)) {
            assert!(sends(&schedule).all(|(_, data)| data.len == SEGMENT), "{algorithm:?}");
            for send in ids(&schedule, |action| matches!(action, Action::Send { .. })) {
                let after = &schedule.steps()[send.0].after;
                let waits_for_send =
                    |id: &StepId| matches!(schedule.steps()[id.0].action, Action::Send { .. });
                assert!(after.len() <= 1 && !after.iter().any(waits_for_send), "{algorithm:?}");
            }
        }
    }
}

#[test]
fn segmented_shuffle_sends_to_one_peer_at_a_time() {
    let problem = on_link(LinkClass::Slow, Problem::new(Alltoall, 4).count(20 * SEGMENT));
    let schedule = find(Alltoall, "segmented-shuffle").build(&problem, 0).unwrap();
    let sends = ids(&schedule, |action| matches!(action, Action::Send { .. }));
    let rounds: Vec<_> = sends.chunks(20).collect();
    assert_eq!(rounds.len(), 3);
    for pair in rounds.windows(2) {
        let follows = |send: &StepId| schedule.steps()[send.0].after.contains(&pair[0][19]);
        assert!(pair[1].iter().all(follows), "{schedule}");
    }
}

#[test]
fn scattered_starts_with_eight_peers_and_shuffle_with_one() {
    for (name, peers) in [("scattered", 8), ("shuffle", 1)] {
        let schedule = find(Alltoallv, name).build(&doubles(Alltoallv, 30, 1), 4).unwrap();
        let ready = schedule.steps().iter().filter(|step| step.after.is_empty());
        assert_eq!(ready.filter(|step| step.action.peer().is_some()).count(), 2 * peers);
    }
}

#[test]
fn only_one_rank_of_a_node_talks_to_other_nodes() {
    let node_of = |rank: usize| rank % 3;
    for algorithm in catalogue().iter().filter(|it| it.name().starts_with("two-level")) {
        let problem = doubles(algorithm.collective(), 11, 9).root(4);
        let problem = problem.topology(Topology::from_labels((0..11).map(node_of)));
        let leaves_its_node = |schedule: &&Schedule| {
            let mut peers = actions(schedule).filter_map(Action::peer);
            peers.any(|peer| node_of(peer) != node_of(schedule.shape().rank))
        };
        let leaders = proved(algorithm, &problem).iter().filter(leaves_its_node).count();
        assert_eq!(leaders, 3, "{algorithm:?}");
    }
}
