//! How a job ended.

use std::fmt;

use serde::{Deserialize, Serialize};

#[derive(Clone, Serialize, Deserialize)]
#[must_use = "a job that is not checked cannot fail"]
pub struct Outcome {
    pub command: String,
    /// The launcher's exit code, or `None` if a signal ended it.
    pub code: Option<i32>,
    pub timed_out: bool,
    /// The ranks of a test that did not return from its closure and finalize. MPICH's launcher can
    /// exit with 0 although there are some.
    pub unfinished: Vec<usize>,
    pub stdout: String,
    pub stderr: String,
}

impl Outcome {
    #[track_caller]
    pub fn assert_success(&self) -> &Self {
        assert!(self.code == Some(0) && !self.timed_out && self.unfinished.is_empty(), "{self}");
        self
    }

    /// The job ended by itself, with a status other than 0.
    #[track_caller]
    pub fn assert_failure(&self) -> &Self {
        assert!(self.code != Some(0) && !self.timed_out, "expected a prompt failure, but {self}");
        self
    }

    /// `text` is in the standard output or the standard error.
    #[track_caller]
    pub fn assert_prints(&self, text: &str) -> &Self {
        let printed = self.stdout.contains(text) || self.stderr.contains(text);
        assert!(printed, "expected {text:?} in the output, but {self}");
        self
    }
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.code {
            _ if self.timed_out => write!(f, "the job timed out")?,
            Some(code) => write!(f, "the job exited with {code}")?,
            None => write!(f, "a signal ended the job")?,
        }
        if !self.unfinished.is_empty() {
            write!(f, " and ranks {:?} did not finish", self.unfinished)?;
        }
        write!(f, "\n$ {}\n--- stdout\n{}\n--- stderr\n{}", self.command, self.stdout, self.stderr)
    }
}
