//! The verifier tells each collective from every other.

use collecta::algorithms::Collective::*;
use collecta::algorithms::{Algorithm, Collective, Counts, Problem};
use collecta::analysis::{FaultKind, verify};

use crate::support::*;

/// Small problems of every form that `collective` has.
pub fn forms(collective: Collective, ranks: usize) -> Vec<Problem> {
    let counts = match collective {
        Gatherv | Scatterv | Allgatherv | ReduceScatter => {
            Counts::PerRank((0..ranks).map(|rank| (rank + 2) % 3).collect())
        }
        Alltoallv | Alltoallw => {
            Counts::Matrix((0..ranks * ranks).map(|at| (at / ranks + at % ranks) % 3).collect())
        }
        _ if collective.has_one_buffer() => Counts::Uniform(ranks + 2),
        _ => Counts::Uniform(2),
    };
    let root = if collective.has_root() { ranks / 2 } else { 0 };
    let mut forms = vec![problem(collective, ranks, 0).counts(counts).root(root)];
    if collective != Barrier && !collective.has_one_buffer() {
        forms.push(forms[0].clone().in_place(true));
    }
    if collective.reduces() {
        forms.push(forms[0].clone().commutative(false));
    }
    forms
}

#[test]
fn a_schedule_does_not_pass_for_another_problem_with_the_same_buffers() {
    let problems = [
        problem(Broadcast, 4, 8),
        problem(Broadcast, 4, 8).root(1),
        problem(Reduce, 4, 8),
        problem(Reduce, 4, 8).root(3),
        problem(Allreduce, 4, 8),
        problem(Scan, 4, 8),
        problem(Exscan, 4, 8),
        problem(Allgather, 4, 2).in_place(true),
        problem(Alltoall, 4, 2).in_place(true),
        problem(ReduceScatterBlock, 4, 2).in_place(true),
    ];
    for built in &problems {
        let algorithm = Algorithm::of(built.collective).next().expect("an algorithm for each");
        let schedules = algorithm.build_all(built).unwrap();
        for claimed in &problems {
            match verify(claimed, &schedules) {
                Ok(_) => assert_eq!(built, claimed),
                Err(fault) => {
                    assert_ne!(built, claimed, "{fault}");
                    assert!(matches!(fault.kind(), FaultKind::WrongResult | FaultKind::Unwritten));
                }
            }
        }
    }
}

#[test]
fn doing_nothing_solves_no_collective() {
    for problem in Collective::ALL.iter().flat_map(|&collective| forms(collective, 3)) {
        let fault = verify(&problem, &write(&problem, 0, |_, _| {})).unwrap_err();
        assert_eq!(fault.kind(), FaultKind::WrongResult, "{problem:?}: {fault}");
    }
}
