//! Sends and receives between two ranks.

use std::collections::BTreeMap;

use collecta::buffer::{Layout, View};
use collecta::sim::{self, Fault, Simulator};
use collecta::{Comm, Engine, ErrorKind, Op, Rank, wait_any};

use crate::rig::*;

/// Says who sent it and which of its messages it is. The lengths take every way of the protocol.
fn message(from: Rank, number: usize) -> Vec<u32> {
    let len = [1, 2, 30, 700, 9000][(number * 7 + from as usize) % 5];
    (0..len).map(|at| (from as u32) << 24 | (number as u32) << 14 | at).collect()
}

#[test]
fn messages_keep_their_order_for_each_peer_and_tag() {
    simulate(3, |comm| {
        let (me, tags) = (comm.rank(), [0, -1, i32::MAX]);
        let each = || (0..3).flat_map(|peer| (0..10).map(move |number| (peer, number)));
        let sends =
            each().flat_map(|(to, number)| tags.map(|tag| comm.send(to, tag, message(me, number))));
        let sends = Vec::from_iter(sends);
        let posted = Vec::from_iter(each().map(|(from, _)| comm.recv_vec::<u32>(from, tags[2])));
        let mut next = [0; 3];
        for _ in each() {
            let (from, values) = comm.recv_any::<u32>(tags[1]).wait().unwrap();
            assert_eq!(values, message(from, next[from as usize]));
            next[from as usize] += 1;
        }
        for ((from, number), posted) in each().zip(posted) {
            let expected = message(from, number);
            let spread =
                View::new(vec![0; 2 * expected.len()], Layout::strided(1, expected.len(), 1, 2));
            let spread = comm.recv(from, tags[0], spread).wait().unwrap().into_inner();
            assert!(spread.chunks(2).map(|pair| pair[1]).eq(expected.iter().copied()));
            assert_eq!(posted.wait().unwrap(), expected);
        }
        sends.into_iter().for_each(|send| drop(send.wait().unwrap()));
    });
}

#[test]
fn an_empty_message_is_a_message() {
    simulate(2, |comm| {
        let sent = comm.send(1 - comm.rank(), 0, Vec::<f64>::new());
        assert_eq!(comm.recv_any::<f64>(0).wait().unwrap(), (1 - comm.rank(), vec![]));
        sent.wait().unwrap();
    });
}

/// One from the given rank, or else one from anyone.
type OpenReceive = (Option<Op<Vec<u32>>>, Option<Op<(Rank, Vec<u32>)>>, Rank);

/// One receive at a time for each tag, often dropped, among collectives.
fn receive_fitfully(comm: &Comm, seed: u64) {
    const EACH: usize = 6;
    let (me, ranks) = (comm.rank(), comm.size());
    let mut dice = fastrand::Rng::with_seed(seed << 8 | me as u64);
    let mut unsent = Vec::from_iter((0..ranks).flat_map(|to| [(to, 0, 0), (to, 1, 0)]));
    let (mut next, mut censuses) = (BTreeMap::<(i32, Rank), usize>::new(), Vec::new());
    let mut open: [Option<OpenReceive>; 2] = [None, None];
    while !unsent.is_empty()
        || censuses.len() < 5
        || next.values().sum::<usize>() < 2 * EACH * ranks as usize
    {
        let tag = dice.usize(..2);
        match (dice.usize(..7), &open[tag]) {
            (0, _) if !unsent.is_empty() => {
                let place = dice.usize(..unsent.len());
                let (to, tag, number) = unsent[place];
                drop(comm.send(to, tag, message(me, number)));
                unsent[place].2 += 1;
                unsent.retain(|&(.., number)| number < EACH);
            }
            (1, _) if censuses.len() < 5 => censuses.push(census(comm)),
            (2, _) => open[tag] = None,
            (3, _) => sim::sleep(MILLISECOND * dice.u32(..3) / 100),
            (_, None) => {
                let (from, is_named) = (dice.i32(..ranks).rem_euclid(ranks), dice.bool());
                let named = is_named.then(|| comm.recv_vec(from, tag as i32));
                open[tag] = Some((named, (!is_named).then(|| comm.recv_any(tag as i32)), from));
            }
            (_, Some((named, any, _)))
                if named.iter().all(Op::is_done) && any.iter().all(Op::is_done) =>
            {
                let (from, values) = match open[tag].take().unwrap() {
                    (Some(named), _, from) => (from, named.wait().unwrap()),
                    (_, any, _) => any.unwrap().wait().unwrap(),
                };
                let number = next.entry((tag as i32, from)).or_default();
                assert_eq!(values, message(from, *number), "seed {seed}");
                *number += 1;
            }
            _ => {}
        }
    }
    drop(open);
    assert!(next.values().all(|&count| count == EACH));
    censuses.into_iter().for_each(|census| assert_eq!(census.wait().unwrap(), [ranks]));
    comm.engine().drain().unwrap();
}

#[test]
fn withdrawn_receives_among_collectives_lose_double_and_reorder_nothing() {
    for (simulator, seed) in simulators(3, 48).zip(0..) {
        let engine = Engine::builder().check(seed % 5 == 0).window(1 + seed as usize % 3);
        simulator.engine(engine).run(|comm| receive_fitfully(&comm, seed)).unwrap();
    }
}

#[test]
fn a_full_window_of_collectives_holds_no_message_up() {
    for simulator in simulators(2, 8) {
        let run = simulator.engine(Engine::builder().window(1)).run(|comm| {
            if comm.rank() == 1 {
                assert_eq!(comm.recv_vec::<u32>(0, 0).wait().unwrap(), message(0, 2));
            }
            let censuses = [census(&comm), census(&comm)];
            if comm.rank() == 0 {
                comm.send(1, 0, message(0, 2)).wait().unwrap();
            }
            assert_eq!(censuses.map(|census| census.wait().unwrap()), [[2], [2]]);
        });
        run.unwrap();
    }
}

#[test]
fn the_first_of_two_receives_can_be_waited_for_and_the_other_dropped() {
    simulate(2, |comm| {
        let sent = comm.send(1 - comm.rank(), 2, vec![5_u8]);
        let [silent, spoken] = [1, 2].map(|tag| comm.recv_any::<u8>(tag));
        assert_eq!(wait_any(&[&silent, &spoken]), Some(1));
        assert_eq!(spoken.wait().unwrap().1, [5]);
        drop(silent);
        sent.wait().unwrap();
        assert!(comm.engine().pending().is_empty());
    });
}

#[test]
fn a_message_that_nobody_gets_fails_the_job() {
    type Mistake = fn(&Comm);
    let mistakes: [(Mistake, &str); 4] = [
        (|_| {}, "with tag 4"),
        (|comm| assert!(comm.recv_vec::<u8>(0, 4).wait_timeout(SECOND)), "was dropped"),
        (|comm| assert!(comm.recv(0, 4, vec![0_u8]).wait_timeout(SECOND)), "was dropped"),
        (
            |comm| {
                let [first, _second] = [(); 2].map(|()| comm.recv_vec::<u8>(0, 4));
                assert!(first.wait_timeout(SECOND));
                drop(first);
            },
            "was dropped",
        ),
    ];
    for (mistake, words) in mistakes {
        for simulator in simulators(2, 8) {
            let run = simulator.run(|comm| match comm.rank() {
                0 => drop(comm.send(1, 4, vec![1_u8])),
                _ => mistake(&comm),
            });
            let error = run.unwrap_err().to_string();
            assert!(error.contains(words), "{error}");
        }
    }
}

#[test]
fn a_receive_that_does_not_fit_fails_and_leaves_the_next_message_to_the_next() {
    for len in [3, 50_000] {
        simulate(2, |comm| {
            if comm.rank() == 0 {
                for refusable in [(); 3].map(|()| comm.send(1, 0, vec![1_u32; len])) {
                    // A short send has succeeded by then.
                    let kinds = [ErrorKind::Mismatch, ErrorKind::PeerFailed];
                    assert!(
                        refusable.wait().err().is_none_or(|error| kinds.contains(&error.kind()))
                    );
                }
                return drop(comm.send(1, 0, vec![2_u32]).wait().unwrap());
            }
            let amount = format!("{} bytes ({len} u32)", 4 * len);
            assert_fails(
                comm.recv_vec::<f32>(0, 0).wait(),
                ErrorKind::Mismatch,
                &["another type than f32"],
            );
            assert_fails(
                comm.recv(0, 0, vec![0_u32; 2]).wait(),
                ErrorKind::Mismatch,
                &[&amount, "8 bytes (2 u32)"],
            );
            let limited = comm.with_size_limit(8).recv_any::<u32>(0);
            assert_fails(limited.wait(), ErrorKind::TooLarge, &["rank 0", &amount, "limit of 8"]);
            assert_eq!(comm.recv_vec::<u32>(0, 0).wait().unwrap(), [2]);
        });
    }
}

#[test]
fn communicators_keep_the_size_limit_of_the_view_that_they_are_made_from() {
    simulate(2, |comm| {
        let limited = comm.with_size_limit(8);
        for made in [limited.duplicate(), limited.split(0, 0).wait().unwrap()] {
            let sent = made.send(1 - made.rank(), 0, vec![0_u32; 3]);
            assert_fails(made.recv_any::<u32>(0).wait(), ErrorKind::TooLarge, &["limit of 8"]);
            drop(sent.wait());
        }
    });
}

#[test]
fn a_bad_argument_is_an_error_of_that_call_alone() {
    simulate(2, |comm| {
        assert_fails(comm.send(2, 0, vec![1]).wait(), ErrorKind::Argument, &["rank 2 is not one"]);
        assert_fails(
            comm.recv_vec::<u8>(-1, 0).wait(),
            ErrorKind::Argument,
            &["rank -1 is not one"],
        );
        assert_fails(comm.recv_any::<()>(0).wait(), ErrorKind::Argument, &["no size"]);
        assert_usable(&comm);
    });
}

#[test]
fn a_peer_that_has_left_is_an_error_and_no_hang() {
    simulate(2, |comm| {
        if comm.rank() == 0 {
            let (send, recv) = (comm.send(1, 3, vec![0_u8; 1 << 20]), comm.recv_vec::<u8>(1, 3));
            assert_fails(recv.wait(), ErrorKind::PeerGone, &["recv from rank 1 with tag 3"]);
            assert_fails(send.wait(), ErrorKind::PeerGone, &["send to rank 1 with tag 3"]);
        }
    });
}

#[test]
fn a_dropped_send_arrives_although_its_rank_has_left() {
    simulate(2, |comm| match comm.rank() {
        0 => drop(comm.send(1, 0, vec![9_u8; 1 << 20])),
        _ => {
            sim::sleep(2 * SECOND);
            assert_eq!(comm.recv_vec::<u8>(0, 0).wait().unwrap(), vec![9; 1 << 20]);
        }
    });
}

#[test]
fn a_forgotten_receive_does_not_hold_up_the_end() {
    simulate(2, |comm| std::mem::forget(comm.recv_any::<u8>(0)));
    simulate(2, |comm| {
        if comm.rank() == 0 {
            let in_vain = comm.recv_vec::<u8>(1, 0);
            assert!(in_vain.wait_timeout(5 * SECOND));
            std::mem::forget(in_vain);
        }
    });
}

#[test]
fn an_error_of_the_transport_hangs_neither_end() {
    for (seed, call) in (0..4).flat_map(|seed| (0..12).map(move |call| (seed, call))) {
        for (rank, fault) in
            [0, 1].into_iter().flat_map(|rank| [(rank, Fault::Refuse), (rank, Fault::FailLater)])
        {
            let simulator = Simulator::new(2).seed(seed).buffering(seed % 2 == 0);
            let run = simulator.fault(rank, call, fault).run(|comm| match comm.rank() {
                0 => drop(comm.send(1, 0, vec![7_u8; 20_000]).wait()),
                _ => assert!(
                    comm.recv_vec::<u8>(0, 0).wait().ok().is_none_or(|it| it == [7; 20_000])
                ),
            });
            assert!(
                run.err().is_none_or(|error| error.kind() != ErrorKind::Deadlock),
                "{seed} {call} {rank}"
            );
        }
    }
}
