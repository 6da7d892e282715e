use collecta::ErrorKind::{Argument, Codec, Mismatch, TooLarge};
use collecta::exchange::{Exchanger, Mode, Sources};
use collecta::{Comm, Rank};
use futures::executor::block_on_stream;
use serde::{Serialize, Serializer};

use super::irregular::{MODES, exchangers};
use super::{assert_fails, assert_usable, simulate, spread_from_rank_0};

fn empty_for(ranks: &[Rank]) -> Vec<(Rank, Vec<u8>)> {
    ranks.iter().map(|&rank| (rank, Vec::new())).collect()
}

#[test]
fn a_bad_destination_fails_the_ranks_that_wait() {
    let cases: [(&[Rank], _); 4] = [
        (&[1, 3], "destination 3 is not one of the 3 ranks"),
        (&[-1], "destination -1 is not one of the 3 ranks"),
        (&[1, 2, 1], "destination 1 is named twice"),
        (&[0, 0], "destination 0 is named twice"),
    ];
    simulate(3, 2, |comm, _| {
        for exchanger in exchangers(comm, &[0]) {
            for (destinations, cause) in cases {
                let messages = empty_for(if comm.rank() == 0 { destinations } else { &[] });
                let result = exchanger.exchange(messages).wait();
                assert_fails(result, spread_from_rank_0(comm, Argument), cause);
            }
        }
        assert_usable(comm);
    });
}

#[test]
fn bad_options_are_argument_errors() {
    simulate(1, 1, |comm, _| {
        let refuses = |exchanger: Exchanger, destinations, cause| {
            assert_fails(exchanger.exchange(empty_for(destinations)).wait(), Argument, cause);
        };
        let given = |sources: &[Rank]| comm.exchanger().sources(Sources::Given(sources.to_vec()));
        refuses(comm.exchanger().max_pending(0), &[], "max_pending must be at least 1");
        refuses(given(&[1]), &[], "source 1 is not one of the 1 ranks");
        refuses(given(&[0, 0]), &[0], "source 0 is named twice");
        refuses(given(&[0]), &[], "does not send to itself");
        refuses(given(&[]), &[0], "is not among its own sources");
        refuses(comm.with_algorithm("ring").exchanger(), &[], "\"ring\" cannot be forced");
        assert_fails(comm.exchange(vec![(0, vec![()])]).wait(), Argument, "has no size");
    });
}

#[test]
fn ranks_with_different_options_all_fail() {
    fn swap(comm: &Comm, exchanger: &Exchanger) -> Result<(), collecta::Error> {
        exchanger.exchange(empty_for(&[1 - comm.rank()])).wait().map(drop)
    }
    simulate(2, 2, |comm, _| {
        let all = exchangers(comm, &[1 - comm.rank()]);
        for first in 0..all.len() {
            for second in (0..all.len()).filter(|&second| second != first) {
                let own = &all[[first, second][comm.rank() as usize]];
                assert_fails(swap(comm, own), Mismatch, "called it with another");
            }
            let own = &all[first];
            let [wide, serialized] = match comm.rank() {
                0 => [swap(comm, own), swap(comm, own)],
                _ => [
                    own.exchange(vec![(0, vec![1_u64])]).wait().map(drop),
                    own.exchange_serialized(vec![(0, 1_u8)]).wait().map(drop),
                ],
            };
            assert_fails(wide, Mismatch, "exchange of u64");
            assert_fails(serialized, Mismatch, "called it with another");
        }
        assert_usable(comm);
    });
}

#[test]
fn wrong_sources_are_an_error() {
    simulate(2, 1, |comm, _| {
        // Rank 1 sends to rank 0 or not, and rank 0 believes the opposite.
        let attempt = |mode, sends: bool| {
            let sources = Vec::from_iter((comm.rank() == 0 && !sends).then_some(1));
            let exchanger = comm.exchanger().mode(mode).sources(Sources::Given(sources));
            let messages = Vec::from_iter((comm.rank() == 1 && sends).then(|| (0, vec![1_u8])));
            exchanger.exchange(messages).wait()
        };
        assert_fails(attempt(Mode::Collective, true), Mismatch, "is not among its sources");
        let (unsent, unexpected) =
            (attempt(Mode::Collective, false), attempt(Mode::PointToPoint, true));
        match comm.rank() {
            0 => assert_fails(
                unsent,
                Mismatch,
                "rank 1 is a source of this rank, but sends it nothing",
            ),
            _ => assert_fails(unexpected, Mismatch, "rank 1 sent"),
        }
        comm.barrier().wait().unwrap();
        // Rank 0 may have finished before the message came, and then hears of it here.
        let _ = comm.engine().drain();
    });
}

#[test]
fn a_message_above_the_limit_is_refused_before_it_is_allocated() {
    const LIMIT: usize = 1 << 20;
    simulate(2, 2, |comm, _| {
        let sources = Vec::from_iter((comm.rank() == 0).then_some(1));
        for exchanger in exchangers(comm, &sources) {
            let attempt = |limit, len| {
                let messages = Vec::from_iter((comm.rank() == 1).then(|| (0, vec![0_u8; len])));
                exchanger.clone().size_limit(limit).exchange(messages).wait().map(drop)
            };
            let allocated = allocation_counter::measure(|| {
                let cause = "from rank 1 has 1048577 bytes, above the size limit of 1048576";
                assert_fails(attempt(LIMIT, LIMIT + 1), spread_from_rank_0(comm, TooLarge), cause);
            });
            assert_eq!(allocated.bytes_total > LIMIT as u64, comm.rank() == 1);
            attempt(100, 100).unwrap();
        }
    });
}

#[test]
fn a_message_that_does_not_decode_names_its_source() {
    /// It is written as these bytes, and read as one `bool`.
    #[derive(Debug, PartialEq, serde::Deserialize)]
    #[serde(from = "bool")]
    struct Lopsided(Vec<u8>);
    impl From<bool> for Lopsided {
        fn from(truth: bool) -> Self {
            Self(vec![truth.into()])
        }
    }
    impl Serialize for Lopsided {
        fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
            match self.0[..] {
                [first, second] => (first, second).serialize(serializer),
                _ => self.0[0].serialize(serializer),
            }
        }
    }
    simulate(3, 1, |comm, _| {
        for mode in MODES {
            let exchanger = comm.exchanger().mode(mode);
            let bad = match comm.rank() {
                0 => {
                    let collected = exchanger.exchange_serialized::<Lopsided>(vec![]).wait();
                    assert_fails(collected, Codec, "from rank 1 does not decode as sim::");
                    let stream = exchanger.stream_serialized(vec![(0, Lopsided::from(true))]);
                    let mut items: Vec<_> = block_on_stream(stream).collect();
                    items.sort_by_key(|item| item.as_ref().err().map(ToString::to_string));
                    let [own, first, second] = items.try_into().unwrap();
                    assert_eq!(own.unwrap(), (0, true.into()));
                    assert_fails(first, Codec, "from rank 1 does not decode");
                    assert_fails(second, Codec, "Lopsided: 1 of its 2 bytes");
                    continue;
                }
                1 => [7_u8, 0],
                _ => [1, 1],
            };
            for _ in 0..2 {
                exchanger.exchange_serialized(vec![(0, Lopsided(bad.into()))]).wait().unwrap();
            }
        }
    });
}

#[test]
fn a_message_that_does_not_encode_fails_the_stream_on_every_rank() {
    #[derive(Debug, serde::Deserialize)]
    struct Secret;
    impl Serialize for Secret {
        fn serialize<S: Serializer>(&self, _: S) -> Result<S::Ok, S::Error> {
            Err(serde::ser::Error::custom("it is secret"))
        }
    }
    simulate(2, 2, |comm, _| {
        let messages = Vec::from_iter((comm.rank() == 0).then_some((1, Secret)));
        let mut stream = block_on_stream(comm.exchanger().stream_serialized(messages));
        let cause = "the message for rank 1 does not encode";
        assert_fails(stream.next().unwrap(), spread_from_rank_0(comm, Codec), cause);
        assert!(stream.next().is_none());
    });
}
