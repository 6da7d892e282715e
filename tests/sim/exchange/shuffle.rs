use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use collecta::buffer::{Layout, View};
use collecta::sim::{self, Simulator};
use collecta::{Comm, InPlace, Shuffle};

use super::irregular::{self, Pattern, connect};
use super::simulate;

pub fn all_to_all(comm: &Comm) -> Shuffle {
    let everyone = vec![true; comm.size() as usize];
    comm.shuffle(&everyone, &everyone).wait().unwrap()
}

#[test]
fn one_pass_and_many_deliver_every_pattern() {
    for ranks in [1, 2, 3, 5, 9] {
        simulate(ranks, 4, |comm, seed| {
            for pattern in Pattern::all(seed, comm.size()) {
                irregular::shuffle_delivers(comm, pattern, [8, 20, 300, 5000][seed as usize]);
            }
        });
    }
}

#[test]
fn elements_of_any_size_pass_one_at_a_time() {
    fn check<const N: usize>(comm: &Comm) {
        let from = |rank: i32| (0..5).map(move |index| [10 * rank as u8 + index; N]);
        let keep = |kept: &mut Vec<_>, source, part: &[[u8; N]]| {
            kept.extend(part.iter().filter(|_| source == 1));
        };
        let outgoing = [from(comm.rank()), from(comm.rank())];
        let kept: Vec<[u8; N]> = all_to_all(comm).passes(1, outgoing, vec![], keep).wait().unwrap();
        assert!(kept.into_iter().eq(from(1)));
    }
    simulate(2, 2, |comm, _| {
        [check::<1>, check::<3>, check::<8>, check::<100>].iter().for_each(|check| check(comm));
    });
}

#[test]
fn every_kind_of_buffer_works() {
    simulate(2, 2, |comm, _| {
        let (shuffle, me, ones) = (all_to_all(comm), comm.rank(), &[1, 1]);
        let (sent, expected) = ([10 * me, 10 * me + 1], [me, 10 + me]);

        let (shared, boxed) = (Arc::<[i32]>::from(sent), Box::<[i32]>::from([0; 2]));
        assert_eq!(*shuffle.alltoallv(shared, boxed, ones, ones).wait().unwrap().1, expected);
        let in_place = shuffle.alltoallv(InPlace, sent.to_vec(), &[], ones);
        assert_eq!(in_place.wait().unwrap().1, expected);

        let spaced = View::new(vec![-1; 3], Layout::strided(0, 2, 1, 2));
        let (_, spaced) = shuffle.alltoallv(sent.to_vec(), spaced, ones, ones).wait().unwrap();
        assert_eq!(spaced.into_inner(), [me, -1, 10 + me]);

        let mut lent = [0; 2];
        comm.engine().scope(|scope| {
            shuffle.alltoallv(sent.to_vec(), scope.lend(&mut lent), ones, ones).wait().unwrap();
        });
        assert_eq!(lent, expected);
    });
}

#[test]
fn each_peer_has_its_own_layout() {
    simulate(2, 2, |comm, _| {
        // Column j of a 2×2 matrix goes to rank j, where it becomes the sender's row, from the end.
        let (shuffle, me) = (all_to_all(comm), comm.rank());
        let columns = [0, 1].map(|column| Layout::strided(column, 2, 1, 2));
        let rows = [3..5, 0..2].map(Layout::contiguous);
        let matrix: Vec<_> = (0..4).map(|index| 10 * me + index).collect();
        let (_, result) = shuffle.alltoallw(matrix, vec![-1; 5], &columns, &rows).wait().unwrap();
        assert_eq!(result, [10 + me, 12 + me, -1, me, 2 + me]);

        let (_, result) = shuffle.alltoallw(InPlace, result, &[], &rows).wait().unwrap();
        assert_eq!(result, [10 * me + 1, 10 * me + 3, -1, 10 * me, 10 * me + 2]);
    });
}

#[test]
fn a_repeated_call_allocates_nothing() {
    // On one rank, because the simulator itself allocates for each message.
    simulate(1, 1, |comm, _| {
        let shuffle = all_to_all(comm);
        let run = |(send, recv)| shuffle.alltoallv(send, recv, &[2], &[2]).wait().unwrap();
        let warm = run((vec![1, 2], vec![0, 0]));
        let allocated = allocation_counter::measure(|| assert_eq!(run(warm).1, [1, 2]));
        assert_eq!(allocated.count_total, 0);
    });
}

#[test]
fn only_connected_ranks_talk_or_wait() {
    simulate(3, 2, |comm, _| {
        let (me, side, zeros) = (comm.rank(), comm.duplicate(), &[0; 3]);
        let pair = [me == 1, me == 0, false];
        let shuffles = [all_to_all(comm), comm.shuffle(&pair, &pair).wait().unwrap()];
        let run = |shuffle: &Shuffle| {
            shuffle.alltoallv(Vec::<u8>::new(), Vec::new(), zeros, zeros).wait().unwrap();
        };
        // The same counts over other connections must not be taken for the same schedule.
        run(&shuffles[0]);
        if me == 2 {
            side.barrier().wait().unwrap();
            let before = sim::traffic().messages;
            run(&shuffles[1]);
            assert_eq!(sim::traffic().messages, before);
        } else {
            run(&shuffles[1]);
            side.barrier().wait().unwrap();
        }
    });
}

#[test]
fn a_pair_finishes_while_another_goes_on() {
    simulate(3, 2, |comm, _| {
        // Rank 0 feeds rank 2 until rank 1, which gets a single element, has finished.
        let (shuffle, _) = connect(comm, Pattern::AllFrom(0));
        let (me, side, stop) = (comm.rank(), comm.duplicate(), Arc::new(AtomicUsize::new(0)));
        let feed = |to: i32| {
            let (stop, most) = (stop.clone(), if me == 0 { [0, 1, usize::MAX] } else { [0; 3] });
            (0..most[to as usize]).take_while(move |_| stop.load(Relaxed) == 0)
        };
        let op = shuffle.passes(2, (0..3).map(feed), 0, |count, _, part| *count += part.len());
        assert!(me != 1 || op.wait_timeout(Duration::from_secs(1)));
        side.barrier().wait().unwrap();
        stop.store(1, Relaxed);
        let count = op.wait().unwrap();
        assert!([count == 0, count == 1, count > 2][me as usize], "{count}");
    });
}

#[test]
fn a_sender_stays_within_a_buffer_of_a_slow_receiver() {
    const CAPACITY: usize = 10;
    let drawn = Arc::new(AtomicUsize::new(0));
    let received = Simulator::new(2).run(|comm| {
        let (shuffle, _) = connect(&comm, Pattern::AllFrom(0));
        let (counter, drawn) = (drawn.clone(), drawn.clone());
        let counted = |len| {
            let counter = counter.clone();
            (0..len).map(move |_| counter.fetch_add(1, Relaxed))
        };
        let outgoing = [0, if comm.rank() == 0 { 2000 } else { 0 }].map(counted);
        let receive = move |next: &mut usize, _, part: &[usize]| {
            assert!(part.iter().copied().eq(*next..*next + part.len()));
            *next += part.len();
            // The next bufferful, and the one element that shows whether that is the last.
            assert!(drawn.load(Relaxed) <= *next + CAPACITY + 1);
        };
        sim::sleep(Duration::from_secs(1) * comm.rank() as u32);
        shuffle.passes(CAPACITY, outgoing, 0, receive).wait().unwrap()
    });
    assert_eq!(received.unwrap(), [0, 2000]);
}
