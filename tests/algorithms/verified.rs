//! The verifier proves every entry of the catalogue.

use collecta::algorithms::{Problem, catalogue};
use collecta::schedule::Action;

use crate::problems::{SIZES, Size, actions, proved, variants};

/// For the most ranks. Large counts are uneven too.
const FEWER_SIZES: [Size; 3] = [Size::Zero, Size::BelowRanks, Size::Large];

/// Proves the variants that `choose` picks, given a number that differs by rank count and size.
fn prove(
    ranks: impl IntoIterator<Item = usize>,
    sizes: &[Size],
    choose: fn(&[Problem], usize) -> &[Problem],
) {
    for ranks in ranks {
        for algorithm in catalogue() {
            for (index, &size) in sizes.iter().enumerate() {
                let problems = variants(algorithm, ranks, size);
                let needs_power = algorithm.restrictions().power_of_two;
                assert_eq!(problems.is_empty(), needs_power && !ranks.is_power_of_two());
                for problem in choose(&problems, ranks * SIZES.len() + index) {
                    for schedule in proved(algorithm, problem) {
                        actions(&schedule).for_each(|action| {
                            assert_useful(action, schedule.shape().rank, problem);
                        });
                    }
                }
            }
        }
    }
}

fn assert_useful(action: &Action, rank: usize, problem: &Problem) {
    let is_empty = action.reads().chain(action.writes()).any(|region| region.is_empty());
    assert_eq!(is_empty, problem.agreed_size() == Some(0), "{action} in {problem:?}");
    assert_ne!(action.peer(), Some(rank), "{action} in {problem:?}");
    assert_ne!(action, &Action::Barrier, "{problem:?}");
}

fn one_at_random(problems: &[Problem], seed: usize) -> &[Problem] {
    let chosen = fastrand::Rng::with_seed(seed as u64).choice(problems);
    chosen.map_or(&[], std::slice::from_ref)
}

#[test]
fn every_variant_up_to_17_ranks() {
    prove(1..=17, &SIZES, |all, _| all);
}

#[test]
fn a_variant_per_size_from_18_to_40_ranks() {
    prove(18..=40, &SIZES, one_at_random);
}

#[test]
fn a_variant_per_size_on_64_and_127_ranks() {
    prove([64, 127], &FEWER_SIZES, one_at_random);
}

#[test]
fn a_variant_per_size_on_100_and_128_ranks() {
    prove([100, 128], &FEWER_SIZES, one_at_random);
}
