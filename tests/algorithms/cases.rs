//! Inputs that have broken other libraries, as far as planning goes.

use collecta::algorithms::Collective::*;
use collecta::algorithms::{Algorithm, Counts, Problem};
use collecta::schedule::{Action, Callback, Target};

use crate::problems::{actions, doubles, find, proved, receives, sends};

/// Proves `problem` under every algorithm that applies.
fn prove_all(problem: &Problem) {
    let applicable: Vec<_> =
        Algorithm::of(problem.collective).filter(|it| it.check(problem).is_ok()).collect();
    assert!(applicable.len() > 1, "{problem:?}");
    for algorithm in applicable {
        proved(algorithm, problem);
    }
}

#[test]
fn broadcast_from_root_1_of_3_with_short_and_empty_blocks() {
    for bytes in [32000, 2] {
        prove_all(&Problem::new(Broadcast, 3).root(1).count(bytes));
    }
}

#[test]
fn scatter_ring_allgather_checks_the_length_of_all_its_receives() {
    let problem = Problem::new(Broadcast, 7).root(1).count(32000);
    let mut schedules = proved(find(Broadcast, "scatter-ring-allgather"), &problem);
    schedules.remove(problem.root);
    for schedule in schedules {
        let Some(Action::Callback(Callback::CheckLength { receives: checked, expected: 32000 })) =
            actions(&schedule).last()
        else {
            panic!("no length check in {schedule}");
        };
        let at_most =
            |action: &&Action| matches!(action, Action::Recv { into: Target::AtMost(_), .. });
        assert_eq!(checked.len(), receives(&schedule).count());
        assert_eq!(checked.len(), actions(&schedule).filter(at_most).count());
    }
}

#[test]
fn sizes_and_offsets_beyond_32_bits() {
    prove_all(&Problem::new(Broadcast, 2).element_size(4).count(1 << 29));
    prove_all(&doubles(Allreduce, 4, 1_500_000_000));
}

#[test]
fn small_calls_in_place() {
    prove_all(&doubles(Allreduce, 4, 2));
    prove_all(&doubles(Alltoall, 2, 1).in_place(true));
}

#[test]
fn alltoallv_in_place_with_a_zero_count_swaps_one_element() {
    let whole = doubles(Alltoallv, 2, 0).in_place(true).counts(Counts::Matrix([0, 1, 1, 1].into()));
    for algorithm in Algorithm::of(Alltoallv) {
        let schedules = proved(algorithm, &whole);
        for (rank, known) in [[0, 1], [1, 1]].into_iter().enumerate() {
            let own =
                whole.clone().counts(Counts::PerPeer { send: known.into(), recv: known.into() });
            assert_eq!(algorithm.build(&own, rank).unwrap(), schedules[rank]);
            assert_eq!(sends(&schedules[rank]).map(|(_, data)| data.len).collect::<Vec<_>>(), [8]);
        }
    }
}

#[test]
fn a_rank_that_knows_only_its_own_count_gets_the_same_schedule() {
    for collective in [Gatherv, Scatterv] {
        let counts = [3, 0, 5, 2];
        let whole = doubles(collective, 4, 0).root(2).counts(Counts::PerRank(counts.into()));
        let algorithm = find(collective, "linear");
        let schedules = proved(algorithm, &whole);
        for rank in [0, 1, 3] {
            let own = whole.clone().counts(Counts::Own(counts[rank]));
            assert_eq!(algorithm.build(&own, rank).unwrap(), schedules[rank]);
        }
    }
}

#[test]
fn an_ordered_reduce_keeps_rank_order_for_every_root() {
    for root in 0..3 {
        prove_all(&doubles(Reduce, 3, 1).commutative(false).root(root));
    }
}
