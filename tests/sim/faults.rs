//! One scenario, with each transport call going wrong in turn and each handle given up at each point.

use std::mem::forget;

use collecta::algorithms::Collective::*;
use collecta::sim::{self, Fault, Simulator};
use collecta::{Comm, Engine, Error, ErrorKind};
use futures::FutureExt;
use futures::executor::block_on;
use futures::future::{LocalBoxFuture, try_join_all};

use crate::model::{Buffers, Case, Operator};
use crate::rig::*;

const RANKS: usize = 3;
/// The place in the scenario of the operation whose owners are counted.
const TRACKED: usize = 0;

/// An operation that panics on a wrong result.
type Checked = LocalBoxFuture<'static, Result<(), Error>>;

/// Starts mixed operations on two communicators.
fn scenario(comm: &Comm, tracked: &Tracked) -> Vec<Checked> {
    let (other, case) = (comm.duplicate(), |collective| Case::new(collective, RANKS));
    let cases = [
        (comm, Case { count: 20, root: 1, buffers: Buffers::Strided, ..case(Broadcast) }),
        (&other, Case { count: 9, uneven: true, in_place: true, ..case(Alltoallv) }),
        (comm, Case { count: 1, ..case(Allreduce) }),
        (&other, Case { count: 12, operator: Operator::Ordered, ..case(Scan) }),
        (comm, case(Barrier)),
    ];
    let counted = tracked
        .start(comm)
        .map(|result| result.map(|(_, block)| assert_eq!(block, [RANKS as i32; Tracked::BLOCK])));
    let message_of = |rank: i32| vec![rank; 30];
    let [previous, next] = [2, 1].map(|step| (comm.rank() + step) % RANKS as i32);
    let exchanged = other.exchange(vec![(next, message_of(comm.rank()))]).map(move |result| {
        result.map(|received| assert_eq!(received, [(previous, message_of(previous))]))
    });
    let mut started = vec![counted.boxed_local(), exchanged.boxed_local()];
    started.extend(cases.map(|(comm, case)| case.start(comm).boxed_local()));
    started
}

/// With a window so small that some operations are queued, and with no lanes, where no fault strikes.
fn jobs(seeds: u64) -> impl Iterator<Item = Simulator> {
    let plain = |simulator: Simulator| simulator.shared_memory(false).tight_limits(false);
    simulators(RANKS, seeds).map(plain).map(|job| job.engine(Engine::builder().window(2)))
}

/// Each rank's errors, and its count of transport calls.
fn play(simulator: &Simulator) -> Result<Vec<(Vec<Error>, usize)>, Error> {
    let tracked = Tracked::new(RANKS);
    let ended = simulator.run(|comm| {
        let started = scenario(&comm, &tracked);
        let unreceived = comm.engine().drain();
        let results = started.into_iter().map(block_on).chain([unreceived]);
        (results.filter_map(Result::err).collect(), sim::traffic().calls)
    });
    assert_eq!(tracked.owners(), [0, 0], "under {simulator:?}");
    ended
}

/// The errors of all the runs in which one call of the scenario, or of the shutdown, has this fault.
fn errors_under(fault: Fault, seeds: u64) -> Vec<Error> {
    let mut errors = Vec::new();
    for (seed, simulator) in jobs(seeds).enumerate() {
        for (rank, (unprovoked, calls)) in play(&simulator).unwrap().into_iter().enumerate() {
            assert!(unprovoked.is_empty(), "{unprovoked:?}");
            for call in 0..calls + 4 {
                let replay = format!("{fault:?} in call {call} of rank {rank}, seed {seed}");
                let ended = play(&simulator.clone().fault(rank, call, fault));
                let ended = ended.unwrap_or_else(|error| panic!("{error}: {replay}"));
                for error in ended.into_iter().flat_map(|(errors, _)| errors) {
                    let is_fair =
                        matches!(error.kind(), ErrorKind::Transport | ErrorKind::PeerFailed)
                            && error.to_string().contains("injected");
                    assert!(is_fair, "{error:?}: {replay}");
                    errors.push(error);
                }
            }
        }
    }
    errors
}

#[test]
fn a_refused_transport_call_fails_operations_and_never_hangs_them() {
    assert!(!errors_under(Fault::Refuse, 2).is_empty());
}

#[test]
fn a_failed_transfer_is_an_error_naming_the_collective_step_and_peer() {
    let errors = errors_under(Fault::FailLater, 4);
    let own = errors.iter().filter(|error| error.kind() == ErrorKind::Transport);
    let texts = Vec::from_iter(own.map(Error::to_string));
    assert!(texts.iter().all(|text| text.starts_with('#')), "{texts:?}");
    for words in [["broadcast(root 1): step", "to rank"], ["scan: step", "from rank"]] {
        assert!(texts.iter().any(|text| words.iter().all(|word| text.contains(word))), "{words:?}");
    }
}

#[test]
fn a_delayed_transport_call_fails_nothing() {
    let errors = errors_under(Fault::Delay, 1);
    assert!(errors.is_empty(), "{errors:?}");
}

fn poll_until_something_happens(engine: &Engine) {
    let before = sim::traffic();
    while engine.progress().outstanding.unwrap() > 0 && sim::traffic() == before {}
}

/// One rank drops or forgets a handle after so many polls: an operation, or past those its `Comm`
/// and its `Engine`. Returns whether anything was outstanding then.
fn give_up(simulator: &Simulator, rank: i32, polls: usize, handle: usize, forgets: bool) -> bool {
    let tracked = Tracked::new(RANKS);
    let rank_code = |comm: Comm| {
        let mut started = scenario(&comm, &tracked);
        let (engine, mut outstanding) = (comm.engine().clone(), false);
        if comm.rank() == rank {
            (0..polls).for_each(|_| poll_until_something_happens(&engine));
            outstanding = !engine.pending().is_empty();
            let given_up: Box<dyn std::any::Any> = if handle < started.len() {
                Box::new(started.remove(handle))
            } else {
                Box::new((comm, engine))
            };
            if forgets { forget(given_up) } else { drop(given_up) }
        } else {
            engine.drain().unwrap();
        }
        block_on(try_join_all(started)).unwrap();
        outstanding
    };
    let outstanding = simulator.run(rank_code).unwrap().contains(&true);
    assert_eq!(tracked.owners(), [usize::from(forgets && handle == TRACKED), 0]);
    outstanding
}

#[test]
fn each_handle_can_be_dropped_or_forgotten_at_each_point() {
    let count = |comm| scenario(&comm, &Tracked::new(RANKS)).len();
    let operations = Simulator::new(RANKS).run(count).unwrap()[0];
    let ways = (0..=operations).flat_map(|handle| [(handle, false), (handle, true)]);
    for (((handle, forgets), simulator), rank) in ways.zip(jobs(u64::MAX)).zip((0..3).cycle()) {
        let busy = |&polls: &usize| give_up(&simulator, rank, polls, handle, forgets);
        assert!((0..).take_while(busy).count() > 3);
    }
}
