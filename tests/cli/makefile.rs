//! The Makefile's support for an MPI that is outside the loader's path.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::stdout;

/// The flags that `make` gives rustc and rustdoc, with these variables on its command line.
fn flags(variables: &[String]) -> String {
    let mut make = Command::new("make");
    make.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("RUSTFLAGS", "-g");
    make.args(["--eval", "flags: ; @echo $$RUSTFLAGS / $$RUSTDOCFLAGS", "flags"]).args(variables);
    stdout(&mut make).trim().to_owned()
}

#[test]
fn programs_remember_the_folder_of_the_library_that_they_are_linked_to() {
    let folder = tempfile::tempdir().unwrap();
    let path = |name| folder.path().join(name);
    fs::create_dir_all(path("lib/pkgconfig")).unwrap();
    fs::write(path("mpicc"), "#!/bin/sh\necho 'cc -I/own/include -L\"/own/lib\" -lmpi'").unwrap();
    fs::set_permissions(path("mpicc"), Permissions::from_mode(0o755)).unwrap();
    for (file, name) in [("lib/pkgconfig/mpich.pc", "cray"), ("mpi.pc", "listed")] {
        let package =
            format!("Name: mpi\nDescription: MPI\nVersion: 1\nLibs: -L/{name}/lib -lmpi\n");
        fs::write(path(file), package).unwrap();
    }

    let mut variables = Vec::new();
    assert_eq!(flags(&variables), "-g /");
    // Each overrides those before it.
    let ways = [
        ("MPICC", "mpicc", "own"),
        ("CRAY_MPICH_DIR", "", "cray"),
        ("MPI_PKG_CONFIG", "mpi.pc", "listed"),
    ];
    for (variable, file, name) in ways {
        variables.push(format!("{variable}={}", path(file).display()));
        let flag = format!("-Clink-arg=-Wl,-rpath,/{name}/lib");
        assert_eq!(flags(&variables), format!("-g {flag} / {flag}"));
    }
}
