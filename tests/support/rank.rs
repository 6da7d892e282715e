//! A rank's side of a launched test. It hears from the test, and answers, through a folder.

#![allow(unsafe_code)]

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs, process};

use mpi::environment::Universe;
use mpi::traits::Communicator;
use serde::{Deserialize, Serialize};
use tempfile::TempDir;

use super::{Job, Outcome, scratch_folder};

pub const FOLDER_VARIABLE: &str = "TEST_JOB_FOLDER";
const ASSIGNMENT_FILE: &str = "assignment.json";
/// How long after the job's timeout a rank ends itself.
const ORPHAN_SECONDS: u32 = 30;

#[derive(Serialize, Deserialize)]
pub struct Assignment {
    folder: PathBuf,
    ranks: usize,
    /// The outcomes of the launches that come before this one in the test.
    pub earlier: Vec<Outcome>,
}

impl Assignment {
    /// Returns the folder to name in [`FOLDER_VARIABLE`].
    pub fn issue(ranks: usize, earlier: Vec<Outcome>) -> TempDir {
        let folder = TempDir::new_in(scratch_folder()).unwrap();
        let assignment = Self { folder: folder.path().into(), ranks, earlier };
        let json = serde_json::to_vec(&assignment).unwrap();
        fs::write(folder.path().join(ASSIGNMENT_FILE), json).unwrap();
        folder
    }

    /// `None` unless this process is a rank.
    pub fn received() -> Option<&'static Self> {
        static RECEIVED: LazyLock<Option<Assignment>> = LazyLock::new(|| {
            let file = Path::new(&env::var_os(FOLDER_VARIABLE)?).join(ASSIGNMENT_FILE);
            Some(serde_json::from_slice(&fs::read(file).unwrap()).unwrap())
        });
        RECEIVED.as_ref()
    }

    pub fn run(&self, job: &Job, main: impl FnOnce(Universe)) -> ! {
        // If the test is interrupted, nobody else is left to end a rank that hangs.
        // SAFETY: `alarm` has no preconditions.
        unsafe { libc::alarm(job.timeout.as_secs() as u32 + ORPHAN_SECONDS) };

        let (universe, provided) = mpi::initialize_with_threading(job.threading)
            .expect("a test leaves it to the launch to initialise MPI");
        let (rank, size) = (universe.world().rank() as usize, universe.world().size() as usize);
        assert!(
            size == self.ranks,
            "the world has size {size}, not {}: set MPIRUN to the launcher of the linked library",
            self.ranks
        );
        assert!(provided >= job.threading, "MPI provides only {provided:?} threading");

        main(universe);
        fs::write(mark(&self.folder, rank), "").unwrap();
        process::exit(0)
    }
}

/// The ranks that have not reported success.
pub fn unmarked(folder: &Path, ranks: usize) -> Vec<usize> {
    (0..ranks).filter(|&rank| !mark(folder, rank).exists()).collect()
}

fn mark(folder: &Path, rank: usize) -> PathBuf {
    folder.join(format!("rank-{rank}-passed"))
}
