//! Random schedules and damaged files.

use collecta::analysis::{FaultKind, ScheduleFile, verify_safety};
use collecta::schedule::{Action, Region, Schedule, SendMode, Source, Target};
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::interpreter::has_race;
use crate::support::*;

/// Steps that are each valid, with random dependencies on earlier ones.
fn schedule() -> impl Strategy<Value = Schedule> {
    let span = |buffer: fn(std::ops::Range<usize>) -> Region| {
        (0..8usize).prop_map(move |at| buffer(8 * at..8 * at + 16))
    };
    let (modes, targets) =
        ([SendMode::Standard, SendMode::Synchronous], [Target::Exact, Target::AtMost]);
    let action = prop_oneof![
        1 => Just(Action::Barrier),
        2 => (span(output), span(scratch)).prop_map(|(from, to)| copy(from, to)),
        2 => (span(input), span(scratch), span(output))
            .prop_map(|(left, right, into)| Action::Reduce { left, right, into }),
        2 => (span(output), select(modes.to_vec()))
            .prop_map(|(data, mode)| Action::Send { to: 0, data, mode }),
        2 => (span(scratch), select(targets.to_vec()))
            .prop_map(|(into, target)| Action::Recv { from: Source::Rank(0), into: target(into) }),
    ];
    prop::collection::vec((action, any::<u16>()), 0..12).prop_map(|steps| {
        let steps = steps.into_iter().enumerate().map(|(index, (action, bits))| {
            step(action, &Vec::from_iter((0..index).filter(|earlier| bits >> earlier & 1 == 1)))
        });
        alone(72, steps)
    })
}

/// Whatever still loads can be verified, and written and read again.
fn load_and_use(text: &str) -> Result<(), TestCaseError> {
    if let Ok(file) = ScheduleFile::from_json(text) {
        prop_assert!(!file.schedules().iter().any(has_race));
        let reread = ScheduleFile::from_json(&file.to_json()).unwrap();
        prop_assert_eq!(reread.verify(), file.verify());
        prop_assert_eq!(reread, file);
    }
    Ok(())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_verifier_finds_a_race_exactly_when_there_is_one(schedule in schedule()) {
        let expected = has_race(&schedule);
        let found = verify_safety(&[schedule]).is_err_and(|fault| fault.kind() == FaultKind::Race);
        prop_assert_eq!(found, expected);
    }

    #[test]
    fn any_schedule_and_name_survive_a_round_trip(schedule in schedule(), name: String) {
        let is_storable = !has_race(&schedule);
        let file = ScheduleFile::new([schedule]).map(|file| file.with_name(name)).ok();
        prop_assert_eq!(file.is_some(), is_storable);
        let reread = file.as_ref().map(|file| ScheduleFile::from_json(&file.to_json()).unwrap());
        prop_assert_eq!(reread, file);
    }

    #[test]
    fn spliced_text_never_panics(
        text in select(vec![EXAMPLE, FROZEN]),
        at: Index,
        cut in 0..40usize,
        patch in r#"[\[\]{}",:0-9a-z\\\u{feff}é -]{0,3}"#,
    ) {
        let start = at.index(text.len());
        let end = text.len().min(start + cut);
        load_and_use(&[&text[..start], &patch, &text[end..]].concat())?;
    }

    #[test]
    fn changed_numbers_never_panic(
        text in select(vec![EXAMPLE, FROZEN]),
        edits in prop::collection::vec(
            (any::<Index>(), prop_oneof![0..40u128, (0..=64u32).prop_map(|bits| (1 << bits) - 1)]),
            1..3,
        ),
    ) {
        let runs = text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
        let mut runs: Vec<_> = runs.map(<[u8]>::to_vec).collect();
        for (which, number) in edits {
            let position = 2 * which.index(runs.len() / 2) + 1;
            runs[position] = number.to_string().into_bytes();
        }
        load_and_use(&String::from_utf8(runs.concat()).unwrap())?;
    }
}
