//! Builds the drop-in and the programs, and runs them.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::support::{Job, Outcome};

pub const COLLECTA: &str = env!("CARGO_BIN_EXE_collecta");
const SCRATCH: &str = env!("CARGO_TARGET_TMPDIR");

/// `cargo test` does not build it. It lands beside the command, which finds it there.
pub static LIBRARY: LazyLock<PathBuf> = LazyLock::new(|| {
    let mut cargo = Command::new(env!("CARGO"));
    // With a test among the targets, collecta has the features that it has just been built with.
    cargo.args(["build", "--workspace", "--lib", "--test", "dropin"]);
    cargo.arg("--target-dir").arg(Path::new(SCRATCH).parent().unwrap());
    succeed(cargo.args((!cfg!(debug_assertions)).then_some("--release")));
    Path::new(COLLECTA).with_file_name("libcollecta_mpi.so")
});

/// Gives what it printed.
pub fn succeed(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    assert!(output.status.success(), "{command:?}\n{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8_lossy(&output.stdout).into_owned()
}

pub fn source(name: &str) -> String {
    format!("{}/tests/dropin/{name}", env!("CARGO_MANIFEST_DIR"))
}

/// The library's compiler for this source: `MPICC`, or its namesake for C++ or Fortran.
fn compiler_for(name: &str) -> PathBuf {
    let mpicc = PathBuf::from(std::env::var_os("MPICC").unwrap_or("mpicc".into()));
    let wanted = match name.rsplit_once('.').unwrap().1 {
        "c" => "mpicc",
        "cc" => "mpicxx",
        _ => "mpif90",
    };
    mpicc.with_file_name(mpicc.file_name().unwrap().to_str().unwrap().replace("mpicc", wanted))
}

/// Compiles a source of this folder, for the calling test alone.
pub fn compiled(name: &str, flags: &[&str]) -> String {
    let test = std::thread::current().name().unwrap().replace("::", "-");
    let program = format!("{SCRATCH}/{test}-{name}.out");
    let mut compiler = Command::new(compiler_for(name));
    // Fortran leaves a file for each module where it is run.
    let folder = tempfile::tempdir().unwrap();
    compiler.current_dir(&folder);
    succeed(compiler.arg(source(name)).args(flags).args(["-pthread", "-o", &program]));
    program
}

pub fn reporting() -> Job {
    Job::new().env("COLLECTA_REPORT", "1")
}

/// Runs a command under `collecta run`.
pub fn run(job: Job, ranks: usize, command: &[&str]) -> Outcome {
    LazyLock::force(&LIBRARY);
    job.collecta(ranks, &[&["run"], command].concat())
}

/// Every rank reached its end, and the report has the counts that the program expects.
#[track_caller]
pub fn assert_passes(outcome: &Outcome, ranks: usize) {
    outcome.assert_success();
    for rank in 0..ranks {
        outcome.assert_prints(&format!("rank {rank} is done"));
    }
    let expected =
        outcome.stdout.split_once("expect: ").and_then(|(_, rest)| rest.split_once("collectives"));
    let report = format!("collecta: {}collectives\n", expected.expect("the program counts").0);
    assert_eq!(outcome.stderr.matches(&report).count(), 1, "expected {report:?}, but {outcome}");
}
