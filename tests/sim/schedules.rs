//! Users' own schedules, through `Comm::run`.

use collecta::buffer::{Layout, View};
use collecta::schedule::{
    Action, BufferId, Builder, Callback, Region, Schedule, SendMode, Source, StepId, Target,
};
use collecta::sim::{self, Simulator};
use collecta::{Comm, ErrorKind, Hooks, InPlace, op};

use crate::rig::*;

fn builder(comm: &Comm) -> Builder {
    Builder::new(comm.rank() as usize, comm.size() as usize)
}

/// The other of two ranks.
fn peer(comm: &Comm) -> usize {
    1 - comm.rank() as usize
}

/// Two ranks add up their outputs.
fn pair_sum(comm: &Comm, len: usize) -> Schedule {
    let mut builder = builder(comm);
    let (data, theirs) = (builder.output(len), builder.scratch(len));
    builder.send(peer(comm), data);
    builder.recv(peer(comm), theirs);
    builder.reduce(data, theirs, data);
    builder.finish()
}

#[test]
fn messages_between_a_pair_meet_in_schedule_order_however_the_steps_run() {
    simulate(2, |comm| {
        let mut builder = builder(&comm);
        let (input, output) = (builder.input(200), builder.output(200));
        let signal = builder.scratch(0);
        if comm.rank() == 0 {
            // The first message leaves only once the second has arrived.
            let answer = builder.recv(1, signal);
            let first = builder.send(1, input.slice(0..100));
            builder.order(answer, first);
            builder.send(1, input.slice(100..200));
        } else {
            builder.recv(0, output.slice(0..100));
            let second = builder.recv(0, output.slice(100..200));
            let answer = builder.send(0, signal);
            builder.order(second, answer);
        }
        let run =
            comm.run(&builder.finish(), Vec::from_iter(0..200_u8), vec![0; 200], Hooks::new());
        let (sent, received) = run.wait().unwrap();
        assert_eq!(received, if comm.rank() == 1 { sent } else { vec![0; 200] });
    });
}

#[test]
fn a_rank_can_send_to_itself() {
    simulate(2, |comm| {
        for len in [0, 8, 5000] {
            let (mut builder, me) = (builder(&comm), comm.rank() as usize);
            let (input, output) = (builder.input(len), builder.output(len));
            builder.send(me, input);
            builder.recv(me, output);
            let run = comm.run(&builder.finish(), vec![7_u8; len], vec![0; len], Hooks::new());
            assert_eq!(run.wait().unwrap().1, vec![7; len]);
        }
    });
}

#[test]
fn a_synchronous_send_waits_for_its_receive_and_a_short_standard_one_need_not() {
    for (mode, waits) in [(SendMode::Standard, false), (SendMode::Synchronous, true)] {
        let rank_code = |comm: Comm| {
            let mut builder = builder(&comm);
            let data = builder.output(1);
            if comm.rank() == 0 {
                builder.push(Action::Send { to: 1, data, mode });
            } else {
                builder.recv(0, data);
                sim::sleep(SECOND);
            }
            let run = comm.run(&builder.finish(), InPlace, vec![comm.rank() as u8], Hooks::new());
            assert_eq!(run.wait_timeout(SECOND / 2), comm.rank() == 1 || !waits);
            assert_eq!(run.wait().unwrap().1, [0]);
        };
        Simulator::new(2).run(rank_code).unwrap();
    }
}

/// Each of two ranks sends its input, and receives at most 100 bytes. The receive is step 1.
fn bounded_swap(comm: &Comm, len: usize) -> (Builder, Region) {
    let mut builder = builder(comm);
    let (input, output) = (builder.input(len), builder.output(100));
    builder.send(peer(comm), input);
    builder.push(Action::Recv { from: Source::Rank(peer(comm)), into: Target::AtMost(output) });
    (builder, output)
}

#[test]
fn a_callback_reads_a_received_length_and_writes_its_region() {
    simulate(2, |comm| {
        let [ours, theirs] = [comm.rank() as usize, peer(&comm)].map(|rank| 30 + 40 * rank);
        let (mut builder, data) = bounded_swap(&comm, ours);
        builder.callback(Callback::User { id: 9, data });
        let schedule = builder.finish();
        let hooks = || {
            Hooks::new().callback(|context| {
                assert_eq!((context.id(), context.received(StepId(2))), (9, None));
                let received = context.received(StepId(1)).unwrap();
                context.data_mut().unwrap()[received..].fill(2);
                Ok(())
            })
        };
        let expected = [vec![1_u8; theirs], vec![2; 100 - theirs]].concat();
        let plain = comm.run(&schedule, vec![1; ours], vec![0; 100], hooks());
        assert_eq!(plain.wait().unwrap().1, expected);
        let backwards = Layout::indexed((0..100).rev().map(|place| place..place + 1));
        let viewed =
            comm.run(&schedule, vec![1; ours], View::new(vec![0; 100], backwards), hooks());
        assert!(viewed.wait().unwrap().1.get_ref().iter().rev().eq(&expected));
    });
}

#[test]
fn a_callback_cannot_write_the_send_buffer_even_through_a_view() {
    simulate(2, |comm| {
        let (mut builder, _) = bounded_swap(&comm, 2);
        // Both only read, so nothing orders this and the send.
        builder.callback(Callback::User { id: 0, data: Region::new(BufferId::Input, 2) });
        let hooks = Hooks::new().callback(|context| {
            assert_eq!(context.data(), [5, 7]);
            assert!(context.data_mut().is_none());
            Ok(())
        });
        let send = View::new(vec![5_u8, 6, 7], Layout::strided(0, 2, 1, 2));
        comm.run(&builder.finish(), send, vec![0; 100], hooks).wait().unwrap();
    });
}

#[test]
fn a_message_above_its_bound_or_short_of_a_length_check_fails() {
    simulate(2, |comm| {
        for (len, words) in [(101, "101 bytes were sent"), (99, "99 bytes in all, not 100")] {
            let (mut builder, _) = bounded_swap(&comm, len);
            builder.callback(Callback::CheckLength { receives: vec![StepId(1)], expected: 100 });
            let run = comm.run(&builder.finish(), vec![1_u8; len], vec![0; 100], Hooks::new());
            assert_fails(run.wait(), ErrorKind::Mismatch, &[words]);
        }
    });
}

#[test]
fn a_short_receive_leaves_the_rest_of_an_operand_that_was_reduced() {
    simulate(2, |comm| {
        let mut builder = builder(&comm);
        let (input, output, landing) = (builder.input(4), builder.output(8), builder.scratch(4));
        let (from, sum) = (peer(&comm), output.slice(0..4));
        builder.send(from, input);
        builder.send(from, input.slice(3..4));
        builder.recv(from, landing);
        builder.reduce(input, landing, sum);
        builder.push(Action::Recv { from: Source::Rank(from), into: Target::AtMost(landing) });
        builder.copy(landing, output.slice(4..8));
        let hooks = Hooks::new().operator(op::Sum);
        let run = comm.run(&builder.finish(), vec![1_u8, 2, 3, 4], vec![0; 8], hooks);
        assert_eq!(run.wait().unwrap().1, [2, 4, 6, 8, 4, 2, 3, 4]);
    });
}

/// A schedule of so many callbacks, none of which waits for another, with an output of 4 bytes.
fn callbacks(comm: &Comm, count: usize) -> Schedule {
    let mut builder = builder(comm);
    let data = builder.output(4).slice(0..0);
    (0..count).for_each(|id| _ = builder.callback(Callback::User { id, data }));
    builder.finish()
}

#[test]
fn a_callback_appends_steps_or_fails_the_operation_on_every_rank() {
    simulate(2, |comm| {
        let run = |refuses: bool| {
            let sum = pair_sum(&comm, 4);
            let hooks = Hooks::new().operator(op::Sum).callback(move |context| {
                (0..3).for_each(|_| context.append(sum.clone()));
                if refuses { Err("no thanks".into()) } else { Ok(()) }
            });
            comm.run(&callbacks(&comm, 1), InPlace, vec![1_u8, 2, 3, 4], hooks).wait()
        };
        assert_blames(&comm, 1, run(comm.rank() == 1), ErrorKind::Callback, "no thanks");
        assert_eq!(run(false).unwrap().1, [8, 16, 24, 32]);
    });
}

#[test]
fn a_rank_can_sit_out_any_number_of_appended_stages() {
    let rank_code = |comm: Comm| {
        let (idle, sum) = (callbacks(&comm, 0), pair_sum(&comm, 4));
        let hooks = Hooks::new().operator(op::Sum).callback(move |context| {
            (0..100_000).for_each(|_| context.append(idle.clone()));
            context.append(sum.clone());
            Ok(())
        });
        let run = comm.run(&callbacks(&comm, 1), InPlace, vec![1_u8, 2, 3, 4], hooks);
        assert_eq!(run.wait().unwrap().1, [2, 4, 6, 8]);
    };
    Simulator::new(2).run(rank_code).unwrap();
}

#[test]
fn an_appended_schedule_is_checked_like_the_first() {
    simulate(2, |comm| {
        let too_long = pair_sum(&comm, 5);
        let hooks = Hooks::new().operator(op::Sum).callback(move |context| {
            context.append(too_long.clone());
            Ok(())
        });
        let run = comm.run(&callbacks(&comm, 1), InPlace, vec![0_u8; 4], hooks);
        // A rank may hear of its peer's refusal before it comes to its own.
        let result = run.wait();
        let was_told = result.as_ref().is_err_and(|error| error.to_string().contains("failed on"));
        let kind = if was_told { ErrorKind::PeerFailed } else { ErrorKind::Argument };
        assert_fails(result, kind, &["receives into 5"]);
    });
}

/// So many that a cost above linear would not end.
#[test]
fn many_callbacks_that_are_ready_at_once_each_run_once() {
    const COUNT: usize = 100_000;
    let rank_code = |comm: Comm| {
        let (ids, seen) = std::sync::mpsc::channel();
        let hooks = Hooks::new().callback(move |context| Ok(ids.send(context.id())?));
        comm.run(&callbacks(&comm, COUNT), InPlace, vec![0_u8; 4], hooks).wait().unwrap();
        let mut seen = Vec::from_iter(seen.try_iter());
        seen.sort_unstable();
        assert!(seen.into_iter().eq(0..COUNT));
    };
    Simulator::new(1).run(rank_code).unwrap();
}

type Flaw = fn(&mut Builder, Region) -> StepId;

/// Steps that cannot run on an output of 4 bytes with no hooks, with words of their errors.
const FLAWS: &[(&str, Flaw)] = &[
    ("reaches past", |builder, data| builder.recv(0, data.slice(1..5))),
    ("reaches past", |builder, data| builder.send(0, data.slice(usize::MAX - 1..usize::MAX))),
    ("names rank 2", |builder, data| builder.send(2, data)),
    ("read-only", |builder, _| builder.recv(0, Region::new(BufferId::Input, 0))),
    ("overlap", |builder, data| builder.copy(data.slice(0..3), data.slice(1..4))),
    ("does not exist", |builder, _| builder.send(0, Region::new(BufferId::Message(0), 0))),
    ("needs a callback", |builder, data| builder.callback(Callback::User { id: 0, data })),
    ("needs an operator", |builder, data| {
        builder.reduce(data.slice(0..2), data.slice(2..4), data.slice(0..2))
    }),
    ("of an exchange", |builder, _| {
        builder.push(Action::Recv { from: Source::Rank(0), into: Target::Inbox })
    }),
    ("second receive from anyone", |builder, data| {
        let until = builder.send(0, data);
        let listen = Action::Recv { from: Source::AnyoneUntil(until), into: Target::Inbox };
        builder.push(listen.clone());
        builder.push(listen)
    }),
    ("too long to exist", |builder, _| {
        let nothing = builder.scratch(usize::MAX).slice(0..0);
        builder.send(0, nothing)
    }),
];

#[test]
fn a_schedule_that_races_or_does_not_fit_is_an_argument_error() {
    let rank_code = |comm: Comm| {
        let refused = |schedule: &Schedule, words: &str| {
            let run = comm.run(schedule, InPlace, vec![0_u8; 4], Hooks::new());
            assert_fails(run.wait(), ErrorKind::Argument, &[words]);
            assert_usable(&comm);
        };
        for (words, flaw) in FLAWS {
            let mut builder = builder(&comm);
            let data = builder.output(4);
            flaw(&mut builder, data);
            refused(&builder.finish(), words);
        }
        let sound = pair_sum(&comm, 4);
        let mut unordered = sound.steps().to_vec();
        unordered[2].after.pop();
        refused(&Schedule::from_steps(sound.shape().clone(), unordered), "races with");
        refused(&pair_sum(&comm, 5), "the buffers have 0 and 4");
        refused(&Builder::new(0, 3).finish(), "is for rank 0 of 3");
        let forced = comm.with_algorithm("ring").run(
            &callbacks(&comm, 0),
            InPlace,
            vec![0_u8; 4],
            Hooks::new(),
        );
        assert_fails(forced.wait(), ErrorKind::Argument, &["has no algorithms"]);
    };
    Simulator::new(2).run(rank_code).unwrap();
}

#[test]
fn scratch_that_cannot_be_had_is_an_error() {
    let rank_code = |comm: Comm| {
        let mut builder = builder(&comm);
        builder.scratch(1 << 62);
        comm.run(&builder.finish(), InPlace, InPlace, Hooks::<u8>::new()).wait()
    };
    let result = Simulator::new(1).run(rank_code).unwrap().remove(0);
    assert_fails(result, ErrorKind::TooLarge, &["bytes of scratch"]);
}
