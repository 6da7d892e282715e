//! Faults between ranks: matching, lengths, deadlock and barriers.

use collecta::algorithms::Collective;
use collecta::analysis::FaultKind::*;
use collecta::analysis::{Claim, Fault, Proof, verify, verify_safety};
use collecta::schedule::{Action, Builder, Callback, SendMode, Source, StepId, Target};

use crate::support::*;

/// Ranks with 32 bytes of output and of scratch.
fn safety(ranks: usize, program: impl Fn(&mut Builder, usize)) -> Result<Proof, Fault> {
    verify_safety(&write(&problem(Collective::Allreduce, ranks, 4), 32, program))
}

fn signal(builder: &mut Builder, to: usize, mode: SendMode) -> StepId {
    builder.push(Action::Send { to, data: output(0..0), mode })
}

#[test]
fn all_ranks_are_needed_in_order() {
    let mut schedules = write(&problem(Collective::Barrier, 3, 0), 0, |_, _| {});
    assert_fault(verify_safety(&[]), Shape, "there are no schedules");
    assert_fault(verify_safety(&schedules[..2]), Shape, "one of 3, but there are schedules for 2");
    schedules.swap(1, 2);
    assert_fault(verify_safety(&schedules), Shape, "number 1 is that of rank 2");
}

#[test]
fn sends_and_receives_come_in_pairs() {
    // Ranks 1 and 2 send once each. Rank 0 receives from these.
    let from = |sources: &'static [usize]| {
        safety(3, |builder, rank| match rank {
            0 => sources.iter().for_each(|&source| _ = builder.recv(source, scratch(0..8))),
            _ => _ = builder.send(0, output(0..8)),
        })
    };
    assert_eq!(from(&[2, 1]).unwrap().messages(), 2);
    let send = "step 0 (send output[0..8] to rank 0) meets no receive";
    assert_fault(from(&[1]), Unmatched, &format!("rank 2 {send}"));
    assert_fault(from(&[2]), Unmatched, &format!("rank 1 {send}"));
    let words = "rank 0 step 2 (recv scratch[0..8] from rank 1) meets no send";
    assert_fault(from(&[1, 2, 1]), Unmatched, words);
    assert_fault(from(&[2, 2, 1]), Unmatched, "rank 0 step 1");
}

#[test]
fn lengths_and_their_totals_agree() {
    let sixteen_bytes = |into, expected| {
        safety(2, |builder, rank| {
            if rank == 0 {
                builder.send(1, output(0..16));
            } else {
                let receives = vec![builder.push(Action::Recv { from: Source::Rank(0), into })];
                builder.callback(Callback::CheckLength { receives, expected });
            }
        })
    };
    for fitting in [Target::AtMost(output(0..16)), Target::AtMost(output(0..32)), Target::Inbox] {
        sixteen_bytes(fitting, 16).unwrap();
        assert_fault(sixteen_bytes(fitting, 32), Length, "32 bytes) fails: they receive 16");
    }
    let words = "expects 24 bytes, but rank 0 step 0 (send output[0..16] to rank 1) sends 16";
    assert_fault(sixteen_bytes(Target::Exact(output(0..24)), 16), Length, words);
    assert_fault(sixteen_bytes(Target::Exact(output(0..8)), 16), Length, "expects 8 bytes");
    assert_fault(sixteen_bytes(Target::AtMost(output(0..15)), 16), Length, "at most 15 bytes");
}

#[test]
fn a_short_message_leaves_the_rest_of_its_region_unwritten() {
    let result = safety(1, |builder, _| {
        builder.send(0, output(0..8));
        builder.push(Action::Recv { from: Source::Rank(0), into: Target::AtMost(scratch(0..16)) });
        builder.copy(scratch(0..16), output(16..32));
    });
    assert_fault(result, Unwritten, "reads scratch[8..16]");
}

/// Each rank passes its output on, and overwrites it with its neighbour's.
fn rotation(ranks: usize) -> Result<Proof, Fault> {
    safety(ranks, |builder, rank| {
        builder.send((rank + 1) % ranks, output(0..8));
        builder.recv((rank + ranks - 1) % ranks, output(0..8));
    })
}

#[test]
fn a_deadlock_prints_its_cycle() {
    let cycle = "deadlock when no send is buffered:
  rank 0 step 0 (send output[0..8] to rank 1) waits for
  rank 1 step 1 (recv output[0..8] from rank 0) waits for
  rank 1 step 0 (send output[0..8] to rank 0) waits for
  rank 0 step 1 (recv output[0..8] from rank 1) waits for
  rank 0 step 0";
    assert_fault(rotation(2), Deadlock, cycle);
    assert_eq!(assert_fault(rotation(1), Deadlock, "rank 0 step 1").sites().len(), 2);
    assert_eq!(assert_fault(rotation(50_000), Deadlock, "99968 more").sites().len(), 100_000);
}

#[test]
fn two_messages_of_a_pair_may_complete_in_either_order() {
    let result = safety(2, |builder, rank| {
        if rank == 0 {
            builder.send(1, output(0..8));
            builder.send(1, output(0..16));
            builder.recv(1, output(16..32));
        } else {
            builder.recv(0, scratch(0..8));
            builder.recv(0, scratch(8..24));
            builder.send(0, scratch(8..24));
        }
    });
    assert_eq!(result.unwrap().messages(), 3);
}

#[test]
fn a_receive_from_anyone_is_needed_and_is_not_seen_into() {
    let exchange = |listens, waits_for_send: bool| {
        safety(2, |builder, rank| {
            let send = signal(builder, 1 - rank, SendMode::Unannounced);
            if listens {
                let from = Source::AnyoneUntil(send);
                let recv = builder.push(Action::Recv { from, into: Target::Inbox });
                waits_for_send.then(|| builder.order(send, recv));
            }
        })
    };
    assert_fault(exchange(false, false), Unmatched, "meets no receive from anyone");
    assert_fault(exchange(true, true), Deadlock, "recv any length from anyone");
    let proof = exchange(true, false).unwrap();
    assert_eq!(proof.unseen().count(), 2);
    assert!(proof.to_string().ends_with("before it ends (rank 0 step 1 and 1 more)"), "{proof}");
}

#[test]
fn only_a_synchronous_send_tells_that_its_receiver_has_started() {
    let barrier = problem(Collective::Barrier, 2, 0);
    let one_signal = |mode| {
        let schedules = write(&barrier, 0, |builder, rank| match rank {
            0 => _ = signal(builder, 1, mode),
            _ => _ = builder.recv(0, output(0..0)),
        });
        verify(&barrier, &schedules)
    };
    assert!(one_signal(SendMode::Synchronous).unwrap().claims().contains(&Claim::Synchronizes));
    let words = "rank 0 can leave the barrier before rank 1 has entered it";
    assert_fault(one_signal(SendMode::Standard), WrongResult, words);
}

#[test]
fn a_barrier_waits_for_the_last_of_many_ranks() {
    let barrier = problem(Collective::Barrier, 300, 0);
    let star = |awaited| {
        let schedules = write(&barrier, 0, |builder, rank| {
            let nothing = output(0..0);
            if rank == 0 {
                (1..awaited).for_each(|peer| _ = builder.recv(peer, nothing));
                builder.barrier();
                (awaited..300).for_each(|peer| _ = builder.recv(peer, nothing));
                (1..300).for_each(|peer| _ = builder.send(peer, nothing));
            } else {
                builder.send(0, nothing);
                builder.recv(0, nothing);
            }
        });
        verify(&barrier, &schedules)
    };
    star(300).unwrap();
    assert_fault(star(299), WrongResult, "rank 1 can leave the barrier before rank 299");
}
