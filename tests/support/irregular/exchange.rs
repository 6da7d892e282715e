use std::time::Duration;

use collecta::exchange::{Exchanger, Mode, Sources};
use collecta::{Comm, Rank, sim};
use futures::TryStreamExt;
use futures::executor::block_on;

use super::{Pattern, peers_of};

pub const MODES: [Mode; 3] = [Mode::PointToPoint, Mode::Collective, Mode::Automatic];

/// An exchanger for each mode with each way to know the sources.
pub fn exchangers(comm: &Comm, sources: &[Rank]) -> Vec<Exchanger> {
    let ways = [Sources::Nbx, Sources::Allgather, Sources::Given(sources.to_vec())];
    let exchanger = |mode, way: &Sources| comm.exchanger().mode(mode).sources(way.clone());
    MODES.iter().flat_map(|&mode| ways.iter().map(move |way| exchanger(mode, way))).collect()
}

/// All are outstanding at once, so this also shows that they do not mix.
pub fn all_exchangers_agree(comm: &Comm, pattern: Pattern, max_pending: usize) {
    let (outgoing, expected) = (pattern.outgoing(comm), pattern.incoming(comm));
    let start = |exchanger: Exchanger| {
        let exchanger = exchanger.max_pending(max_pending);
        (exchanger.exchange(outgoing.clone()), exchanger)
    };
    let started: Vec<_> = exchangers(comm, &peers_of(&expected)).into_iter().map(start).collect();
    for (op, exchanger) in started {
        let exchanged = op.wait().unwrap();
        assert!(exchanged.messages == expected, "{pattern:?} by {exchanger:?}");
        assert_ne!(exchanged.mode, Mode::Automatic);
        if let Some(total) = exchanged.total_messages {
            assert_eq!(total, pattern.total_messages(comm.size()));
        }
    }
}

pub fn streams_and_serde_agree(comm: &Comm, pattern: Pattern) {
    let (outgoing, expected) = (pattern.outgoing(comm), pattern.incoming(comm));
    for exchanger in exchangers(comm, &peers_of(&expected)) {
        let serialized = exchanger.exchange_serialized(outgoing.clone());
        let streams =
            [exchanger.stream(outgoing.clone()), exchanger.stream_serialized(outgoing.clone())];
        for stream in streams {
            let mut arrived: Vec<_> = block_on(stream.try_collect()).unwrap();
            arrived.sort();
            assert!(arrived == expected, "{pattern:?} by {exchanger:?}");
        }
        assert!(serialized.wait().unwrap().messages == expected, "{pattern:?} by {exchanger:?}");
    }
}

/// 0→1 and then 2→1, with no barrier between, while rank 1 polls slowly. It needs 3 ranks.
pub fn rounds_do_not_cross(comm: &Comm) {
    let me = comm.rank();
    let rounds = [(0, vec![1]), (2, vec![2, 2])];
    let [first, second] = rounds
        .each_ref()
        .map(|&(from, _)| exchangers(comm, &Vec::from_iter((me == 1).then_some(from))));
    for exchangers in first.iter().zip(&second) {
        for (exchanger, (from, values)) in [exchangers.0, exchangers.1].into_iter().zip(&rounds) {
            let op = exchanger.exchange(Vec::from_iter((me == *from).then(|| (1, values.clone()))));
            while me == 1 && !op.is_done() {
                sim::sleep(Duration::from_millis(2));
            }
            let expected = Vec::from_iter((me == 1).then(|| (*from, values.clone())));
            assert_eq!(op.wait().unwrap().messages, expected, "{exchanger:?}");
        }
    }
}

/// It needs 4 ranks.
pub fn messages_arrive_on_both_sides_of_the_eager_limit(comm: &Comm) {
    let (me, pairs) = (comm.rank(), [(0, 1), (0, 2), (1, 3), (3, 1)]);
    for len in [8, 1 << 20] {
        let message = |from: Rank, to: Rank| vec![(10 * from + to) as u8; len];
        let sent = pairs.iter().filter(|&&(from, _)| from == me);
        let sent: Vec<_> = sent.map(|&(_, to)| (to, message(me, to))).collect();
        let expected = pairs.iter().filter(|&&(_, to)| to == me);
        let expected: Vec<_> = expected.map(|&(from, _)| (from, message(from, me))).collect();
        assert!(comm.exchange(sent.clone()).wait().unwrap() == expected);
        for exchanger in exchangers(comm, &peers_of(&expected)) {
            let exchanged = exchanger.max_pending(1).exchange(sent.clone()).wait().unwrap();
            assert!(exchanged.messages == expected, "{len} bytes");
        }
    }
}
