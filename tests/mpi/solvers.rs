//! The examples `cg`, `heat` and `ntf`.

#[path = "../../examples/cg/matrix.rs"]
mod matrix;

use tempfile::NamedTempFile;

use crate::support::{Job, Outcome};

const BANNER: &str = "%%MatrixMarket matrix coordinate real symmetric\n";
const TRIDIAGONAL: &str = "% a comment\n3 3 5\n1 1 2\n2 1 -1\n2 2 3\n3 2 -1\n3 3 4\n";

/// The number that a successful job printed after `name`.
fn printed(outcome: &Outcome, name: &str) -> f64 {
    let mut lines = outcome.assert_success().stdout.lines();
    let number = lines.find_map(|line| line.strip_prefix(name)?.trim().parse().ok());
    number.unwrap_or_else(|| panic!("no {name} in {outcome}"))
}

fn file_of(text: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

#[test]
fn cg_converges_alike_on_any_ranks() {
    let iterations = [1, 2, 3].map(|ranks| {
        let outcome = Job::new().example(ranks, "cg", &[]);
        assert!(printed(&outcome, "residual") <= 1e-8);
        printed(&outcome, "iterations")
    });
    // Theory bounds them by about 600 for this matrix; steepest descent takes tens of thousands.
    assert!(
        iterations.iter().all(|n| *n < 600.0 && (n - iterations[0]).abs() <= 2.0),
        "{iterations:?}"
    );
}

#[test]
fn cg_solves_a_file_with_fewer_rows_than_ranks() {
    let file = file_of(&format!("{BANNER}{TRIDIAGONAL}"));
    let outcome = Job::new().example(4, "cg", &[file.path().to_str().unwrap()]);
    assert_eq!(printed(&outcome, "iterations"), 3.0);
    assert!(printed(&outcome, "residual") < 1e-14);
}

#[test]
fn cg_fails_on_every_rank() {
    // These pass the reader's tests, which stop at minors of order 2.
    let indefinite = "3 3 6\n1 1 1\n2 2 1\n3 3 1\n2 1 -0.9\n3 1 -0.8\n3 2 -0.7\n";
    let singular = "3 3 6\n1 1 2\n2 2 2\n3 3 2\n2 1 -1\n3 1 -1\n3 2 -1\n";
    let report = r#""$0" "$@"; echo "status $?""#;
    // Only the rank that makes the folder gets a file that exists.
    let lose_file = r#"mkdir "$1.lock" || set -- "$1.missing"; "$0" "$@"; echo "status $?""#;
    for (entries, script, cause) in [
        (indefinite, report, "not positive definite"),
        (singular, report, "the norm of A·1 is 0"),
        ("3 3 5\n1 1 2\n", report, "states 5 entries, but 1 follow"),
        (TRIDIAGONAL, lose_file, "2 other ranks could not read the matrix"),
    ] {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("a.mtx");
        std::fs::write(&path, format!("{BANNER}{entries}")).unwrap();
        let job = Job::new().wrapper(&["sh", "-c", script]);
        let outcome = job.example(3, "cg", &[path.to_str().unwrap()]);
        assert_eq!(outcome.assert_prints(cause).stdout.matches("status 1").count(), 3, "{outcome}");
    }
}

#[test]
fn a_matrix_reads_alike_however_it_was_saved() {
    let clean = format!("{BANNER}{TRIDIAGONAL}");
    for text in [
        clean.clone(),
        clean.replace('\n', "\r\n"),
        clean.replace('\n', "\r"),
        format!("\u{feff}{clean}"),
        clean.to_uppercase(),
        format!("\n{}", clean.replace('\n', " \n\n  ")),
        clean.replace(' ', "\t "),
        clean.trim_end().into(),
        clean.replace("real", "integer"),
        clean.replace("3 3 4", "% the last\n3 3 +.4E+01"),
        clean.replace("2 1 -1", "1 2 -1"),
        clean.replace("symmetric", "general").replace("3 3 5", "3 3 7\n1 2 -1\n2 3 -1"),
    ] {
        let dense = matrix::read(file_of(&text).path()).unwrap().to_dense();
        assert!(dense.iter().eq(&[2.0, -1.0, 0.0, -1.0, 3.0, -1.0, 0.0, -1.0, 4.0]), "{text:?}");
    }
}

#[test]
fn a_bad_matrix_is_refused_with_its_cause() {
    let clean = format!("{BANNER}{TRIDIAGONAL}");
    for (good, bad, cause) in [
        (&clean[..], "", "the file is empty"),
        (TRIDIAGONAL, "", "ends before its sizes"),
        ("real", "complex", "begins `%%MatrixMarket matrix coordinate real|integer"),
        ("3 3 5", "3 3", "line 3: expected `ROWS COLUMNS ENTRIES`"),
        ("3 3 5", "3 3 4", "line 3 states 4 entries, but 5 follow"),
        ("3 3 5", "3 3 999999999999999999", "but 5 follow"),
        ("3 3 5", "3 4 5", "is 3 by 4"),
        ("3 3 5", "999999999999 999999999999 5", "5 entries cannot fill a diagonal"),
        ("1 1 2", "0 0 2", "line 4: expected `ROW COLUMN VALUE`, counting from 1"),
        ("2 2 3", "\n2 2 3,5", "line 7: expected"),
        ("3 3 4", "3 3", "line 8: expected"),
        ("3 2 -1", "4 2 -1", "entry (4, 2) lies outside the 3 rows"),
        ("3 2 -1", "18446744073709551615 2 -1", "lies outside"),
        ("3 2 -1", "1 2 -1", "listed twice"),
        ("2 2 3", "2 2 nan", "entry (2, 2) is NaN"),
        ("2 2 3", "2 2 -3", "not positive definite: entry (2, 2) is -3"),
        ("2 2 3", "3 1 1", "not positive definite: entry (2, 2) is 0"),
        ("2 1 -1", "2 1 3", "not positive definite: entry (1, 2) outweighs"),
        ("symmetric", "general", "not symmetric: entry (2, 1)"),
    ] {
        let message = matrix::read(file_of(&clean.replace(good, bad)).path()).unwrap_err();
        assert!(message.contains(cause), "{bad:?}: {message}");
    }
}

#[test]
fn the_generated_matrix_is_the_laplacian() {
    let rows = [[4, -1, -1, 0], [-1, 4, 0, -1], [-1, 0, 4, -1], [0, -1, -1, 4]];
    let entries = rows.into_iter().flatten().map(f64::from);
    assert!(matrix::poisson(2).to_dense().into_iter().eq(entries));
}

#[test]
fn heat_has_the_same_field_on_any_grid() {
    let runs: [(usize, &[&str]); 4] = [(1, &[]), (2, &["1", "2"]), (3, &[]), (6, &["2", "3"])];
    let heat =
        runs.map(|(ranks, shape)| printed(&Job::new().example(ranks, "heat", shape), "heat"));
    assert_eq!(heat, [heat[0]; 4]);
}

#[test]
fn ntf_has_the_same_error_on_any_ranks() {
    let errors = [1, 3, 8].map(|ranks| printed(&Job::new().example(ranks, "ntf", &[]), "error"));
    assert!(errors.iter().all(|error| (error - errors[0]).abs() < 1e-12), "{errors:?}");
}
