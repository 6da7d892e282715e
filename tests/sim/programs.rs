//! Random programs over a changing family of communicators, under limits that they overrun, with and
//! without a planted failure. `TEST_SEEDS=FIRST..END` runs other seeds than the usual ones.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Mutex;
use std::time::Duration;

use collecta::algorithms::LinkClass;
use collecta::exchange::Mode;
use collecta::sim::{self, Fault, Simulator};
use collecta::{Comm, Engine, Error, ErrorKind, op};
use fastrand::Rng;
use futures::FutureExt;
use futures::executor::block_on;
use futures::future::LocalBoxFuture;

use crate::model::{Case, Running};
use crate::properties::random_topology;
use crate::rig::*;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Mistake {
    BadRoot,
    BadRootOnAll,
    OtherRoot,
    Panic,
    Length,
    Type,
    Operator,
    Label,
    DropsComm,
    Returns,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Action {
    Collective,
    Exchange,
    Duplicate,
    Split,
    Drop,
    /// One rank computes for long enough that the others ask about it.
    Sleep,
    Planted(Mistake),
}

/// All ranks take the same steps in the same order, so a wait for an earlier one cannot deadlock.
#[derive(Debug)]
struct Step {
    action: Action,
    /// Counts the communicators as they are made. After a split, it is each rank's own part.
    comm: usize,
    /// Decides the rest, alike on all members.
    seed: u64,
    /// Whether the planted failure may reach it.
    is_exposed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Plant {
    Nothing,
    Mistake(Mistake),
    Fault(Fault),
}

fn draw_steps(random: &mut Rng, plant: Plant) -> Vec<Step> {
    // For each live communicator, its number and whether a split may have left a rank alone in it.
    let (mut live, mut exposed) = (vec![(0, false)], vec![matches!(plant, Plant::Fault(_))]);
    let (count, mut steps) = (random.usize(10..70), Vec::new());
    let planted_at = random.usize(..count);
    for number in 0..count {
        // The youngest is favoured, so that lines of descent grow long.
        let mut place = if random.bool() { live.len() - 1 } else { random.usize(..live.len()) };
        let action = match (plant, random.u8(..20)) {
            (Plant::Mistake(mistake), _) if number == planted_at => {
                place = live[..=place].iter().rposition(|&(_, is_part)| !is_part).unwrap();
                Action::Planted(mistake)
            }
            (_, 0..4) => Action::Duplicate,
            (_, 4) => Action::Split,
            (_, 5..9) if place > 0 => Action::Drop,
            (_, 9) => Action::Sleep,
            (_, 10 | 11) => Action::Exchange,
            _ => Action::Collective,
        };
        let (comm, is_part) = live[place];
        match action {
            Action::Duplicate | Action::Split => {
                live.push((exposed.len(), is_part || action == Action::Split));
                exposed.push(exposed[comm]);
            }
            Action::Drop => drop(live.remove(place)),
            Action::Planted(Mistake::DropsComm) => exposed[comm] = true,
            Action::Planted(Mistake::Returns) => exposed.fill(true),
            _ => {}
        }
        let is_exposed = exposed[comm] || matches!(action, Action::Planted(_));
        steps.push(Step { action, comm, seed: random.u64(..), is_exposed });
    }
    steps
}

/// An operation that panics on wrong data.
enum Started {
    Case(Running<'static>),
    Other(LocalBoxFuture<'static, Result<(), Error>>),
}

impl Started {
    fn checked<B: 'static>(op: collecta::Op<B>, check: impl FnOnce(B) + 'static) -> Self {
        Self::Other(op.map(|result| result.map(check)).boxed_local())
    }

    fn finish(self) -> Result<(), Error> {
        match self {
            Self::Case(running) => running.wait(),
            Self::Other(future) => block_on(future),
        }
    }
}

fn start_exchange(comm: &Comm, seed: u64) -> Started {
    let (rank, ranks) = (comm.rank(), 0..comm.size());
    let message = |from: i32, to: i32| {
        let random = &mut Rng::with_seed(seed ^ (from as u64) << 8 ^ to as u64);
        let len = random.choice([0, 3, 40, 3000]).unwrap();
        random.bool().then(|| vec![random.u32(..); len])
    };
    let sent = ranks.clone().filter_map(|to| Some((to, message(rank, to)?))).collect();
    let due = Vec::from_iter(ranks.filter_map(|from| Some((from, message(from, rank)?))));
    let mode = [Mode::PointToPoint, Mode::Collective, Mode::Automatic][seed as usize % 3];
    let exchange = comm.exchanger().mode(mode).exchange(sent);
    Started::checked(exchange, move |exchanged| assert!(exchanged.messages == due))
}

fn start_mistake(comm: &Comm, mistake: Mistake, is_culprit: bool, random: &mut Rng) -> Started {
    let (len, root) = (random.choice([1, 30, 5000]).unwrap(), random.i32(0..comm.size()));
    let broadcast = |root| {
        let op = comm.broadcast(root, vec![comm.rank(); len]);
        Started::checked(op, move |data| assert!(data == vec![root; len]))
    };
    // Every rank's sum needs the culprit's part.
    fn doomed<B: 'static>(op: collecta::Op<B>) -> Started {
        Started::checked(op, |_| panic!("a sum succeeded without one of its parts"))
    }
    match (mistake, is_culprit) {
        (Mistake::BadRoot, true) | (Mistake::BadRootOnAll, _) => broadcast(comm.size()),
        (Mistake::OtherRoot, true) => broadcast((root + 1) % comm.size()),
        (Mistake::BadRoot | Mistake::OtherRoot, false) => broadcast(root),
        // It panics on whichever ranks come to add the culprit's part.
        (Mistake::Panic, _) => {
            let add = |a: u32, b: u32| match a + b {
                0 => 0,
                _ => resume_unwind(Box::new("planted")),
            };
            doomed(comm.allreduce(vec![u32::from(is_culprit); len], op::commutative(add)))
        }
        (Mistake::Length, true) => doomed(comm.allreduce(vec![1_u32; len + 1], op::Sum)),
        (Mistake::Type, true) => doomed(comm.allreduce(vec![1_f32; len], op::Sum)),
        (Mistake::Operator, true) => doomed(comm.allreduce(vec![1_u32; len], op::Max)),
        (Mistake::Label, true) => {
            doomed(comm.with_label("odd").allreduce(vec![1_u32; len], op::Sum))
        }
        _ => doomed(comm.allreduce(vec![1_u32; len], op::Sum)),
    }
}

/// The errors that callers received, and those that came by a drain or at the end.
#[derive(Debug, Default)]
struct Errors {
    received: Vec<Error>,
    left_over: Vec<Error>,
}

fn play(world: Comm, steps: &[Step], seed: u64, errors: &Mutex<Errors>) {
    let (engine, me) = (world.engine().clone(), world.rank());
    let own = &mut Rng::with_seed(seed << 8 | me as u64);
    let note = |step: &Step, error: Error| {
        assert!(step.is_exposed, "rank {me} got {error:?} in {step:?}");
        errors.lock().unwrap().received.push(error);
    };
    let finish = |(step, started): (&Step, Started)| {
        started.finish().unwrap_or_else(|error| note(step, error));
    };
    let (mut comms, mut running) = (vec![Some(world)], Vec::new());
    for step in steps {
        let Some(comm) = comms[step.comm].clone() else {
            comms.extend(matches!(step.action, Action::Duplicate | Action::Split).then_some(None));
            continue;
        };
        let random = &mut Rng::with_seed(step.seed);
        let is_chosen = comm.rank() == random.i32(0..comm.size());
        match step.action {
            Action::Collective => {
                let most = random.choice([8, 8, 200, 3000]).unwrap();
                let case = Case::random(random, comm.size() as usize, most);
                // Runs of like calls share a plan and a line of history.
                let repeats = 0..random.choice([1, 1, 1, 4]).unwrap();
                running.extend(repeats.map(|_| (step, Started::Case(case.start(&comm)))));
            }
            Action::Exchange => running.push((step, start_exchange(&comm, step.seed))),
            Action::Duplicate => comms.push(Some(comm.duplicate())),
            Action::Split => {
                let part = comm.split(own.i32(0..2), own.i32(0..3)).wait();
                comms.push(part.map_err(|error| note(step, error)).ok());
            }
            Action::Drop => comms[step.comm] = None,
            Action::Sleep if is_chosen => sim::sleep(random.u32(600..2500) * MILLISECOND),
            Action::Sleep => {}
            Action::Planted(Mistake::DropsComm) if is_chosen => comms[step.comm] = None,
            Action::Planted(Mistake::Returns) if is_chosen => break,
            Action::Planted(mistake) => {
                running.push((step, start_mistake(&comm, mistake, is_chosen, random)));
            }
        }
        drop(comm);
        match (own.u8(..12), own.choice(0..running.len())) {
            (0, Some(any)) if !running[any].0.is_exposed => drop(running.swap_remove(any)),
            (1..4, Some(any)) => finish(running.swap_remove(any)),
            (4, _) => sim::sleep(Duration::from_micros(own.u64(..200))),
            (5, _) => drop(engine.progress().outstanding.unwrap()),
            _ => {}
        }
    }
    if own.bool() {
        comms.clear();
    }
    own.shuffle(&mut running);
    running.into_iter().for_each(finish);
    if own.bool() {
        let unreceived = engine.drain().err();
        errors.lock().unwrap().left_over.extend(unreceived);
        assert!(engine.pending().is_empty());
    }
}

fn run_program(seed: u64, plant: Plant) -> Errors {
    let random = &mut Rng::with_seed(seed);
    let (ranks, link) = (random.usize(2..=7), *random.choice(LinkClass::ALL).unwrap());
    let engine = Engine::builder()
        .window(random.choice([1, 2, 5, 64]).unwrap())
        .tags(random.choice([0, 1, 3, 1024]).unwrap())
        .check(random.u8(..4) == 0);
    let mut simulator = Simulator::new(ranks)
        .seed(seed)
        .engine(engine)
        .topology(random_topology(random, ranks).with_link(link))
        .buffering(random.bool())
        .shared_memory(random.bool())
        .tight_limits(random.u8(..4) > 0);
    if let Plant::Fault(fault) = plant {
        simulator = simulator.fault(random.usize(..ranks), random.usize(..200), fault);
    }
    let (steps, errors) = (draw_steps(random, plant), Mutex::default());
    let ended = simulator.run(|world| play(world, &steps, seed, &errors));
    let mut errors: Errors = errors.into_inner().unwrap();
    errors.left_over.extend(ended.err());
    errors
}

/// Runs `check` with each seed, and names all those with which it fails.
fn for_seeds(usual: Range<u64>, check: impl Fn(u64)) {
    let seeds = std::env::var("TEST_SEEDS").map_or(usual, |given| {
        let (first, end) = given.split_once("..").expect("TEST_SEEDS is FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let fails = |&seed: &u64| catch_unwind(AssertUnwindSafe(|| check(seed))).is_err();
    let failed = Vec::from_iter(seeds.filter(fails));
    assert!(failed.is_empty(), "these seeds fail: {failed:?}");
}

/// Whether it tells of data that no operation took, which no caller can have heard of.
fn is_about_stray_data(error: &Error) -> bool {
    let words = ["without receiving them", "never started or finished without it"];
    error.kind() == ErrorKind::Mismatch && words.iter().any(|it| error.to_string().contains(it))
}

#[test]
fn no_correct_program_gets_an_error() {
    for_seeds(0..100, |seed| {
        let plant = if seed % 4 == 0 { Plant::Fault(Fault::Delay) } else { Plant::Nothing };
        let errors = run_program(seed, plant);
        assert!(errors.received.is_empty() && errors.left_over.is_empty(), "{seed}: {errors:?}");
    });
}

#[test]
fn a_mistake_fails_what_it_touches_once_and_nothing_else() {
    use ErrorKind::{Argument, Mismatch, PeerFailed, PeerGone};
    const MISTAKES: [(Mistake, &[ErrorKind]); 10] = [
        (Mistake::BadRoot, &[Argument, PeerFailed]),
        (Mistake::BadRootOnAll, &[Argument]),
        (Mistake::OtherRoot, &[Mismatch]),
        (Mistake::Panic, &[ErrorKind::Panic, PeerFailed]),
        (Mistake::Length, &[Mismatch]),
        (Mistake::Type, &[Mismatch]),
        (Mistake::Operator, &[Mismatch]),
        (Mistake::Label, &[Mismatch]),
        (Mistake::DropsComm, &[PeerGone, PeerFailed]),
        (Mistake::Returns, &[PeerGone, PeerFailed]),
    ];
    for_seeds(0..200, |seed| {
        let (mistake, kinds) = MISTAKES[seed as usize % MISTAKES.len()];
        let Errors { received, left_over } = run_program(seed, Plant::Mistake(mistake));
        let replay = format!("{mistake:?} with seed {seed}");
        assert!(received.len() + left_over.len() > 0, "{replay} went unnoticed");
        for error in received {
            assert!(kinds.contains(&error.kind()), "{replay}: {error:?}");
        }
        // A root may succeed in sending to a rank that will never take its data.
        let strays = matches!(mistake, Mistake::OtherRoot | Mistake::DropsComm | Mistake::Returns);
        for error in left_over {
            assert!(strays && is_about_stray_data(&error), "{replay} left over {error:?}");
        }
    });
}

#[test]
fn a_transport_fault_ends_in_errors_and_never_in_wrong_data_or_a_hang() {
    let noticed = Mutex::new(false);
    for_seeds(0..100, |seed| {
        let fault = [Fault::Refuse, Fault::FailLater][seed as usize % 2];
        let Errors { received, left_over } = run_program(seed, Plant::Fault(fault));
        let is_injected = |error: &Error| error.to_string().contains("injected");
        let struck = received.iter().chain(&left_over).any(is_injected);
        *noticed.lock().unwrap() |= struck;
        // A rank whose split has failed lacks a communicator that its peers may have.
        for error in received {
            let follows = matches!(error.kind(), ErrorKind::PeerGone | ErrorKind::PeerFailed);
            assert!(is_injected(&error) || struck && follows, "{fault:?}, {seed}: {error:?}");
        }
        for error in left_over {
            let is_fair = is_injected(&error) || struck && is_about_stray_data(&error);
            assert!(is_fair && error.kind() != ErrorKind::Deadlock, "{fault:?}, {seed}: {error:?}");
        }
    });
    assert!(noticed.into_inner().unwrap(), "no fault struck");
}
