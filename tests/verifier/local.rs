//! Faults within one rank.

use collecta::analysis::FaultKind::*;
use collecta::analysis::verify_safety;
use collecta::schedule::{
    Action, BufferId, Callback, Region, Schedule, SendMode, Shape, Source, Step, StepId, Target,
};

use crate::support::*;

#[test]
fn a_step_must_make_sense_by_itself() {
    let reduce = |left, right, into| Action::Reduce { left, right, into };
    let send = |to, data| Action::Send { to, data, mode: SendMode::Standard };
    let listen = |until, into| Action::Recv { from: Source::AnyoneUntil(StepId(until)), into };
    let count = |id| Action::Callback(Callback::CheckLength { receives: vec![id], expected: 0 });
    let wrapping = Region { offset: usize::MAX, ..input(0..2) };
    let misplaced = "must put its result exactly on one operand, or apart from both";
    for (action, kind, words) in [
        (send(0, input(8..33)), OutOfBounds, "reaches past the 32 bytes of input"),
        (send(0, input(33..33)), OutOfBounds, "reaches past the 32 bytes of input"),
        (send(0, wrapping), OutOfBounds, "reaches past the 32 bytes of input"),
        (copy(input(0..8), scratch(25..33)), OutOfBounds, "past the 32 bytes of scratch"),
        (send(0, Region::new(BufferId::Message(2), 0)), OutOfBounds, "message2, which does not"),
        (copy(output(0..8), input(0..8)), OutOfBounds, "writes input, which is read-only"),
        (send(1, input(0..8)), InvalidStep, "names rank 1, but there are only 1 ranks"),
        (copy(input(0..8), output(0..9)), InvalidStep, "has regions of different lengths"),
        (copy(output(0..8), output(7..15)), InvalidStep, "has regions that overlap"),
        (reduce(input(0..8), input(0..16), output(0..8)), InvalidStep, "different lengths"),
        (reduce(input(0..16), input(0..8), output(0..8)), InvalidStep, "different lengths"),
        (reduce(input(0..4), input(0..4), output(0..4)), InvalidStep, "whole elements of 8 bytes"),
        (reduce(input(4..12), input(0..8), output(0..8)), InvalidStep, "whole elements of 8 bytes"),
        (reduce(output(0..16), input(0..16), output(8..24)), InvalidStep, misplaced),
        (reduce(output(0..16), output(8..24), output(0..16)), InvalidStep, misplaced),
        (reduce(output(0..8), output(0..8), output(0..8)), InvalidStep, misplaced),
        (listen(1, Target::Inbox), InvalidStep, "step 1, which is not an earlier step"),
        (listen(0, Target::AtMost(output(0..8))), InvalidStep, "its target must be the inbox"),
        (count(StepId(0)), InvalidStep, "counts step 0, which is not a receive"),
        (count(StepId(usize::MAX)), InvalidStep, "which is not an earlier step"),
    ] {
        let subject = format!("rank 0 step 1 ({action})");
        let schedule = alone(32, [step(Action::Barrier, &[]), step(action, &[])]);
        let fault = assert_fault(verify_safety(&[schedule]), kind, words);
        assert!(fault.to_string().starts_with(&subject), "{fault}");
    }
}

#[test]
fn a_shape_must_be_possible() {
    let check = |shape, words| {
        assert_fault(verify_safety(&[Schedule::from_steps(shape, vec![])]), Shape, words);
    };
    let changed = |change: fn(&mut Shape)| {
        let mut shape = Shape::new(0, 1);
        change(&mut shape);
        shape
    };
    check(Shape::new(1, 1), "there is no rank 1 among 1 ranks");
    check(changed(|shape| shape.element_size = 0), "element size of 0");
    check(changed(|shape| shape.scratch_len = usize::MAX), "too long to exist");
}

#[test]
fn dependencies_point_backwards() {
    for dependency in [0, 1, usize::MAX] {
        let steps = [step(Action::Barrier, &[dependency]), step(Action::Barrier, &[])];
        assert_fault(verify_safety(&[alone(0, steps)]), InvalidStep, "not an earlier step");
    }
}

#[test]
fn a_length_check_waits_for_its_receives() {
    let recv = Action::Recv { from: Source::Rank(0), into: Target::AtMost(output(0..8)) };
    let check = Action::Callback(Callback::CheckLength { receives: vec![StepId(0)], expected: 8 });
    let schedule = alone(8, [step(recv, &[]), step(check, &[])]);
    assert_fault(verify_safety(&[schedule]), InvalidStep, "counts step 0, but does not wait");
}

#[test]
fn a_write_races_with_an_unordered_read_or_write() {
    let write = copy(input(0..8), output(0..8));
    let read = copy(output(7..15), scratch(0..8));
    for (first, second) in [(&write, &read), (&read, &write), (&write, &write)] {
        let pair = |after| alone(16, [step(first.clone(), &[]), step(second.clone(), after)]);
        let words = format!("rank 0 step 1 ({second}) races with rank 0 step 0 ({first})");
        assert_eq!(assert_fault(verify_safety(&[pair(&[])]), Race, &words).sites().len(), 2);
        verify_safety(&[pair(&[0])]).unwrap();
    }
}

/// Each byte is written by one step and read `n` steps later.
fn writes_then_reads(n: usize, after: impl Fn(usize) -> Vec<usize>) -> Vec<Step> {
    let writes = (0..n).map(|at| copy(input(at..at + 1), scratch(at..at + 1)));
    let reads = (0..n).map(|at| copy(scratch(at..at + 1), output(at..at + 1)));
    writes.chain(reads).enumerate().map(|(index, action)| step(action, &after(index))).collect()
}

#[test]
fn a_chain_of_dependencies_orders_distant_steps() {
    let chain = |gap| move |index: usize| index.checked_sub(1).filter(|_| index != gap);
    let schedule = |gap| alone(1000, writes_then_reads(1000, |at| Vec::from_iter(chain(gap)(at))));
    verify_safety(&[schedule(0)]).unwrap();
    assert_fault(verify_safety(&[schedule(1999)]), Race, "step 1999 (copy scratch[999..1000]");
}

#[test]
fn a_barrier_orders_only_the_steps_on_either_side() {
    let with_barrier_at = |position| {
        let mut steps = writes_then_reads(300, |_| vec![]);
        steps.insert(position, step(Action::Barrier, &[]));
        verify_safety(&[alone(300, steps)])
    };
    with_barrier_at(300).unwrap();
    assert_fault(with_barrier_at(299), Race, "races with rank 0 step 300");
    assert_fault(with_barrier_at(301), Race, "races with rank 0 step 0");
}

#[test]
fn scratch_must_be_written_before_it_is_read() {
    let steps = [
        step(copy(input(0..8), scratch(0..8)), &[]),
        step(copy(input(0..8), scratch(12..20)), &[]),
        step(copy(scratch(4..20), output(0..16)), &[0, 1]),
    ];
    let words = "reads scratch[8..12], which nothing has written";
    assert_fault(verify_safety(&[alone(32, steps)]), Unwritten, words);
}

#[test]
fn quadratically_many_conflicts_are_refused() {
    let n = 5000;
    let writes = (0..n).map(|at| copy(input(at..at + 1), scratch(at..at + 1)));
    let send = Action::Send { to: 0, data: scratch(0..n), mode: SendMode::Standard };
    let actions = writes.chain([Action::Barrier]).chain(vec![send; n]);
    let schedule = alone(n, actions.map(|action| step(action, &[])));
    assert_fault(verify_safety(&[schedule]), TooComplex, "too complex to verify");
}

#[test]
fn exponentially_many_intervals_are_refused() {
    let seed = step(copy(input(0..1), scratch(0..1)), &[]);
    let doublings = (0..40).map(|k| step(copy(scratch(0..1 << k), scratch(1 << k..2 << k)), &[k]));
    let schedule = alone(1 << 40, [seed].into_iter().chain(doublings));
    assert_fault(verify_safety(&[schedule]), TooComplex, "too complex to verify");
}
