//! Long messages as frames over MPI.

use collecta::{Engine, ErrorKind};

use crate::fixture::*;
use crate::interpose::{Fault, with_fault};
use crate::support::Job;

/// With no tags, long messages too travel as frames.
fn on_frames_only(ranks: usize, body: impl Fn(&collecta::Comm)) {
    Job::new().on_ranks(&[ranks], |universe| {
        let engine = Engine::builder().shared_memory(false).tags(0).build(universe).unwrap();
        body(&engine.attach(&universe.world()).unwrap());
    });
}

#[test]
fn frames_from_more_peers_than_there_are_receives_keep_their_order() {
    const BLOCK: usize = 3001;
    on_frames_only(18, |comm| {
        let block =
            |from: i32, to: i32| (0..BLOCK as i32).map(move |at| ((from * 18 + to) << 16) + at);
        let (me, all) = (comm.rank(), 0..comm.size());
        let send = Vec::from_iter(all.clone().flat_map(|to| block(me, to)));
        let swaps = [(); 3].map(|()| comm.alltoall(send.clone(), vec![0; send.len()]));
        for swap in swaps {
            let received = swap.wait().unwrap().1;
            assert!(received.into_iter().eq(all.clone().flat_map(|from| block(from, me))));
        }
    });
}

#[test]
fn a_frame_that_is_lost_mixes_no_messages_and_fails_no_later_operation() {
    const LEN: usize = 1_100_000;
    on_frames_only(2, |comm| {
        let mut failures = 0;
        for spared in (0..32).map(|step| 9 * step) {
            let given = |value| vec![if comm.rank() == 0 { value } else { 0_u8 }; LEN];
            let broadcasts = [1, 2].map(|value| (value, comm.broadcast(0, given(value))));
            let fault = (comm.rank() == 0).then_some(Fault::LaterSend(spared));
            for (value, result) in
                with_fault(fault, || broadcasts.map(|(value, op)| (value, op.wait())))
            {
                failures += usize::from(result.is_err());
                match result {
                    Ok(data) => {
                        assert!(data == vec![value; LEN], "wrong data after {spared} sends")
                    }
                    failed => assert_fails(
                        failed,
                        &[ErrorKind::Transport, ErrorKind::PeerFailed],
                        &["MPI_Isend"],
                    ),
                }
            }
            assert_usable(comm);
        }
        assert!(failures > 0);
    });
}
