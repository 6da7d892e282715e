//! Properties of the loader over generated files.

use collecta::algorithms::{Algorithm, Collective, LinkClass, catalogue};
use collecta::select::{Rule, Rules, SelectError, Selector};
use proptest::prelude::*;
use proptest::sample::{Index, select};

use crate::files::VERSION_1;
use crate::{call, chosen, fingerprint, on_link, spread};

const CONDITION: &str = "(not )?(even|power-of-two|commutative|hierarchy|equal-(nodes|blocks))\
    |link (==|!=) (fabric|ethernet|slow)\
    |size(/ranks)? (<|<=|==|>=|>) [0-9]{1,19}( KiB|MB|\\.5 GiB)?\
    |(count|ranks|nodes)(<|<=|==|>=|>)([0-9]{1,2}|pof2)";

fn any_rules() -> impl Strategy<Value = Rules> {
    let rule = (select(Vec::from_iter(catalogue())), prop::collection::vec(CONDITION, 0..3));
    let to_rule = |(algorithm, conditions): (&'static Algorithm, Vec<String>)| {
        conditions.iter().try_fold(Rule::new(algorithm), |rule, text| rule.when(text)).ok()
    };
    prop::collection::vec(rule.prop_filter_map("tests what its collective may not", to_rule), 0..40)
        .prop_map(|rules| Rules::new("generated", rules))
}

proptest! {
    #[test]
    fn written_rules_read_back_the_same(rules in any_rules()) {
        let read = Rules::parse("read", &rules.to_toml()).unwrap();
        prop_assert_eq!(read.to_toml(), rules.to_toml());
        prop_assert_eq!(fingerprint(&read), fingerprint(&rules));
    }

    #[test]
    fn a_threshold_survives_being_written(size in 1..1usize << 50, shift in 0..50u32) {
        let size = (size >> shift << shift).max(1);
        let rule = |name| Rule::new(Algorithm::find(Collective::Scan, name).unwrap());
        let large = rule("chain").when(&format!("size >= {size}")).unwrap();
        let rules = Rules::new("exact", [large, rule("recursive-doubling")]);
        prop_assert_eq!(chosen(&rules, &call(Collective::Scan, 2, size)), "chain");
        prop_assert_eq!(chosen(&rules, &call(Collective::Scan, 2, size - 1)), "recursive-doubling");
    }

    #[test]
    fn any_rules_choose_an_algorithm_that_applies(
        rules in any_rules(),
        (ranks, per_node, count) in (1..70usize, 1..9usize, 0..1usize << 22),
        commutative: bool,
    ) {
        let selector = Selector::new(rules);
        for &collective in Collective::ALL {
            let problem = spread(call(collective, ranks, count), per_node).commutative(commutative);
            let algorithm = selector.choose(&problem, None).unwrap().algorithm();
            prop_assert_eq!(algorithm.check(&problem), Ok(()));
        }
    }

    #[test]
    fn no_rules_let_the_link_choose_a_reduction(
        rules in any_rules(),
        (ranks, per_node, shift) in (1..70usize, 1..9usize, 0..26u32),
        commutative: bool,
    ) {
        for &collective in Collective::ALL.iter().filter(|collective| collective.reduces()) {
            let problem = spread(call(collective, ranks, 1 << shift), per_node).commutative(commutative);
            for &link in LinkClass::ALL {
                prop_assert_eq!(chosen(&rules, &on_link(link, problem.clone())), chosen(&rules, &problem));
            }
        }
    }

    #[test]
    fn a_damaged_file_is_read_or_blamed_on_one_of_its_lines(
        place: Index,
        removed in 0..12usize,
        inserted in "[\\]\\[{}\"'=<>,.#\n a-z0-9é]{0,4}|\\PC{0,4}",
    ) {
        let start = place.index(VERSION_1.len());
        let mut text = VERSION_1.to_owned();
        text.replace_range(start..(start + removed).min(text.len()), &inserted);
        match Rules::parse("damaged", &text) {
            Ok(rules) => prop_assert!(Rules::parse("again", &rules.to_toml()).is_ok()),
            Err(SelectError::File { line, cause, .. }) => {
                prop_assert!((1..=text.split('\n').count()).contains(&line) && !cause.is_empty());
            }
            Err(other) => prop_assert!(false, "{other} has no line"),
        }
    }
}
