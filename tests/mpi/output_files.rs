//! The files that the command writes: `tune --output` and `bench --svg`.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::Path;

use crate::bench::{fails_once, run};
use crate::support::{Job, Outcome};

const WRITERS: [&str; 2] = ["tune scan --sizes 8 --quiet --output", "bench scan --sizes 8 --svg"];

fn write(writer: &str, path: &Path) -> Outcome {
    let job = Job::new().wrapper(&["sh", "-c", r#"umask 027 && exec "$@""#, "sh"]);
    run(&job, 2, &format!("{writer} {}", path.display()))
}

fn mode(path: &Path) -> String {
    format!("{:o}", fs::metadata(path).unwrap().permissions().mode() & 0o7777)
}

#[test]
fn a_file_that_is_replaced_keeps_its_mode() {
    for writer in WRITERS {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("shared");
        fs::write(&path, "").unwrap();
        fs::set_permissions(&path, Permissions::from_mode(0o664)).unwrap();
        write(writer, &path).assert_success();
        assert!(fs::metadata(&path).unwrap().len() > 0);
        assert_eq!(mode(&path), "664", "{writer}");
    }
}

#[test]
fn a_link_to_a_file_that_is_not_there_yet_stays_a_link() {
    let folder = tempfile::tempdir().unwrap();
    let [link, file] = ["link", "file"].map(|name| folder.path().join(name));
    symlink("file", &link).unwrap();
    write(WRITERS[0], &link).assert_success();
    assert!(link.is_symlink());
    assert_eq!(mode(&file), "640", "a new file follows the umask");
}

#[test]
fn a_missing_folder_is_named() {
    let folder = tempfile::tempdir().unwrap();
    let missing = folder.path().join("missing");
    for writer in WRITERS {
        let cause = format!("the folder {} does not exist", missing.display());
        fails_once(write(writer, &missing.join("file")), &cause);
    }
}
