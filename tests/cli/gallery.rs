//! Keeps `schedules/gallery` current. `UPDATE_GALLERY=1 cargo test --test cli` rewrites it.

use std::collections::BTreeSet;
use std::path::Path;
use std::{env, fs};

use crate::run;

/// Each file is named collective-algorithm.format, and shows the call with these flags.
const GALLERY: [(&str, &str); 7] = [
    ("broadcast-scatter-ring-allgather.svg", "--ranks 6 --size 1MiB"),
    ("broadcast-chain.svg", "--ranks 4 --ranks-per-node 1 --size 1MiB"),
    ("allreduce-two-level.svg", "--ranks 6 --ranks-per-node 3 --size 16KiB"),
    ("allreduce-rabenseifner.txt", "--ranks 4 --size 1KiB"),
    ("allreduce-recursive-doubling.dot", "--ranks 3 --size 64"),
    ("allgather-ring.json", "--ranks 3 --size 1KiB"),
    ("barrier-dissemination.goal", "--ranks 4"),
];

#[test]
fn the_gallery_is_what_show_prints() {
    let directory = Path::new("schedules/gallery");
    for (name, flags) in GALLERY {
        let (entry, extension) = name.split_once('.').unwrap();
        let (collective, algorithm) = entry.split_once('-').unwrap();
        let format = extension.replace("txt", "text");
        let shown = run(&format!("show {collective} -a {algorithm} {flags} -f {format}"));
        if env::var_os("UPDATE_GALLERY").is_some() {
            fs::write(directory.join(name), &shown).unwrap();
        }
        let is_current = fs::read_to_string(directory.join(name)).unwrap() == shown;
        assert!(is_current, "{name} is stale; run UPDATE_GALLERY=1 cargo test --test cli");
    }
    let files = fs::read_dir(directory).unwrap().map(|file| file.unwrap().file_name());
    assert_eq!(BTreeSet::from_iter(files), GALLERY.map(|(name, _)| name.into()).into());
}
