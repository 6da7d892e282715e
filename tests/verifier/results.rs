//! Schedules that run, but compute the wrong thing.

use collecta::algorithms::Collective::*;
use collecta::algorithms::{Counts, Problem};
use collecta::analysis::FaultKind::*;
use collecta::analysis::{Claim, Fault, Proof, verify};
use collecta::schedule::{Builder, Callback};

use crate::support::*;

fn check(problem: &Problem, program: impl Fn(&mut Builder, usize)) -> Result<Proof, Fault> {
    verify(problem, &write(problem, 1 << 40, program))
}

/// Three ranks get each other's buffers, and each folds those that `operands` lists for it.
fn fold(problem: &Problem, operands: impl Fn(usize) -> Vec<usize>) -> Result<Proof, Fault> {
    let len = problem.output_len(0);
    let of = |rank| scratch(rank * len..(rank + 1) * len);
    check(problem, |builder, rank| {
        for peer in 0..3 {
            builder.send(peer, output(0..len));
            builder.recv(peer, of(peer));
        }
        let operands = operands(rank);
        builder.copy(of(operands[0]), output(0..len));
        for &operand in &operands[1..] {
            builder.reduce(output(0..len), of(operand), output(0..len));
        }
    })
}

#[test]
fn each_input_counts_exactly_once() {
    let allreduce = problem(Allreduce, 3, 2);
    let words = "rank 0's output[0..16] holds bytes 0..16 of ranks 0, 2, but should hold bytes \
                 0..16 of ranks 0 to 2: rank 1 is missing\n  last step on it: rank 0 step 7";
    assert_fault(fold(&allreduce, |_| vec![0, 2]), WrongResult, words);
    for twice in [vec![0, 2, 2], vec![0, 1, 2, 2], vec![2; 100]] {
        let words = "rank 2 is counted more than once";
        assert_fault(fold(&allreduce, |_| twice.clone()), WrongResult, words);
    }
    let scan = problem(Scan, 3, 2);
    let shifted = |rank: usize| [vec![0], vec![0, 2], vec![0, 1, 2]][rank].clone();
    assert_fault(fold(&scan, shifted), WrongResult, "ranks 0 to 1: rank 2 does not belong");
}

#[test]
fn only_a_commutative_operator_may_leave_rank_order() {
    let allreduce = problem(Allreduce, 3, 2);
    let ordered = allreduce.clone().commutative(false);
    assert!(fold(&ordered, |_| vec![0, 1, 2]).unwrap().claims().contains(&Claim::RankOrder));
    assert!(!fold(&allreduce, |_| vec![0, 2, 1]).unwrap().claims().contains(&Claim::RankOrder));
    let words = "combines ranks 0, 2, 1, which is not rank order";
    assert_fault(fold(&ordered, |_| vec![0, 2, 1]), WrongResult, words);
}

#[test]
fn the_ranks_of_an_allreduce_must_round_alike() {
    let own_first = |rank| (0..3).map(|ahead| (rank + ahead) % 3).collect();
    let words = "rank 1's output[0..8] groups or orders its operands differently from rank 0's";
    assert_fault(fold(&problem(Allreduce, 3, 2), own_first), WrongResult, words);
}

#[test]
fn a_buffer_that_gets_no_result_stays_as_it_was() {
    let words = "rank 0's output[0..16] holds bytes 0..16 of ranks 0, 1, 2, but should hold bytes \
                 0..16 of rank 0";
    for problem in [problem(Reduce, 3, 2).root(1), problem(Exscan, 3, 2)] {
        assert_fault(fold(&problem, |_| vec![0, 1, 2]), WrongResult, words);
    }
}

#[test]
fn the_length_of_a_buffer_costs_nothing() {
    let proof = fold(&problem(Allreduce, 3, 1_500_000_000), |_| vec![0, 1, 2]).unwrap();
    assert!(proof.claims().contains(&Claim::SameBits));
}

#[test]
fn every_byte_must_arrive_and_in_its_place() {
    let broadcast = |from, into| {
        check(&problem(Broadcast, 2, 2), |builder, rank| match rank {
            0 => _ = builder.send(1, from),
            _ => _ = builder.recv(0, into),
        })
    };
    let words = "rank 1's output[15..16] is never written";
    assert_fault(broadcast(output(0..15), output(0..15)), WrongResult, words);
    let halves_swapped = check(&problem(Alltoall, 1, 2), |builder, _| {
        builder.copy(input(0..8), output(8..16));
        builder.copy(input(8..16), output(0..8));
    });
    let words = "output[0..8] holds bytes 8..16 of rank 0, but should hold bytes 0..8 of rank 0";
    assert_fault(halves_swapped, WrongResult, words);
}

#[test]
fn operands_must_be_the_same_whole_elements() {
    // Rank 1's 16 bytes arrive in these parts. The first 16 bytes of scratch are then combined.
    let reduce = |parts: &[(std::ops::Range<usize>, usize)]| {
        check(&problem(Reduce, 2, 2), |builder, rank| {
            for (bytes, at) in parts {
                match rank {
                    0 => builder.recv(1, scratch(*at..at + bytes.len())),
                    _ => builder.send(0, output(bytes.clone())),
                };
            }
            if rank == 0 {
                builder.reduce(output(0..16), scratch(0..16), output(0..16));
            }
        })
    };
    reduce(&[(11..16, 11), (0..3, 0), (3..11, 3)]).unwrap();
    let cause = "comes from rank 0 step 2 (reduce output[0..16] with scratch[0..16] into \
                 output[0..16]), whose operands are not the same whole elements";
    assert_fault(reduce(&[(0..8, 8), (8..16, 0)]), WrongResult, &format!("[0..16] {cause}"));
    assert_fault(reduce(&[(0..12, 0), (0..4, 12)]), WrongResult, &format!("[8..16] {cause}"));
}

#[test]
fn operands_that_agree_must_still_start_on_an_element() {
    let result = check(&problem(Reduce, 2, 2), |builder, rank| {
        if rank == 1 {
            builder.send(0, output(0..16));
            return;
        }
        builder.recv(1, scratch(4..20));
        builder.copy(output(4..12), scratch(24..32));
        builder.reduce(scratch(24..32), scratch(8..16), scratch(24..32));
        builder.copy(scratch(4..20), scratch(32..48));
        builder.reduce(output(0..16), scratch(32..48), output(0..16));
        builder.copy(scratch(24..32), output(4..12));
    });
    assert_fault(result, WrongResult, "output[4..12] comes from rank 0 step 2");
}

#[test]
fn a_callback_hides_only_the_bytes_that_it_may_write() {
    let with_callback_on = |data| {
        let proof = check(&problem(Allgather, 1, 1), |builder, _| {
            builder.copy(input(0..8), output(0..8));
            builder.callback(Callback::User { id: 0, data });
        });
        proof.unwrap()
    };
    assert!(with_callback_on(input(0..8)).claims().contains(&Claim::RightResult));
    let report = "verified (ranks: 1, steps: 2, messages: 0)
  proved: every region lies inside its buffer
  proved: no two unordered steps touch one byte with a write
  proved: every send meets one receive of its length
  proved: nothing deadlocks, even if no send is buffered
  proved: nothing is read before it is written
  not proved: what the outputs hold
  not seen: what a callback does (rank 0 step 1)";
    assert_eq!(with_callback_on(output(0..1)).to_string(), report);
}

#[test]
fn the_schedules_must_have_the_problem_s_buffers() {
    let schedules = write(&problem(Allreduce, 2, 4), 0, |_, _| {});
    for (problem, words) in [
        (problem(Allreduce, 3, 4), "the problem has 3 ranks, the schedules 2"),
        (problem(Allreduce, 2, 5), "rank 0 has an output of 32 bytes, but this allreduce needs 40"),
        (problem(Allreduce, 2, 8).element_size(4), "an element size of 8 bytes"),
        (problem(Allgather, 2, 2), "rank 0 has an input of 0 bytes, but this allgather needs 16"),
        (problem(Reduce, 2, 4).root(2), "root 2 is out of range"),
        (problem(Allreduce, 2, usize::MAX), "too large"),
        (problem(Gatherv, 2, 0).counts(Counts::Own(1)), "those of all are needed"),
    ] {
        assert_fault(verify(&problem, &schedules), Shape, words);
    }
}
