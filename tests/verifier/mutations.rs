//! Every catalogue entry, broken in every step.
//!
//! A few mutants are harmless: a dependency that others imply, or commuted operands. So a mutant
//! may pass only if a separate interpreter finds that it has no race and the original's results.

use collecta::algorithms::{Algorithm, Collective, Problem, Topology, catalogue};
use collecta::analysis::verify;
use collecta::schedule::{Action, Callback, Region, Schedule, Source, Step, Target};

use crate::collectives::forms;
use crate::interpreter::{has_race, run};

/// The mutants of one step, each as a whole list of steps.
type Mutation<'a> = &'a dyn Fn(&Schedule, usize) -> Vec<Vec<Step>>;

fn problems(algorithm: &Algorithm) -> impl Iterator<Item = Problem> {
    let placements = [Topology::one_node(4), Topology::from_labels([0, 1, 0, 1, 0])];
    let all = placements.into_iter().flat_map(|topology| {
        let forms = forms(algorithm.collective(), topology.ranks());
        let uniform = forms.last().unwrap().clone().count(3);
        forms.into_iter().chain([uniform]).map(move |form| form.topology(topology.clone()))
    });
    all.filter(|problem| algorithm.check(problem).is_ok())
}

/// Checks that no harmful mutant passes, and that each entry that `applies` has one that fails.
fn check_catalogue(mutation: Mutation, applies: fn(&Algorithm) -> bool) {
    for algorithm in catalogue() {
        let rejected: usize = problems(algorithm).map(|p| rejected(algorithm, &p, mutation)).sum();
        assert!(rejected > 0 || !applies(algorithm), "no mutant of {algorithm:?} was rejected");
    }
}

fn rejected(algorithm: &Algorithm, problem: &Problem, mutation: Mutation) -> usize {
    let originals = algorithm.build_all(problem).unwrap();
    if let Err(fault) = verify(problem, &originals) {
        panic!("{algorithm:?} on {problem:?}: {fault}");
    }
    let outcomes = run(problem, &originals);
    let mut rejected = 0;
    for (rank, original) in originals.iter().enumerate() {
        for steps in (0..original.steps().len()).flat_map(|index| mutation(original, index)) {
            let mut schedules = originals.clone();
            schedules[rank] = Schedule::from_steps(original.shape().clone(), steps);
            if verify(problem, &schedules).is_err() {
                rejected += 1;
                continue;
            }
            let mutant = &schedules[rank];
            let is_harmless = !has_race(mutant) && run(problem, &schedules) == outcomes;
            assert!(
                is_harmless,
                "{algorithm:?} on {problem:?} passed as\n{mutant}from\n{original}"
            );
        }
    }
    rejected
}

/// The mutants in which `change` has altered the step.
fn altered<T>(
    schedule: &Schedule,
    index: usize,
    choices: impl IntoIterator<Item = T>,
    change: impl Fn(&mut Step, T),
) -> Vec<Vec<Step>> {
    let mutants = choices.into_iter().map(|choice| {
        let mut steps = schedule.steps().to_vec();
        change(&mut steps[index], choice);
        steps
    });
    mutants.filter(|steps| steps != schedule.steps()).collect()
}

fn regions(action: &mut Action) -> Vec<&mut Region> {
    match action {
        Action::Send { data, .. } => vec![data],
        Action::Recv { into: Target::Exact(into) | Target::AtMost(into), .. } => vec![into],
        Action::Copy { from, to } => vec![from, to],
        Action::Reduce { left, right, into } => vec![left, right, into],
        _ => vec![],
    }
}

#[test]
fn a_dropped_step_is_rejected() {
    // An idle step takes its place, so that the order of the others is not what gives it away.
    let idle = |step: &mut Step, ()| {
        step.action = Action::Callback(Callback::CheckLength { receives: vec![], expected: 0 });
    };
    check_catalogue(&|schedule, index| altered(schedule, index, [()], idle), |_| true);
}

#[test]
fn a_dropped_dependency_is_rejected() {
    let mutation = |schedule: &Schedule, index: usize| {
        let positions = 0..schedule.steps()[index].after.len();
        altered(schedule, index, positions, |step, position| _ = step.after.remove(position))
    };
    // The others may send every block straight to where it belongs, and wait for nothing.
    check_catalogue(&mutation, |algorithm| algorithm.collective().reduces());
}

#[test]
fn a_shifted_offset_is_rejected() {
    let mutation = |schedule: &Schedule, index| {
        let shifts = (0..3).flat_map(|which| [-8, 1, 8].map(|bytes| (which, bytes)));
        altered(schedule, index, shifts, |step, (which, bytes)| {
            if let Some(region) = regions(&mut step.action).get_mut(which) {
                region.offset = region.offset.saturating_add_signed(bytes);
            }
        })
    };
    check_catalogue(&mutation, |algorithm| algorithm.collective() != Collective::Barrier);
}

#[test]
fn a_wrong_peer_is_rejected() {
    let mutation = |schedule: &Schedule, index| {
        altered(schedule, index, 0..schedule.shape().ranks, |step, wrong| match &mut step.action {
            Action::Send { to: peer, .. } | Action::Recv { from: Source::Rank(peer), .. } => {
                *peer = wrong;
            }
            _ => {}
        })
    };
    check_catalogue(&mutation, |_| true);
}

#[test]
fn swapped_operands_are_rejected() {
    let swap = |step: &mut Step, ()| {
        if let Action::Reduce { left, right, .. } = &mut step.action {
            std::mem::swap(left, right);
        }
    };
    let is_ordered = |algorithm: &Algorithm| {
        algorithm.collective().reduces() && !algorithm.restrictions().commutative
    };
    check_catalogue(&|schedule, index| altered(schedule, index, [()], swap), is_ordered);
}
