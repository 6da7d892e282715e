//! What each rank of a wrong program is told, and what its job is.

use std::fmt::Debug;
use std::sync::Mutex;

use collecta::sim::Simulator;
use collecta::{Comm, Engine, Error, ErrorKind};

pub type Verdict = Result<(), Error>;

#[derive(Debug)]
pub struct Verdicts {
    pub ranks: Vec<Verdict>,
    pub job: Verdict,
}

impl Verdicts {
    pub fn of(simulator: &Simulator, call: impl Fn(&Comm) -> Verdict + Sync) -> Self {
        let ranks = Mutex::new(Vec::new());
        let job = simulator.run(|comm| {
            let verdict = call(&comm);
            ranks.lock().unwrap().push((comm.rank(), verdict));
        });
        let mut ranks = ranks.into_inner().unwrap();
        ranks.sort_by_key(|&(rank, _)| rank);
        Self { ranks: ranks.into_iter().map(|(_, verdict)| verdict).collect(), job: job.map(drop) }
    }

    pub fn all_ranks_mismatch(&self, words: &[&str]) -> bool {
        self.ranks.iter().all(|verdict| is_mismatch(verdict, words))
    }

    /// A sender cannot always know, so the error may be a caller's or the job's.
    pub fn any_mismatch(&self, words: &[&str]) -> bool {
        self.ranks.iter().chain([&self.job]).any(|verdict| is_mismatch(verdict, words))
    }
}

pub fn is_mismatch(verdict: &Verdict, words: &[&str]) -> bool {
    verdict.as_ref().is_err_and(|error| {
        error.kind() == ErrorKind::Mismatch
            && words.iter().all(|word| error.to_string().contains(word))
    })
}

pub fn checking(simulator: Simulator) -> Simulator {
    simulator.engine(Engine::builder().check(true))
}

/// The cases that went wrong, so that one failure does not hide the others.
#[derive(Default)]
#[must_use]
pub struct Misses(Vec<String>);

impl Misses {
    pub fn expect(&mut self, holds: bool, case: impl Debug, found: impl Debug) {
        self.0.extend((!holds).then(|| format!("{case:?}: {found:?}")));
    }

    #[track_caller]
    pub fn assert_none(self) {
        assert!(self.0.is_empty(), "{} cases went wrong:\n{}", self.0.len(), self.0.join("\n"));
    }
}
