//! Verifies a catalogue entry over the kinds of problem that break algorithms.

use std::collections::BTreeSet;

use super::{AnalysisError, plan, verify};
use crate::algorithms::{Algorithm, Collective, Counts, LinkClass, Problem, Topology};

const MAX_RANKS: usize = 256;
const ELEMENT_SIZE: usize = 8;

/// Verifies `algorithm` on `ranks` ranks, at most 256, and returns on how many problems.
///
/// The problems are those within its restrictions among: the first, a middle and the last root; no,
/// few, uneven and large counts; both kinds of operator; in place and not; one node, unequal nodes
/// and ranks dealt round-robin. The large counts, which are cut into segments, come with each class
/// of link.
pub fn verify_algorithm(algorithm: &Algorithm, ranks: usize) -> Result<usize, AnalysisError> {
    AnalysisError::check_limit(ranks, MAX_RANKS, "ranks in a sweep")?;
    Problem::new(algorithm.collective(), ranks).validate()?;
    let on_link = |&link| problems(algorithm.collective(), ranks, link);
    let mut problems: Vec<_> = LinkClass::ALL.iter().flat_map(on_link).collect();
    problems.retain(|problem| algorithm.check(problem).is_ok());
    for problem in &problems {
        verify(problem, &plan(algorithm, problem)?).map_err(|fault| AnalysisError::Refuted {
            problem: Box::new(problem.clone()),
            fault,
        })?;
    }
    Ok(problems.len())
}

fn problems(collective: Collective, ranks: usize, link: LinkClass) -> Vec<Problem> {
    let base = Problem::new(collective, ranks).element_size(ELEMENT_SIZE);
    let mut all: Vec<_> = counts(ranks, link).map(|counts| base.clone().counts(counts)).collect();
    all.retain(|problem| problem.validate().is_ok());
    if collective == Collective::Barrier {
        all.truncate(1);
    }
    if collective.has_root() {
        vary(&mut all, BTreeSet::from([0, ranks / 2, ranks - 1]), Problem::root);
    }
    if collective.reduces() {
        vary(&mut all, [true, false], Problem::commutative);
    }
    if !collective.has_one_buffer() && collective != Collective::Barrier {
        vary(&mut all, [false, true], Problem::in_place);
    }
    if ranks > 2 {
        let dealt = Topology::from_labels((0..ranks).map(|rank| rank % (ranks / 2).clamp(2, 3)));
        let unequal = Topology::blocked(ranks, (ranks - 1).min(3));
        vary(&mut all, [Topology::one_node(ranks), unequal, dealt], Problem::topology);
    }
    for problem in &mut all {
        problem.topology = problem.topology.clone().with_link(link);
    }
    all
}

/// Counts of every form. Each collective takes only some.
fn counts(ranks: usize, link: LinkClass) -> impl Iterator<Item = Counts> {
    // Several segments and a short last one.
    let large = if link == LinkClass::Slow { 5003 } else { 160_003 };
    let uneven = |index: usize| [3, 0, 1, large, 0, 7, 2][index % 7];
    // Symmetric, as an in-place call needs.
    let pairs = (0..ranks * ranks).map(|pair| uneven(pair / ranks + pair % ranks));
    let mut uniform = BTreeSet::from([large]);
    if link == LinkClass::default() {
        uniform.extend([0, 1, ranks - 1, 2 * ranks + 1]);
    }
    let listed =
        [Counts::PerRank((0..ranks).map(uneven).collect()), Counts::Matrix(pairs.collect())];
    uniform.into_iter().map(Counts::Uniform).chain(listed)
}

/// Replaces each problem by one for each of `values`.
fn vary<T>(
    problems: &mut Vec<Problem>,
    values: impl IntoIterator<Item = T> + Clone,
    set: fn(Problem, T) -> Problem,
) {
    let variants =
        |problem: Problem| values.clone().into_iter().map(move |value| set(problem.clone(), value));
    *problems = problems.drain(..).flat_map(variants).collect();
}
