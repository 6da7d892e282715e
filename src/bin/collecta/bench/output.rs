//! A file that a long measurement will end in.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::Job;
use crate::Result;

/// Fails on all ranks, before anything is measured, if rank 0 could not [`save`] to `path`.
pub fn check_writable(job: &Job, path: &Path) -> Result {
    let probe = if job.rank() == 0 { draft(path).map(drop) } else { Ok(()) };
    job.agree(probe.map_err(|error| unwritable(path, error)))
}

/// Replaces the file with all of `text`, or leaves it as it is.
pub fn save(path: &Path, text: &str) -> Result {
    let saved = draft(path).and_then(|(mut draft, target)| {
        draft.write_all(text.as_bytes())?;
        draft.as_file().sync_all()?;
        Ok(draft.persist(target).map(drop)?)
    });
    Ok(saved.map_err(|error| unwritable(path, error))?)
}

fn unwritable(path: &Path, error: io::Error) -> String {
    format!("cannot write {}: {error}", path.display())
}

/// An empty file beside the one that `path` leads to, and the place of that one.
fn draft(path: &Path) -> io::Result<(NamedTempFile, PathBuf)> {
    let (target, permissions) = match fs::metadata(path) {
        Ok(existing) if existing.is_file() => {
            File::options().write(true).open(path)?;
            (path.canonicalize()?, existing.permissions())
        }
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        Err(_) if !path.to_string_lossy().ends_with('/') => {
            (std::path::absolute(path)?, Permissions::from_mode(0o666))
        }
        _ => return Err(io::Error::other("it is not a regular file")),
    };
    let folder = target.parent().unwrap_or(&target);
    // The draft's own name would only confuse.
    let draft = tempfile::Builder::new().permissions(permissions).tempfile_in(folder);
    Ok((draft.map_err(|error| error.kind())?, target))
}
