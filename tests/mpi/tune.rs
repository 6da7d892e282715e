//! `collecta tune`, and the rules that it writes.

use std::fs;

use collecta::algorithms::{Collective, Problem, Topology};
use collecta::select::{Rules, Selector};

use crate::bench::{fails_once, run};
use crate::support::Job;

#[test]
fn the_rules_load_and_cover_only_what_was_measured() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tuned.toml");
    fs::write(&path, "an earlier file").unwrap();
    let tuned = run(&Job::new(), 2, &format!("tune --sizes 64 -o {}", path.display()));
    tuned
        .assert_success()
        .assert_prints("Wrote")
        .assert_prints(&format!("/{}", Collective::ALL.len()));

    let selector = Selector::new(Rules::load(&path).unwrap());
    let is_covered = |problem: &Problem| {
        selector.choose(problem, None).unwrap().to_string().contains("tuned.toml:")
    };
    for &collective in Collective::ALL {
        let problem = Problem::new(collective, 2).element_size(8).count(8);
        assert!(is_covered(&problem), "{collective}");
        for other in [Topology::one_node(3), Topology::blocked(2, 1)] {
            assert!(!is_covered(&problem.clone().topology(other)), "{collective}");
        }
    }

    let used = run(&Job::new().env("COLLECTA_RULES", &path), 2, "bench allreduce --sizes 64");
    let algorithm = |table: &str| {
        let row = table.lines().find(|line| line.starts_with("allreduce")).unwrap();
        row.split_whitespace().nth(3).unwrap().to_owned()
    };
    assert_eq!(algorithm(&used.assert_success().stdout), algorithm(&tuned.stdout));
}

#[test]
fn a_failure_leaves_the_folder_as_it_was() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("tuned.toml");
    fs::write(&path, "an earlier file").unwrap();
    let tune =
        |arguments: &str| run(&Job::new(), 2, &format!("tune -o {}{arguments}", path.display()));
    fails_once(tune("/inside.toml"), "cannot write");
    fails_once(tune(" --sizes 4GiB"), "2 GiB");
    assert_eq!(fs::read_to_string(&path).unwrap(), "an earlier file");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
}
