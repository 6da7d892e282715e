//! The exchanger, the shuffle and their examples.

#[path = "../support/irregular/mod.rs"]
mod irregular;

use std::time::Duration;

use collecta::exchange::{Mode, Sources};
use futures::executor::block_on_stream;
use irregular::Pattern;
use mpi::Threading;
use mpi::environment::Universe;

use crate::fixture::attach_world;
use crate::support::Job;

fn every_pattern_arrives(universe: &Universe) {
    let comm = &attach_world(universe);
    for pattern in (0..2).flat_map(|seed| Pattern::all(seed, comm.size())) {
        for max_pending in [1, 3, usize::MAX] {
            irregular::all_exchangers_agree(comm, pattern, max_pending);
        }
        irregular::streams_and_serde_agree(comm, pattern);
        irregular::shuffle_delivers(comm, pattern, 100);
    }
    if comm.size() >= 4 {
        irregular::rounds_do_not_cross(comm);
        irregular::messages_arrive_on_both_sides_of_the_eager_limit(comm);
    }
}

#[test]
fn every_pattern_arrives_over_each_transport() {
    Job::new().on_ranks(&[1, 4], every_pattern_arrives);
    Job::new().env("COLLECTA_SHM", "0").on_ranks(&[5], every_pattern_arrives);
}

#[test]
fn the_progress_thread_wakes_a_stream_for_each_message() {
    let job = Job::new().threading(Threading::Multiple).env("COLLECTA_PROGRESS", "thread");
    job.on_ranks(&[3], |universe| {
        let comm = attach_world(universe);
        for _ in 0..20 {
            // Rank 2 joins only when rank 0 has had rank 1's message.
            let side = comm.duplicate();
            let go = || side.barrier().wait().unwrap();
            (comm.rank() == 2).then(go);
            let outgoing = Vec::from_iter((comm.rank() > 0).then(|| (0, vec![comm.rank()])));
            let mut arrivals =
                block_on_stream(comm.exchanger().stream(outgoing)).map(Result::unwrap);
            if comm.rank() == 0 {
                assert_eq!(arrivals.next(), Some((1, vec![1])));
            }
            (comm.rank() < 2).then(go);
            assert_eq!(arrivals.count(), usize::from(comm.rank() == 0));
        }
    });
}

#[test]
fn the_environment_picks_the_mode_unless_the_code_does() {
    let modes = |universe: &Universe| {
        let exchanger = attach_world(universe).exchanger();
        [exchanger.clone(), exchanger.mode(Mode::PointToPoint)]
            .map(|exchanger| exchanger.exchange(vec![(0, vec![1])]).wait().map(|done| done.mode))
    };
    Job::new().env("COLLECTA_EXCHANGE", " Collective").on_ranks(&[2], |universe| {
        assert_eq!(modes(universe).map(Result::unwrap), [Mode::Collective, Mode::PointToPoint]);
    });
    Job::new().env("COLLECTA_EXCHANGE", "fast").on_ranks(&[1], |universe| {
        collecta::Engine::builder().exchange_mode(Mode::Collective).build(universe).unwrap();
        assert_eq!(modes(universe).map(Result::unwrap), [Mode::Collective, Mode::PointToPoint]);
    });
}

#[test]
fn more_than_2_gib_travel_in_every_mode() {
    const LEN: usize = (1 << 28) + 1001;
    // Only some places are written, so that the rest of the sender's memory is never committed.
    let marked = || (0..LEN).step_by(1_000_003).chain(LEN - 2000..LEN);
    // Most of the work is page faults, which huge pages save.
    let job = Job::new().env("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1");
    job.timeout(Duration::from_secs(400)).on_ranks(&[2], |universe| {
        let comm = attach_world(universe);
        let given = Sources::Given(Vec::from_iter((comm.rank() == 1).then_some(0)));
        for (mode, sources) in [
            (Mode::PointToPoint, Sources::Nbx),
            (Mode::PointToPoint, given),
            (Mode::Collective, Sources::Nbx),
            (Mode::Automatic, Sources::Allgather),
        ] {
            let outgoing = (comm.rank() == 0).then(|| {
                let mut values = vec![0_usize; LEN];
                marked().for_each(|index| values[index] = index + 1);
                (1, values)
            });
            let exchanger = comm.exchanger().mode(mode).sources(sources);
            let messages = exchanger.exchange(Vec::from_iter(outgoing)).wait().unwrap().messages;
            assert_eq!(messages.len(), comm.rank() as usize);
            for (source, values) in messages {
                assert_eq!((source, values.len()), (0, LEN));
                assert!(marked().all(|index| values[index] == index + 1), "{exchanger:?}");
            }
        }
    });
}

#[test]
fn no_particle_is_lost_or_doubled() {
    for ranks in [1, 2, 5] {
        let outcome = Job::new().example(ranks, "particles", &[]);
        outcome.assert_success().assert_prints("particles 20000, lost 0, doubled 0");
        assert_eq!(outcome.stdout.contains("migrations 0\n"), ranks == 1, "{outcome}");
    }
}

#[test]
fn the_spikes_are_the_same_on_any_number_of_ranks() {
    let [alone, others @ ..] = [1, 2, 3, 5].map(|ranks| {
        let outcome = Job::new().example(ranks, "spikes", &[]);
        outcome.assert_success().assert_prints("checksum").stdout.clone()
    });
    assert!(!alone.contains("spikes 0,"), "{alone}");
    others.iter().for_each(|other| assert_eq!(other, &alone));
}
