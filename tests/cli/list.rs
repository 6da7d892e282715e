//! `collecta list`.

use collecta::algorithms::catalogue;

use crate::{json, run};

#[test]
fn both_forms_hold_the_whole_catalogue() {
    let (text, listed) = (run("list"), json("list --json"));
    assert_eq!(listed.as_array().unwrap().len(), catalogue().len());
    for (index, algorithm) in catalogue().iter().enumerate() {
        let names = [algorithm.collective().name(), algorithm.name()];
        assert_eq!([&listed[index]["collective"], &listed[index]["algorithm"]], names);
        let row = text.lines().nth(index + 1).unwrap();
        assert!(row.split_whitespace().take(2).eq(names), "{row}");
        assert!(row.ends_with(algorithm.cost_formula()), "{row}");
    }
}

#[test]
fn one_collective_comes_with_its_restrictions() {
    let text = run("list Alltoall");
    assert!(text.contains("power of two") && !text.contains("broadcast"), "{text}");
    let listed = json("list alltoall --json");
    let restricted = listed.as_array().unwrap().iter().filter_map(|entry| {
        (entry["restrictions"]["power_of_two"] == true).then_some(&entry["algorithm"])
    });
    assert_eq!(Vec::from_iter(restricted), ["pairwise"]);
}
