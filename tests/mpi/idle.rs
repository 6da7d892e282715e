//! With nothing outstanding, `progress` calls neither MPI nor the kernel.
#![allow(unsafe_code)]

use std::ffi::c_int;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use collecta::Engine;
use libc::{BPF_ABS, BPF_JEQ, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W};
use mpi::Threading;
use mpi::traits::*;

use crate::fixture::{assert_usable, attach_world, both_paths};
use crate::interpose::count_calls;

fn poll_idly(engine: &Engine) {
    for _ in 0..10_000 {
        assert!(matches!(engine.progress().outstanding, Ok(0)));
    }
}

/// Runs `body` on a thread whose system calls the kernel turns into signals, and counts those.
fn count_system_calls(body: impl FnOnce() + Send + 'static) -> usize {
    const UNKNOWN: usize = usize::MAX;
    static TRAPPED: AtomicUsize = AtomicUsize::new(0);
    static RESULT: AtomicUsize = AtomicUsize::new(UNKNOWN);
    extern "C" fn count(_signal: c_int) {
        TRAPPED.fetch_add(1, SeqCst);
    }

    let instruction = |code: u32, k, jt| libc::sock_filter { code: code as u16, jt, jf: 0, k };
    let mut filter = [
        instruction(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        instruction(BPF_JMP | BPF_JEQ | BPF_K, libc::SYS_rt_sigreturn as u32, 2),
        instruction(BPF_JMP | BPF_JEQ | BPF_K, libc::SYS_exit as u32, 1),
        instruction(BPF_RET | BPF_K, libc::SECCOMP_RET_TRAP, 0),
        instruction(BPF_RET | BPF_K, libc::SECCOMP_RET_ALLOW, 0),
    ];
    RESULT.store(UNKNOWN, SeqCst);
    let counting = thread::spawn(move || {
        let program = libc::sock_fprog { len: filter.len() as u16, filter: filter.as_mut_ptr() };
        // SAFETY: the handler only counts, and the kernel copies the program. The filter cannot be
        // lifted, so the thread ends by the one call left to it; nothing borrows from its stack.
        unsafe {
            libc::signal(libc::SIGSYS, count as extern "C" fn(c_int) as libc::sighandler_t);
            assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1_u64, 0_u64, 0_u64, 0_u64), 0);
            let mode = u64::from(libc::SECCOMP_MODE_FILTER);
            assert_eq!(libc::prctl(libc::PR_SET_SECCOMP, mode, &raw const program), 0);
            body();
            RESULT.store(TRAPPED.swap(0, SeqCst), SeqCst);
            libc::syscall(libc::SYS_exit, 0);
        }
    });
    while RESULT.load(SeqCst) == UNKNOWN {
        assert!(!counting.is_finished(), "the kernel refused the filter");
        thread::sleep(Duration::from_millis(1));
    }
    RESULT.load(SeqCst)
}

#[test]
fn progress_with_nothing_outstanding_calls_nothing() {
    for job in both_paths() {
        job.threading(Threading::Multiple).on_ranks(&[2], |universe| {
            let comm = attach_world(universe);
            let engine = comm.engine().clone();

            // Both counters do count.
            let barrier = (comm.rank() == 0).then(|| comm.barrier());
            if barrier.is_some() {
                assert!(count_calls(|| (0..100).for_each(|_| drop(engine.progress()))) > 0);
            }
            universe.world().barrier();
            barrier.unwrap_or_else(|| comm.barrier()).wait().unwrap();
            assert_eq!(count_system_calls(thread::yield_now), 1);

            assert_usable(&comm);
            assert_eq!(count_calls(|| poll_idly(&engine)), 0);
            assert_eq!(count_system_calls(move || poll_idly(&engine)), 0);
        });
    }
}
