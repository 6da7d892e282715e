//! `collecta verify`.

use collecta::algorithms::catalogue;

use crate::{fails, run, stdout, with_file};

#[test]
fn all_sweeps_the_catalogue() {
    let report = run("verify --all --up-to 3");
    assert_eq!(report.lines().count(), catalogue().len());
    assert!(!report.contains("verified 0 calls"), "{report}");
    // On 1, 2 and 3 ranks: 6, 6 and 7 counts with their links, times 1, 2 and 3 roots, times 1, 1
    // and 3 placements.
    assert!(report.contains("broadcast binomial: verified 81 calls on 1 to 3 ranks"), "{report}");
}

#[test]
fn one_call_lists_what_was_proved_and_what_does_not_apply() {
    let report = run("verify allreduce -p 7 --size 1MiB --ordered");
    assert!(report.contains("recursive-doubling allreduce of 1 MiB on 7 ranks"), "{report}");
    assert!(report.contains("proved: the operator is applied in rank order"), "{report}");
    assert!(report.contains("skipped: the allreduce algorithm circulant needs"), "{report}");
}

#[test]
fn a_file_from_show_verifies_until_it_is_broken() {
    let file = run("show allgather -p 3 --size 8 -a ring -f json");
    let verify = |text: &str| with_file("verify ring.json", "ring.json", text);
    assert!(stdout(&mut verify(&file).0).contains("exactly the right inputs"));
    fails(&mut verify(&file.replacen("\"to\": 1", "\"to\": 2", 1)).0, "meets no");
    fails(&mut verify(&file[..file.len() / 2]).0, "ring.json");
    fails(verify(&file).0.args(["--ranks", "4"]), "holds its own call");
}
