//! No data is lost behind a success, and no error behind a job that passes.

use std::mem::forget;

use collecta::buffer::Layout;
use collecta::exchange::Sources;
use collecta::sim::{self, Simulator};
use collecta::{Comm, ErrorKind, Op, Rank};

use crate::rig::*;
use crate::verdicts::*;

const RANKS: usize = 3;

/// One rank's view of a call in which only rank 0 sends, and only to rank 1.
struct Side {
    send: Vec<u32>,
    recv: Vec<u32>,
    send_counts: [usize; RANKS],
    recv_counts: [usize; RANKS],
}

impl Side {
    fn of(comm: &Comm, (sent, expected): (usize, usize)) -> Self {
        let sent = if comm.rank() == 0 { sent } else { 0 };
        let expected = if comm.rank() == 1 { expected } else { 0 };
        Self {
            send: vec![7; sent],
            recv: vec![0; expected],
            send_counts: [0, sent, 0],
            recv_counts: [expected, 0, 0],
        }
    }
}

fn peers(counts: &[usize]) -> Vec<Rank> {
    (0..).zip(counts).filter(|&(_, &count)| count > 0).map(|(rank, _)| rank).collect()
}

type Call = (&'static str, fn(&Comm, Side) -> Verdict);

/// The calls that send nothing for an empty block.
const COUNTED: [Call; 6] = [
    ("gatherv", |comm, it| comm.gatherv(1, it.send, it.recv, &it.recv_counts).wait().map(drop)),
    ("scatterv", |comm, it| comm.scatterv(0, it.send, it.recv, &it.send_counts).wait().map(drop)),
    ("alltoallv", |comm, it| {
        comm.alltoallv(it.send, it.recv, &it.send_counts, &it.recv_counts).wait().map(drop)
    }),
    ("alltoallw", |comm, it| {
        let [sent, received] = [it.send_counts, it.recv_counts]
            .map(|counts| counts.map(|count| Layout::contiguous(0..count)));
        comm.alltoallw(it.send, it.recv, &sent, &received).wait().map(drop)
    }),
    ("neighbour alltoallv", |comm, it| {
        let all = comm.neighbors(&[0, 1, 2], &[0, 1, 2]);
        all.alltoallv(it.send, it.recv, &it.send_counts, &it.recv_counts).wait().map(drop)
    }),
    ("neighbour allgatherv", |comm, it| {
        let (sources, destinations, counts): (&[_], &[_], &[_]) = match comm.rank() {
            0 => (&[], &[1], &[]),
            1 => (&[0], &[], &it.recv_counts[..1]),
            _ => (&[], &[], &[]),
        };
        comm.neighbors(sources, destinations).allgatherv(it.send, it.recv, counts).wait().map(drop)
    }),
];

/// The calls in which a rank names its peers, and leaves out those that it has no data for or from.
const LISTED: [Call; 2] = [
    ("neighbour lists", |comm, it| {
        let (sources, destinations) = (peers(&it.recv_counts), peers(&it.send_counts));
        let (send, recv) = (vec![7_u32; destinations.len()], vec![0; sources.len()]);
        comm.neighbors(&sources, &destinations).alltoall(send, recv).wait().map(drop)
    }),
    ("given sources", |comm, it| {
        let messages = peers(&it.send_counts).into_iter().map(|to| (to, it.send.clone()));
        let exchanger = comm.exchanger().sources(Sources::Given(peers(&it.recv_counts)));
        exchanger.exchange(messages.collect()).wait().map(drop)
    }),
];

fn play(simulator: &Simulator, (_, call): Call, counts: (usize, usize)) -> Verdicts {
    Verdicts::of(simulator, |comm| call(comm, Side::of(comm, counts)))
}

#[test]
fn data_that_nobody_expects_fails_a_call_or_the_job() {
    let mut misses = Misses::default();
    for call in COUNTED.into_iter().chain(LISTED) {
        for (seed, simulator) in simulators(RANKS, 4).enumerate() {
            let found = play(&simulator, call, (1, 0));
            misses.expect(found.any_mismatch(&[]), (call.0, seed), found);
        }
    }
    misses.assert_none();
}

#[test]
fn with_checking_counts_that_disagree_fail_every_rank() {
    let counted = COUNTED.into_iter().flat_map(|call| [(1, 0), (0, 3), (2, 3)].map(|c| (call, c)));
    let listed = LISTED.into_iter().flat_map(|call| [(1, 0), (0, 3)].map(|c| (call, c)));
    let mut misses = Misses::default();
    for (call, counts) in counted.chain(listed) {
        for (seed, simulator) in simulators(RANKS, 2).map(checking).enumerate() {
            let found = play(&simulator, call, counts);
            let holds = found.all_ranks_mismatch(&[]) && found.job.is_ok();
            misses.expect(holds, (call.0, counts, seed), found);
        }
    }
    misses.assert_none();
}

#[test]
fn counts_that_agree_fail_nothing() {
    let mut misses = Misses::default();
    for call in COUNTED.into_iter().chain(LISTED) {
        for counts in [(0, 0), (3, 3)] {
            for simulator in [Simulator::new(RANKS), checking(Simulator::new(RANKS))] {
                let found = play(&simulator, call, counts);
                let holds = found.ranks.iter().all(Result::is_ok) && found.job.is_ok();
                misses.expect(holds, (call.0, counts), found);
            }
        }
    }
    misses.assert_none();
}

#[test]
fn a_failed_operation_that_was_dropped_or_forgotten_fails_the_job() {
    type Start = fn(&Comm) -> Op<Vec<i32>>;
    let failures: [(_, Start); 2] = [
        (ErrorKind::Argument, |comm| comm.broadcast(99, vec![1])),
        (ErrorKind::Mismatch, |comm| {
            comm.allreduce(vec![1; 1 + comm.rank() as usize], collecta::op::Sum)
        }),
    ];
    let mut misses = Misses::default();
    for (kind, start) in failures {
        for (how, let_go) in [("dropped", drop as fn(_)), ("forgotten", forget)] {
            for has_ended in [false, true] {
                let job = Simulator::new(2).run(|comm| {
                    let op = start(&comm);
                    assert!(!has_ended || op.wait_timeout(5 * SECOND));
                    let_go(op);
                });
                let holds = job.as_ref().is_err_and(|error| error.kind() == kind);
                misses.expect(holds, (kind, how, has_ended), job);
            }
        }
    }
    misses.assert_none();
}

#[test]
fn an_error_that_a_drain_received_does_not_fail_the_job() {
    simulate(2, |comm| {
        drop(comm.broadcast(99, vec![1]));
        assert_fails(comm.engine().drain(), ErrorKind::Argument, &["99"]);
    });
}

#[test]
fn errors_that_were_received_are_not_reported_again_when_the_root_comes() {
    for (calls, simulator) in [300, 300, 3000].into_iter().zip(simulators(2, 3)) {
        let rank_code = |comm: Comm| {
            if comm.rank() == 0 {
                sim::sleep(SECOND);
                // The root may be done before it hears of rank 1's failure.
                (0..calls).for_each(|_| drop(comm.broadcast(0, vec![1]).wait()));
            } else {
                for _ in 0..calls {
                    assert_fails(comm.broadcast(99, vec![1]).wait(), ErrorKind::Argument, &["99"]);
                }
            }
            assert_usable(&comm);
            comm.engine().drain().unwrap();
        };
        simulator.run(rank_code).unwrap();
    }
}
