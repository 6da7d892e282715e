use collecta::ErrorKind::{Argument, Mismatch, Panic, TooLarge};
use collecta::InPlace;

use super::shuffle::all_to_all;
use super::{assert_fails, assert_usable, simulate, spread_from_rank_0};

#[test]
fn masks_that_disagree_fail_the_set_up_on_every_rank() {
    simulate(4, 4, |comm, _| {
        let mask = |owner, peer| (0..4).map(|rank| (comm.rank(), rank) == (owner, peer)).collect();
        let (outgoing, incoming, none): (Vec<_>, Vec<_>, _) = (mask(1, 2), mask(2, 1), [false; 4]);
        let cause = "rank 1's outgoing mask has rank 2, but rank 2's incoming mask lacks rank 1";
        assert_fails(comm.shuffle(&outgoing, &none).wait(), Mismatch, cause);
        let cause = "rank 1's outgoing mask lacks rank 2, but rank 2's incoming mask has rank 1";
        assert_fails(comm.shuffle(&none, &incoming).wait(), Mismatch, cause);

        let short = &none[usize::from(comm.rank() == 0)..];
        let kind = spread_from_rank_0(comm, Argument);
        assert_fails(
            comm.shuffle(&none, short).wait(),
            kind,
            "too few entries in the incoming mask",
        );
        comm.shuffle(&outgoing, &incoming).wait().unwrap();
    });
}

#[test]
fn bad_arguments_are_named() {
    simulate(1, 1, |comm, _| {
        let (linked, unlinked) =
            (all_to_all(comm), comm.shuffle(&[false], &[false]).wait().unwrap());
        let cases: [(_, _, &[usize], &[usize], _); 6] = [
            (&linked, [1, 1], &[], &[1], "too few send counts"),
            (&linked, [1, 1], &[1], &[1, 0], "too many receive counts"),
            (
                &linked,
                [2, 1],
                &[1],
                &[1],
                "the send buffer has 2 elements, but its counts add up to 1",
            ),
            (&linked, [1, 1], &[1], &[usize::MAX], "the receive buffer has 1 elements"),
            (&linked, [1, 2], &[1], &[2], "sends itself 1 elements, but expects 2"),
            (&unlinked, [1, 0], &[1], &[0], "elements to send to rank 0, but there is no such"),
        ];
        for (shuffle, [sent, received], send_counts, recv_counts, cause) in cases {
            let op = shuffle.alltoallv(vec![0; sent], vec![0; received], send_counts, recv_counts);
            assert_fails(op.wait(), Argument, cause);
        }
        assert_fails(linked.alltoallv(vec![0], InPlace, &[1], &[1]).wait(), Argument, "`InPlace`");

        let cases = [
            (&linked, 0, 1, Argument, "the capacity must be at least 1"),
            (&linked, usize::MAX, 1, TooLarge, "there is no memory"),
            (&linked, 1, 0, Argument, "too few outgoing iterators"),
            (&linked, 1, usize::MAX, Argument, "too many outgoing iterators"),
            (&unlinked, 1, 1, Argument, "elements to send to rank 0, but there is no such"),
        ];
        for (shuffle, capacity, iterators, kind, cause) in cases {
            let outgoing = std::iter::repeat_n(0..3, iterators);
            assert_fails(shuffle.passes(capacity, outgoing, (), |_, _, _| {}).wait(), kind, cause);
        }
    });
}

#[test]
fn ranks_that_disagree_on_a_count_or_the_capacity_fail() {
    simulate(2, 4, |comm, _| {
        let (shuffle, me) = (all_to_all(comm), comm.rank() as usize);
        for (sent, expected) in [(0, 1), (1, 0), (3, 2)] {
            let [send_counts, recv_counts] =
                [sent, expected].map(|count| if me == 0 { [0, count] } else { [count, 0] });
            let op =
                shuffle.alltoallv(vec![0_u8; sent], vec![0; expected], &send_counts, &recv_counts);
            assert_fails(op.wait(), Mismatch, &format!("sends {sent} bytes"));
        }
        let op = shuffle.passes(4 + me, [0..2, 0..2], (), |_, _, _| {});
        assert_fails(op.wait(), Mismatch, "called it with another");
        assert_usable(comm);
    });
}

#[test]
fn a_panic_in_a_pass_fails_the_peers_and_gives_back_the_state() {
    simulate(2, 2, |comm, _| {
        let me = comm.rank();
        let receive = move |parts: &mut usize, _, _: &[i32]| {
            *parts += 1;
            assert!(me != 0 || *parts < 3, "the third part");
        };
        let op = all_to_all(comm).passes(1, [0..100, 0..100], 0, receive);
        let (parts, result) = op.finish().wait();
        assert_fails(result, spread_from_rank_0(comm, Panic), "the third part");
        assert!(me != 0 || parts == 3);
    });
}
