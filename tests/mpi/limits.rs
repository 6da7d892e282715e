//! The longest messages, the most operations, and messages that do not fit.

use collecta::schedule::{Action, Builder, Source, Target};
use collecta::{Comm, ErrorKind, Hooks, InPlace, op};
use mpi::traits::CommunicatorCollectives;

use crate::fixture::{assert_fails, assert_usable, guarded, on_both_paths};

/// Page faults would otherwise take most of the test's time.
#[allow(unsafe_code)]
fn ask_for_huge_pages(data: &mut [i32]) {
    let skipped = data.as_ptr().align_offset(2 << 20);
    let pages = &mut data[skipped..];
    // SAFETY: the advice leaves the contents alone, and may be refused.
    unsafe { libc::madvise(pages.as_mut_ptr().cast(), size_of_val(pages), libc::MADV_HUGEPAGE) };
}

#[test]
fn a_broadcast_of_two_gibibytes_arrives_whole() {
    on_both_paths(2, |_, comm| {
        let mut data = vec![0_i32; 1 << 29];
        ask_for_huge_pages(&mut data);
        // On two ranks the binomial tree sends it all as one message.
        for (root, comm) in [(0, comm.clone()), (1, comm.with_algorithm("binomial"))] {
            // Of a prime length, so that a piece in the wrong place shows.
            let pattern = Vec::from_iter(root + 1..=root + 100_003);
            if comm.rank() == root {
                for piece in data.chunks_mut(pattern.len()) {
                    piece.copy_from_slice(&pattern[..piece.len()]);
                }
            }
            data = comm.broadcast(root, data).wait().unwrap();
            assert_eq!(data.len(), 1 << 29);
            assert!(data.chunks(pattern.len()).all(|piece| pattern.starts_with(piece)));
        }
    });
}

#[test]
fn fifty_thousand_outstanding_allreduces_give_their_own_results() {
    on_both_paths(2, |universe, comm| {
        let start = |number| comm.allreduce(vec![number, i64::from(comm.rank())], op::Sum);
        // Rank 1 holds back, so that none of rank 0's can end before the last has started.
        if comm.rank() == 1 {
            universe.world().barrier();
        }
        let sums = Vec::from_iter((0..50_000).map(start));
        if comm.rank() == 0 {
            assert_eq!(comm.engine().progress().outstanding.unwrap(), 50_000);
            universe.world().barrier();
        }
        for (number, sum) in sums.into_iter().enumerate().rev() {
            assert_eq!(sum.wait().unwrap(), [2 * number as i64, 1]);
        }
    });
}

#[test]
fn a_message_longer_than_its_receive_writes_nothing_outside() {
    on_both_paths(2, |_, comm| overrun_receives(comm));
}

pub fn overrun_receives(comm: &Comm) {
    // Open MPI's own receive overruns from 4,041 bytes up.
    for bytes in [16, 4048, 64 << 10, 1 << 20] {
        let len = if comm.rank() == 0 { bytes / 8 } else { 1 };
        for target in [Some(Target::Exact as fn(_) -> _), Some(Target::AtMost), None] {
            let result = guarded(len, |slice| {
                comm.engine().scope(|scope| {
                    let Some(target) = target else {
                        return comm.broadcast(0, scope.lend(slice)).wait().map(drop);
                    };
                    let mut builder = Builder::new(comm.rank() as usize, 2).element_size(8);
                    let data = builder.output(8 * len);
                    match comm.rank() {
                        0 => builder.send(1, data),
                        _ => {
                            builder.push(Action::Recv { from: Source::Rank(0), into: target(data) })
                        }
                    };
                    let schedule = builder.finish();
                    comm.run(&schedule, InPlace, scope.lend(slice), Hooks::new()).wait().map(drop)
                })
            });
            if comm.rank() == 1 {
                assert_fails(
                    result,
                    &[ErrorKind::Mismatch],
                    &[&format!("{bytes} bytes"), " 8 bytes"],
                );
            }
        }
    }
    assert_usable(comm);
}
