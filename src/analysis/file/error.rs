//! Why schedules cannot be loaded or stored.

use std::io;
use std::path::{Path, PathBuf};

use super::ScheduleFile;
use crate::analysis::Fault;

/// Why a [`ScheduleFile`] cannot be read or made. Its message gives the place and the cause.
#[derive(Debug, thiserror::Error)]
#[error("{}{cause}", path.as_ref().map(|path| format!("{}: ", path.display())).unwrap_or_default())]
pub struct FileError {
    path: Option<PathBuf>,
    cause: Cause,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Cause {
    #[error("cannot be read: {0}")]
    Io(#[from] io::Error),
    #[error("{}{_0}", if _0.is_data() { "" } else { "not valid JSON: " })]
    Malformed(#[from] serde_json::Error),
    #[error(
        "the file has format version {0}, but this collecta reads only up to version {newest}; \
         it needs a newer collecta",
        newest = ScheduleFile::VERSION
    )]
    NewerVersion(u64),
    #[error("{found} {what} are past a schedule file's limit of {limit}")]
    PastLimit { what: &'static str, found: usize, limit: usize },
    #[error("{0}")]
    Invalid(String),
    #[error("{0}")]
    Fault(Fault),
}

pub(super) fn within_limit(what: &'static str, found: usize, limit: usize) -> Result<(), Cause> {
    if found <= limit { Ok(()) } else { Err(Cause::PastLimit { what, found, limit }) }
}

impl FileError {
    pub(super) fn in_file(self, path: &Path) -> Self {
        Self { path: Some(path.to_owned()), ..self }
    }

    /// The fault, if the cause is a schedule that could race, leave its buffers or not be stored.
    pub fn fault(&self) -> Option<&Fault> {
        match &self.cause {
            Cause::Fault(fault) => Some(fault),
            _ => None,
        }
    }
}

impl From<Cause> for FileError {
    fn from(cause: Cause) -> Self {
        Self { path: None, cause }
    }
}
