//! A file that a long measurement will end in.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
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
    let existing = match fs::metadata(path) {
        Ok(existing) if existing.is_file() => {
            File::options().write(true).open(path)?;
            Some(existing)
        }
        Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error),
        Err(_) if !path.to_string_lossy().ends_with('/') => None,
        _ => return Err(io::Error::other("it is not a regular file")),
    };
    let target = follow_links(path)?;
    let folder = target.parent().unwrap_or(&target);
    let permissions =
        existing.as_ref().map_or(Permissions::from_mode(0o666), |it| it.permissions());
    let draft = tempfile::Builder::new().permissions(permissions).tempfile_in(folder);
    // The error names the draft, which would only confuse.
    let draft = draft.map_err(|error| {
        let folder = folder.display();
        io::Error::other(match error.kind() {
            io::ErrorKind::NotFound => format!("the folder {folder} does not exist"),
            kind => format!("no file can be made in the folder {folder}: {kind}"),
        })
    })?;
    if let Some(existing) = existing {
        // Only root may give a file away, and others only to their own groups.
        let _ = fchown(&draft, None, Some(existing.gid()));
        let _ = fchown(&draft, Some(existing.uid()), None);
        // The umask has cut the mode that the draft was made with.
        draft.as_file().set_permissions(existing.permissions())?;
    }
    Ok((draft, target))
}

/// Unlike `canonicalize`, this also follows a link to a file that is not there yet.
fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = std::path::absolute(path)?;
    // `draft` has met the error of a loop before it comes here.
    while let Ok(next) = fs::read_link(&path) {
        path.pop();
        path.push(next);
    }
    Ok(path)
}
