//! Frames that travel together as one MPI message.

use collecta::{Engine, ErrorKind};

use crate::fixture::*;
use crate::interpose::{Fault, count_sends, with_fault};
use crate::support::Job;

/// With no tags, long messages too travel as frames of 8 KiB.
fn on_frames_only(ranks: usize, body: impl Fn(&collecta::Comm)) {
    Job::new().on_ranks(&[ranks], |universe| {
        let engine = Engine::builder().shared_memory(false).tags(0).build(universe).unwrap();
        body(&engine.attach(&universe.world()).unwrap());
    });
}

#[test]
fn a_long_message_takes_far_fewer_sends_than_frames() {
    on_frames_only(2, |comm| {
        let (data, frames) = (Vec::from_iter(0..100_001_u64), 100_001 * 8 / (8 << 10));
        let given = if comm.rank() == 0 { data.clone() } else { vec![0; data.len()] };
        let sends = count_sends(|| assert!(comm.broadcast(0, given).wait().unwrap() == data));
        assert!(sends < frames / 3, "{sends} sends for {frames} frames");
    });
}

#[test]
fn frames_for_more_peers_than_have_open_parcels_keep_their_order() {
    const BLOCK: usize = 3001;
    on_frames_only(10, |comm| {
        let block =
            |from: i32, to: i32| (0..BLOCK as i32).map(move |at| ((from * 10 + to) << 16) + at);
        let (me, all) = (comm.rank(), 0..comm.size());
        let send = Vec::from_iter(all.clone().flat_map(|to| block(me, to)));
        let swaps = [(); 3].map(|()| comm.alltoall(send.clone(), vec![0; send.len()]));
        for swap in swaps {
            let received = swap.wait().unwrap().1;
            assert!(received.into_iter().eq(all.clone().flat_map(|from| block(from, me))));
        }
    });
}

/// One of the parcels holds the end of the first message and the start of the second.
#[test]
fn a_parcel_that_is_lost_mixes_no_messages_and_fails_no_later_operation() {
    const LEN: usize = 1_100_000;
    on_frames_only(2, |comm| {
        let mut failures = 0;
        for spared in 0..32 {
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
