//! Compiles the constants of `mpi.h`, and finds out which calls the MPI library has.

use std::collections::BTreeMap;
use std::path::Path;
use std::{env, fs};

/// Each condition, and a name whose declaration shows that it holds. Bindings such as mpi4py
/// look functions up by name, so the drop-in must define none that the library lacks.
const CONDITIONS: [(&str, &str); 9] = [
    ("has_progress_hook", "ompi_mpi_comm_world"),
    ("has_mpi_1", "MPI_Errhandler_create"),
    ("has_stateful_handlers", "MPIX_Comm_create_errhandler_x"),
    ("has_large_counts", "MPI_Allreduce_c"),
    ("has_persistent", "MPI_Allreduce_init"),
    ("has_persistent_extension", "MPIX_Allreduce_init"),
    ("has_idup_with_info", "MPI_Comm_idup_with_info"),
    ("has_sessions", "MPI_Session_init"),
    ("has_status_of_many", "MPI_Request_get_status_all"),
];

/// Parts of the names of functions that neither block nor call a handler. The library may lack them,
/// the drop-in looks them up, or any thread may call them.
const LEFT_ALONE: [&str; 8] = [
    "MPI_T_",
    "f08",
    "MPIX_Query_",
    "MPI_Get_library_version",
    "MPI_Get_version",
    "MPI_Initialized",
    "MPI_Finalized",
    "MPI_Is_thread_main",
];

/// The functions that return a code, each with the number of its parameters.
fn declared(header: &str) -> BTreeMap<&str, usize> {
    let function = |declaration| {
        let (name, rest) = str::split_once(declaration, '(')?;
        let parameters = rest.split_once(')')?.0;
        let count = if parameters.trim() == "void" { 0 } else { parameters.split(',').count() };
        (name.starts_with("MPI") && !parameters.contains("...")).then_some((name.trim(), count))
    };
    header.split("\nint P").skip(1).filter_map(function).collect()
}

/// The text that `src/others.rs` includes.
fn others(header: &str) -> String {
    let read = |file: &Path| fs::read_to_string(file).expect("the sources are there");
    let files = fs::read_dir("src").expect("the sources are there").flatten();
    let sources = String::from_iter(files.map(|file| read(&file.path())));
    let collectives = read(Path::new("src/collectives.rs"));
    let has_stand_in = |name: &str| {
        let stem = name.split_once('_').map_or(name, |(_, stem)| stem);
        let stem = stem.trim_end_matches("_c").trim_end_matches("_init");
        sources.contains(&format!("\"{name}\"(")) || collectives.contains(&format!("\"{stem}\""))
    };
    let mut text = String::new();
    for (name, count) in declared(header) {
        if !has_stand_in(name) && !LEFT_ALONE.iter().any(|part| name.contains(part)) {
            let words = Vec::from_iter((0..count).map(|place| format!("word_{place}"))).join(", ");
            text += &format!("    {name:?}({words});\n");
        }
    }
    format!("others! {{\n{text}}}\n")
}

fn main() {
    println!("cargo::rerun-if-changed=src");
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,libcollecta_mpi.so");
    // A `PMPI_` function must reach our `MPI_` one, and not a profiler's, which would call it again.
    println!("cargo::rustc-cdylib-link-arg=-Wl,-Bsymbolic-functions");
    let library = build_probe_mpi::probe().expect("the mpi crate's build has found a library");
    let mut build = cc::Build::new();
    build.file("src/constants.c").includes(&library.include_paths);
    if let Some(mpicc) = library.mpicc {
        build.compiler(mpicc);
    }
    build.compile("constants");

    let header = String::from_utf8_lossy(&build.expand()).into_owned();
    let names = Vec::from_iter(header.split(|c: char| !c.is_alphanumeric() && c != '_'));
    for (condition, name) in CONDITIONS {
        println!("cargo::rustc-check-cfg=cfg({condition})");
        if names.contains(&name) {
            println!("cargo::rustc-cfg={condition}");
        }
    }
    let folder = env::var_os("OUT_DIR").expect("cargo sets it");
    fs::write(Path::new(&folder).join("others.rs"), others(&header)).expect("cargo has made it");
}
