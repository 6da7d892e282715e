//! Each threshold of the `mpich` rules, from both sides.

use collecta::algorithms::Collective::*;
use collecta::algorithms::{Counts, Problem};
use collecta::select::Rules;

use crate::{call, chosen, spread};

#[track_caller]
fn expect(algorithm: &str, problem: Problem) {
    assert_eq!(chosen(&Rules::mpich(), &problem), algorithm, "{problem}");
}

#[test]
fn allreduce() {
    expect("two-level", spread(call(Allreduce, 4, 8), 2));
    expect("recursive-doubling", spread(call(Allreduce, 4, 8), 2).commutative(false));
    expect("recursive-doubling", spread(call(Allreduce, 4, 8), 1));
    expect("recursive-doubling", call(Allreduce, 4, 2048));
    expect("rabenseifner", call(Allreduce, 4, 2049));
    expect("recursive-doubling", call(Allreduce, 4, 2049).commutative(false));
    expect("recursive-doubling", call(Allreduce, 13, 7).element_size(1024));
    expect("rabenseifner", call(Allreduce, 13, 8).element_size(1024));
}

#[test]
fn alltoall() {
    expect("bruck", call(Alltoall, 8, 255));
    expect("scattered", call(Alltoall, 8, 256));
    expect("scattered", call(Alltoall, 7, 255));
    expect("scattered", call(Alltoall, 8, 32767));
    expect("pairwise", call(Alltoall, 8, 32768));
    expect("shuffle", call(Alltoall, 6, 32768));
    expect("shuffle", call(Alltoall, 7, 32768));
}

#[test]
fn broadcast() {
    expect("two-level", spread(call(Broadcast, 6, 8), 3));
    expect("binomial", spread(call(Broadcast, 7, 8), 3));
    expect("binomial", spread(call(Broadcast, 6, 8), 1));
    expect("binomial", call(Broadcast, 10, 12287));
    expect("scatter-doubling-allgather", call(Broadcast, 10, 12288));
    expect("binomial", call(Broadcast, 8, 1 << 30));
    expect("scatter-ring-allgather", call(Broadcast, 9, 12288));
    expect("scatter-doubling-allgather", call(Broadcast, 10, 524287));
    expect("scatter-ring-allgather", call(Broadcast, 10, 524288));
}

#[test]
fn reduce() {
    expect("two-level", spread(call(Reduce, 4, 8), 2));
    expect("binomial", spread(call(Reduce, 4, 8), 2).commutative(false));
    expect("binomial", spread(call(Reduce, 4, 8), 1));
    expect("binomial", call(Reduce, 13, 7).element_size(1024));
    expect("scatter-gather", call(Reduce, 13, 8).element_size(1024));
    expect("binomial", call(Reduce, 4, 2047));
    expect("scatter-gather", call(Reduce, 4, 2048));
    expect("binomial", call(Reduce, 4, 2048).commutative(false));
}

#[test]
fn reduce_scatter() {
    let uneven =
        |counts: [usize; 2]| call(ReduceScatter, 2, 0).counts(Counts::PerRank(counts.into()));
    expect("recursive-doubling", uneven([524287, 1]).element_size(8));
    expect("pairwise", uneven([524288, 1]));
    expect("noncommutative", uneven([5, 5]).commutative(false));
    expect("recursive-doubling", uneven([5, 6]).commutative(false));
    for collective in [ReduceScatter, ReduceScatterBlock] {
        expect("recursive-doubling", call(collective, 4, 131072));
        expect("pairwise", call(collective, 4, 131073));
        expect("noncommutative", call(collective, 4, 131073).commutative(false));
        expect("recursive-doubling", call(collective, 6, 131073).commutative(false));
    }
}

#[test]
fn allgather() {
    for collective in [Allgather, Allgatherv] {
        expect("recursive-doubling", call(collective, 4, 131071));
        expect("ring", call(collective, 4, 131072));
        expect("bruck", call(collective, 5, 16384));
        expect("ring", call(collective, 5, 16385));
    }
    let total = |size| call(Allgatherv, 3, 0).counts(Counts::PerRank([0, size, 0].into()));
    expect("bruck", total(81920));
    expect("ring", total(81921));
}

#[test]
fn collectives_with_one_rule() {
    let only = [
        (Barrier, "dissemination"),
        (Alltoallv, "scattered"),
        (Gather, "binomial"),
        (Scatter, "binomial"),
    ];
    for (collective, algorithm) in only {
        expect(algorithm, call(collective, 2, 1));
        expect(algorithm, spread(call(collective, 12, 1 << 24), 4));
    }
}
