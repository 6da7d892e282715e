//! Inputs that have broken other libraries.

use collecta::algorithms::{Algorithm, Collective, Problem};
use collecta::buffer::{Layout, View};
use collecta::select::Selector;
use collecta::sim::{self, Simulator};
use collecta::{Comm, Engine, ErrorKind, InPlace, op};
use futures::executor::block_on;

use crate::model::{Case, Operator};
use crate::rig::*;

/// Runs rank code under each algorithm of a collective that takes so many ranks and the operator.
fn under_each(collective: Collective, ranks: usize, operator: Operator, code: fn(&Comm)) {
    let fitting = Algorithm::of(collective).filter(|algorithm| {
        Case::of(algorithm, ranks).is_some()
            && !(operator == Operator::Ordered && algorithm.restrictions().commutative)
    });
    let names = Vec::from_iter(fitting.map(Algorithm::name));
    assert!(!names.is_empty());
    simulate(ranks, |comm| {
        names.iter().for_each(|name| code(&comm.with_algorithm(name)));
        assert!(comm.engine().pending().is_empty());
    });
}

#[test]
fn root_arithmetic_with_many_bytes_and_with_fewer_than_ranks() {
    under_each(Collective::Broadcast, 3, Operator::Sum, |comm| {
        for len in [32_000, 2] {
            let bytes = |rank: i32| Vec::from_iter((0..len).map(|at| (at % 251 + rank) as u8));
            assert_eq!(comm.broadcast(1, bytes(comm.rank())).wait().unwrap(), bytes(1));
        }
    });
}

#[test]
fn offsets_past_32_bits_stay_inside_their_buffers() {
    let problem = Problem::new(Collective::Allreduce, 4).count(1_500_000_000).element_size(8);
    let ring = Algorithm::find(Collective::Allreduce, "ring").unwrap();
    let schedules = ring.build_all(&problem).unwrap();
    assert_eq!(schedules[0].shape().output_len, 12_000_000_000);
    collecta::analysis::verify(&problem, &schedules).unwrap();
}

#[test]
fn in_place_sum_of_fewer_elements_than_ranks() {
    under_each(Collective::Allreduce, 4, Operator::Sum, |comm| {
        let rank = f64::from(comm.rank());
        assert_eq!(comm.allreduce(vec![rank, 2.0 * rank], op::Sum).wait().unwrap(), [6.0, 12.0]);
    });
}

#[test]
fn in_place_alltoall_repeated() {
    under_each(Collective::Alltoall, 2, Operator::Sum, |comm| {
        let rank = comm.rank();
        for _ in 0..3 {
            let (_, blocks) = comm.alltoall(InPlace, vec![2 * rank, 2 * rank + 1]).wait().unwrap();
            assert_eq!(blocks, [rank, rank + 2]);
        }
    });
}

#[test]
fn in_place_alltoallv_with_a_zero_count() {
    under_each(Collective::Alltoallv, 2, Operator::Sum, |comm| {
        let (counts, before, after) = match comm.rank() {
            0 => ([0, 1], vec![1], vec![10]),
            _ => ([1, 1], vec![10, 11], vec![1, 11]),
        };
        assert_eq!(comm.alltoallv(InPlace, before, &[], &counts).wait().unwrap().1, after);
    });
}

#[test]
fn no_elements_meet_an_empty_layout() {
    under_each(Collective::Broadcast, 2, Operator::Sum, |comm| {
        if comm.rank() == 0 {
            comm.broadcast(0, Vec::<i32>::new()).wait().unwrap();
        } else {
            let view = View::new(vec![5, 6], Layout::strided(0, 2, 0, 1));
            assert_eq!(comm.broadcast(0, view).wait().unwrap().into_inner(), [5, 6]);
        }
    });
}

/// The simulator panics if a live tag is used again.
#[test]
fn tags_wrap_while_an_early_operation_is_pending() {
    for simulator in simulators(3, 6) {
        let rank_code = |comm: Comm| {
            let other = comm.duplicate();
            let case = |salt| Case { count: 150, salt, ..Case::new(Collective::Alltoall, 3) };
            let early = (comm.rank() != 2).then(|| case(100).start(&other));
            for round in 0..50 {
                let both = [2 * round, 2 * round + 1].map(|salt| case(salt).start(&comm));
                both.into_iter().for_each(|running| running.wait().unwrap());
            }
            assert!(early.as_ref().is_none_or(|early| !early.is_done()));
            assert_usable(&comm);
            early.unwrap_or_else(|| case(100).start(&other)).wait().unwrap();
        };
        simulator.engine(Engine::builder().tags(3).window(3)).run(rank_code).unwrap();
    }
}

#[test]
fn the_comm_the_operator_and_the_layout_are_dropped_while_pending() {
    simulate(3, |comm| {
        let (layout, bonus) = (Layout::strided(0, 2, 1, 2), Box::new(100));
        let view = View::new(vec![1, -1, 2], layout.clone());
        std::mem::forget(census(&comm));
        let sum = comm.allreduce(view, op::commutative(move |a: i32, b| a + b + *bonus));
        drop((comm, layout));
        assert_eq!(sum.wait().unwrap().into_inner(), [203, -1, 206]);
    });
}

#[test]
fn a_repeated_allgather_keeps_no_stale_state() {
    under_each(Collective::Allgather, 2, Operator::Sum, |comm| {
        for round in [0, 10] {
            let (_, all) = comm.allgather(vec![round + comm.rank()], vec![-1; 2]).wait().unwrap();
            assert_eq!(all, [round, round + 1]);
        }
    });
}

#[test]
fn joining_digits_keeps_rank_order_at_every_root() {
    under_each(Collective::Reduce, 3, Operator::Ordered, |comm| {
        let join = |left: i32, right: i32| left * 10_i32.pow(right.ilog10() + 1) + right;
        for root in 0..3 {
            let joined =
                comm.reduce(root, vec![comm.rank() + 1], op::ordered(join)).wait().unwrap();
            assert_eq!(joined, [if comm.rank() == root { 123 } else { comm.rank() + 1 }]);
        }
    });
}

#[test]
fn a_sum_that_cancels_has_the_same_bits_on_every_rank() {
    under_each(Collective::Allreduce, 4, Operator::Sum, |comm| {
        let term = [1.0, 1e17, -1e17, 0.0_f64][comm.rank() as usize];
        let bits = comm.allreduce(vec![term], op::Sum).wait().unwrap()[0].to_bits();
        let comm = comm.with_algorithm("ring");
        assert_eq!(comm.allgather(vec![bits], vec![0; 4]).wait().unwrap().1, [bits; 4]);
    });
}

#[test]
#[should_panic(expected = "rank 1 gives up")]
fn a_rank_panics_while_another_awaits_a_barrier() {
    let _ = Simulator::new(2).run_async(async |comm| {
        assert!(comm.rank() == 0, "rank 1 gives up");
        comm.barrier().await.unwrap();
    });
}

#[test]
fn an_allreduce_of_two_lengths_names_both() {
    under_each(Collective::Allreduce, 2, Operator::Sum, |comm| {
        let sum = comm.allreduce(vec![1.0_f32; 2 - comm.rank() as usize], op::Sum);
        assert_fails(sum.wait(), ErrorKind::Mismatch, &["8 bytes", "4 bytes"]);
    });
}

#[test]
fn root_2_of_2_ranks_is_an_argument_error() {
    under_each(Collective::Broadcast, 2, Operator::Sum, |comm| {
        let before = sim::traffic().bytes;
        assert_fails(comm.broadcast(2, vec![0_u8; 9000]).wait(), ErrorKind::Argument, &["root 2"]);
        assert!(sim::traffic().bytes - before < 100, "more than the notice was sent");
    });
}

#[test]
fn a_timer_keeps_firing_beside_a_barrier() {
    let rank_code = |comm: Comm| {
        sim::sleep(comm.rank() as u32 * SECOND);
        let (mut barrier, mut firings) = (comm.barrier(), 0);
        while !block_on(barrier.timeout(10 * MILLISECOND)) {
            firings += 1;
        }
        barrier.wait().map(|()| firings).unwrap()
    };
    let firings = Simulator::new(2).run(rank_code).unwrap()[0];
    assert!((90..=100).contains(&firings), "{firings} firings in a virtual second");
}

#[test]
fn selection_has_no_cliff_and_no_silent_fallback() {
    let choose = |collective, ranks, forced| {
        let problem = Problem::new(collective, ranks).count(4);
        Selector::default().choose(&problem, forced).map(|choice| choice.algorithm())
    };
    let [below, at] = [127, 128].map(|ranks| choose(Collective::Broadcast, ranks, None).unwrap());
    assert_eq!(below, at);
    for forced in Algorithm::of(Collective::Broadcast) {
        for ranks in [127, 128] {
            let chosen = choose(Collective::Broadcast, ranks, Some(forced.name())).ok();
            assert_eq!(chosen, Case::of(forced, ranks).map(|_| forced));
        }
    }
}
