//! The classic mistakes, each made by rank 1, with `COLLECTA_CHECK` on and off.

use collecta::{Comm, Error, ErrorKind, op};

use crate::fixture::*;

/// How the ranks' calls differ.
struct Mistake {
    /// What a check shows of the two sides.
    sides: [&'static str; 2],
    /// Makes the calls, on memory that has guards round it.
    make: fn(&Comm, bool, &mut [u64]) -> Result<(), Error>,
}

fn sum(comm: &Comm, data: &mut [u64]) -> Result<(), Error> {
    comm.engine().scope(|scope| comm.allreduce(scope.lend(data), op::Sum).wait().map(drop))
}

fn broadcast(comm: &Comm, root: i32, data: &mut [u64]) -> Result<(), Error> {
    comm.engine().scope(|scope| comm.broadcast(root, scope.lend(data)).wait().map(drop))
}

const MISTAKES: &[Mistake] = &[
    Mistake {
        sides: ["broadcast(root 0)", "broadcast(root 1)"],
        make: |comm, errs, data| broadcast(comm, errs.into(), data),
    },
    // Ranks 0 and 1 each wait for the other, so no message shows the mistake.
    Mistake {
        sides: ["broadcast(root 0)", "broadcast(root 1)"],
        make: |comm, errs, data| broadcast(comm, (!errs).into(), data),
    },
    Mistake {
        sides: ["of 1 u64 (8 bytes)", "of 6 u64 (48 bytes)"],
        make: |comm, errs, data| sum(comm, &mut data[..if errs { 1 } else { SHORT }]),
    },
    Mistake {
        sides: ["of 1 u64 (8 bytes)", "broadcast(root 0)"],
        make: |comm, errs, data| broadcast(comm, 0, if errs { &mut data[..1] } else { data }),
    },
    Mistake {
        sides: [" u64 ", " u32 "],
        make: |comm, errs, data| match errs {
            true => comm.allreduce(vec![1_u32; 2 * data.len()], op::Sum).wait().map(drop),
            false => sum(comm, data),
        },
    },
    Mistake {
        sides: [" u64 ", " f64 "],
        make: |comm, errs, data| match errs {
            true => comm.allreduce(vec![0.0; data.len()], op::Sum).wait().map(drop),
            false => sum(comm, data),
        },
    },
    Mistake {
        sides: ["with sum", "with max"],
        make: |comm, errs, data| match errs {
            true => comm.allreduce(data.to_vec(), op::Max).wait().map(drop),
            false => sum(comm, data),
        },
    },
    Mistake {
        sides: ["\"energy\"", "\"mass\""],
        make: |comm, errs, data| sum(&comm.with_label(if errs { "mass" } else { "energy" }), data),
    },
    // Two collectives swapped.
    Mistake {
        sides: ["#0 allreduce", "#0 broadcast"],
        make: |comm, errs, data| match errs {
            true => broadcast(comm, 0, data).and(sum(comm, data)),
            false => sum(comm, data).and(broadcast(comm, 0, data)),
        },
    },
    // A skipped call.
    Mistake {
        sides: ["#0 allreduce", "#0 barrier"],
        make: |comm, errs, data| {
            if errs { Ok(()) } else { sum(comm, data) }.and(comm.barrier().wait())
        },
    },
];

pub fn make_each_mistake(world: &Comm, checked: bool) {
    for (mistake, len) in MISTAKES.iter().flat_map(|mistake| [(mistake, SHORT), (mistake, LONG)]) {
        let result =
            guarded(len, |data| (mistake.make)(&world.duplicate(), world.rank() == 1, data));
        // A message from every peer comes after any stray of theirs, which a drain then returns.
        let blocks = || vec![0_u8; world.size() as usize];
        world.with_algorithm("scattered").alltoall(blocks(), blocks()).wait().unwrap();
        let result = result.and(world.engine().drain());
        if checked {
            assert_fails(result, &[ErrorKind::Mismatch], &mistake.sides);
        } else {
            println!("{result:?}");
            let noticed = world.allreduce(vec![u8::from(result.is_err())], op::Max).wait().unwrap();
            assert_eq!(noticed, [1], "nobody noticed {:?}", mistake.sides);
        }
    }
    an_operator_panics(world);
    assert_usable(world);
}

fn an_operator_panics(comm: &Comm) {
    let errs = comm.rank() == 1;
    for len in [SHORT, LONG] {
        let add =
            op::commutative(move |a: u64, b: u64| if errs { panic!("overflow") } else { a + b });
        // In a ring every rank's result depends on every rank's operator.
        let result = comm.with_algorithm("ring").allreduce(addends(comm, len), add).wait();
        let kind = if errs { ErrorKind::Panic } else { ErrorKind::PeerFailed };
        let place = if errs { "allreduce" } else { "failed on rank 1" };
        assert_fails(result.map(drop), &[kind], &[place, "the operator panicked: overflow"]);
    }
}

fn unequal_counts_and_a_bad_root_are_named(comm: &Comm) {
    let unequal = comm.allreduce(vec![1.0_f32; if comm.rank() == 1 { 1 } else { 2 }], op::Sum);
    assert_fails(unequal.wait(), &[ErrorKind::Mismatch], &["8 bytes", "4 bytes"]);
    let rootless = comm.broadcast(3, vec![comm.rank()]).finish().wait();
    assert_eq!(rootless.0, [comm.rank()]);
    assert_fails(rootless.1, &[ErrorKind::Argument], &["root 3 is not one of the 3 ranks"]);
}

fn run_all(checked: bool) {
    for job in both_paths() {
        // A short stall time also makes a rank ask its peers sooner.
        let job = job.env("COLLECTA_STALL", "0.2");
        job.env("COLLECTA_CHECK", if checked { "1" } else { "0" }).on_ranks(&[3], |universe| {
            let comm = attach_world(universe);
            make_each_mistake(&comm, checked);
            unequal_counts_and_a_bad_root_are_named(&comm);
            if comm.rank() == 1 {
                return;
            }
            let kinds = [ErrorKind::PeerGone, ErrorKind::PeerFailed];
            let abandoned = start_sum(&comm, LONG).wait().map(drop);
            assert_fails(abandoned, &kinds, &["allreduce", "rank 1 has shut down without joining"]);
        });
    }
}

#[test]
fn with_checking_every_rank_names_both_sides() {
    run_all(true);
}

#[test]
fn without_checking_nothing_hangs_or_corrupts_memory() {
    run_all(false);
}
