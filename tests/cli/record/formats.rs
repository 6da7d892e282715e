//! One operation in each format, and the whole record for Perfetto.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;
use std::time::Duration;

use collecta::exchange::Mode;
use collecta::record::Record;
use collecta::{Layout, View, op, sim};
use serde_json::Value;

use super::{on, recorded, sums};
use crate::{fails, stdout};

fn shown(folder: &Path, flags: &str) -> String {
    stdout(&mut on(folder, "show", flags))
}

fn json(folder: &Path, flags: &str) -> Value {
    serde_json::from_str(&shown(folder, flags)).unwrap()
}

fn items(array: &Value) -> &[Value] {
    array.as_array().unwrap()
}

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn step<'a>(operation: &'a Value, site: &Value) -> &'a Value {
    &operation["ranks"][number(&site["rank"]) as usize]["steps"][number(&site["step"]) as usize]
}

#[test]
fn the_critical_path_leads_from_the_late_rank_to_the_last_step() {
    let folder = recorded(8, |comm| {
        // The first call compiles, and the later ones are short calls.
        for turn in 0..2 {
            sim::sleep(Duration::from_millis(if comm.rank() == 5 - turn { 5 } else { 0 }));
            comm.with_algorithm("recursive-doubling").allreduce(vec![1], op::Sum).wait().unwrap();
        }
    });
    for turn in 0..2 {
        let operation = json(folder.path(), &format!("--operation {turn} -f json"));
        let (path, messages) = (items(&operation["critical_path"]), items(&operation["messages"]));
        assert_eq!((number(&path[0]["rank"]) as i32, messages.len()), (5 - turn, 8 * 3));
        assert_eq!(step(&operation, path.last().unwrap())["end"], operation["seconds"]);
        for pair in path.windows(2) {
            let follows = pair[0]["rank"] == pair[1]["rank"]
                && items(&step(&operation, &pair[1])["after"]).contains(&pair[0]["step"]);
            let meets =
                |it: &Value| [&it["send"], &it["recv"]].iter().all(|end| pair.contains(end));
            assert!(follows || messages.iter().any(meets), "{pair:?}");
        }
        for message in messages {
            let [send, receive] = ["send", "recv"].map(|end| step(&operation, &message[end]));
            assert!(number(&send["start"]) <= number(&receive["end"]));
        }
        let marked = shown(folder.path(), &format!("--operation {turn}")).matches(" * ").count();
        let dot = shown(folder.path(), &format!("--operation {turn} -f dot"));
        assert_eq!([marked, dot.matches(", penwidth=3]").count()], [path.len(); 2]);
    }
}

#[test]
fn all_stages_are_shown_with_the_rules_that_chose_them() {
    let folder = recorded(3, |comm| {
        let messages = vec![((comm.rank() + 1) % 3, vec![0_u8; 777])];
        comm.exchanger().mode(Mode::Collective).exchange(messages).wait().unwrap();
    });
    let text = shown(folder.path(), "--operation 0 --rank 1");
    let parts =
        ["Stage 0: alltoall by", "Stage 1: direct", "by the rule at default:", "777] to rank 2"];
    assert!(parts.iter().all(|part| text.contains(part)) && !text.contains("\nrank 0"), "{text}");
    assert!(shown(folder.path(), "--operation 0 -f goal").contains("send 777b to 2"));
    assert!(
        stdout(&mut on(folder.path(), "predict", "--operation 0 --latency 1ms"))
            .contains("all stages  2.0")
    );
}

#[test]
fn each_call_shows_its_own_lengths_and_layout() {
    let folder = recorded(2, |comm| {
        for turn in [1, 2, 1] {
            let column = View::new(vec![0; 20], Layout::strided(turn, 4, 1, 5));
            comm.broadcast(0, column).wait().unwrap();
            comm.alltoallv(vec![0_u8; 2 * turn], vec![0; 2 * turn], &[turn; 2], &[turn; 2])
                .wait()
                .unwrap();
        }
    });
    for (place, turn) in [1, 2, 1].into_iter().enumerate() {
        for format in ["text", "dot", "svg", "json", "goal"] {
            let shown = shown(folder.path(), &format!("--operation {} -f {format}", 2 * place));
            assert!(shown.contains(&format!("{turn}..{} × 4 every 5", turn + 1)), "{shown}");
        }
        let send = format!("send input[{turn}..{}] to rank 1", 2 * turn);
        assert!(shown(folder.path(), &format!("--operation {}", 2 * place + 1)).contains(&send));
    }
}

#[test]
fn a_label_stays_text() {
    let label = "</text><script>\"; x -> y [\\\n}\u{1b}[2J&";
    let folder = recorded(2, |comm| comm.with_label(label).barrier().wait().unwrap());
    assert_eq!(json(folder.path(), "--operation 0 -f json")["ranks"][0]["label"], label);
    assert_eq!(json(folder.path(), "-f json")["sites"][0]["label"], label);
    assert!(items(&json(folder.path(), "-f perfetto")["traceEvents"]).len() > 2);
    let [list, text, dot, svg, goal] =
        ["", "text", "dot", "svg", "goal"].map(|format| match format {
            "" => shown(folder.path(), ""),
            _ => shown(folder.path(), &format!("--operation 0 -f {format}")),
        });
    assert!(
        [&list, &text, &dot, &svg, &goal]
            .iter()
            .all(|it| it.contains("x -") && !it.contains('\u{1b}'))
    );
    assert!(!svg.contains("<script"));
    let quoted = dot.lines().find(|line| line.contains("script")).unwrap();
    assert_eq!(quoted.replace("\\\\", "").replace("\\\"", "").matches('"').count(), 2, "{quoted}");
    assert!(
        goal.lines()
            .filter(|line| line.contains("script") || line.contains("[2J"))
            .all(|line| line.starts_with("// "))
    );
}

#[test]
fn no_data_of_the_user_is_recorded() {
    let folder = recorded(2, |comm| {
        comm.broadcast(0, b"secret".repeat(4)).wait().unwrap();
        comm.exchange(vec![(1 - comm.rank(), b"secret".to_vec())]).wait().unwrap();
        let telling = op::commutative(|_: u8, _: u8| -> u8 { panic!("secret") });
        drop(comm.reduce(0, vec![1_u8], telling).wait());
    });
    for file in fs::read_dir(&folder).unwrap() {
        assert!(
            !String::from_utf8_lossy(&fs::read(file.unwrap().path()).unwrap()).contains("secret")
        );
    }
    fails(&mut on(folder.path(), "verify", ""), "Panic");
}

#[test]
fn perfetto_gets_every_operation_step_and_message_on_tracks_that_nest() {
    let folder = recorded(3, |comm| {
        let long = comm.with_label("long").allreduce(vec![1; 3000], op::Sum);
        sums(comm);
        long.wait().unwrap();
    });
    let (record, trace) = (Record::open(&folder).unwrap(), json(folder.path(), "-f perfetto"));
    let proofs = Vec::from_iter(
        (0..4).flat_map(|number| record.operation(number).unwrap().verify().unwrap()),
    );
    let events = items(&trace["traceEvents"]);
    let count = |is_wanted: fn(&Value) -> bool| events.iter().filter(|it| is_wanted(it)).count();
    assert_eq!(count(|it| it["name"] == "process_name"), 3);
    assert_eq!(count(|it| it["args"]["source"].is_string()), 3 * 4);
    assert_eq!(
        count(|it| it["args"]["action"].is_string()),
        proofs.iter().map(|it| it.steps()).sum::<usize>()
    );
    let messages = proofs.iter().map(|proof| proof.messages()).sum::<usize>();
    assert_eq!([count(|it| it["ph"] == "s"), count(|it| it["ph"] == "f")], [messages; 2]);

    let mut tracks = BTreeMap::<String, Vec<(f64, f64)>>::new();
    for slice in events.iter().filter(|it| it["ph"] == "X") {
        let (start, earlier) =
            (number(&slice["ts"]), tracks.entry(slice["tid"].to_string()).or_default());
        let end = start + number(&slice["dur"]);
        assert!(earlier.iter().all(|it| it.1 < start || it.0 <= start && end <= it.1), "{slice}");
        earlier.push((start, end));
    }
}

#[test]
fn machines_whose_clocks_differ_are_brought_together() {
    let folder = recorded(2, sums);
    let before = Record::open(&folder).unwrap().operation(1).unwrap().time();
    // Another name for rank 1's clock, which is followed by its offset in one byte.
    let path = folder.path().join("rank-1.collecta");
    let mut bytes = fs::read(&path).unwrap();
    let name = bytes.windows(10).position(|it| it == b"\x09simulated").unwrap();
    bytes[name..name + 11].copy_from_slice(b"\x05other\x80\x80\x80\x80\x20");
    fs::write(path, bytes).unwrap();
    let operation = Record::open(&folder).unwrap().operation(1).unwrap();
    assert!(operation.topology().nodes() == 2 && operation.time() < 3 * before, "{operation}");
}

#[test]
fn flags_that_do_not_fit_a_record_are_refused() {
    let folder = recorded(2, sums);
    let cases = [
        ("show", "--operation 3", "the record has 3"),
        ("show", "--operation 0 --rank 2", "no rank 2"),
        ("show", "-f svg", "--operation"),
        ("show", "--rank 0", "leave out --rank"),
        ("show", "--operation 0 -f perfetto", "leave out --operation"),
        ("show", "--operation 0 -f svg --latency 1us", "leave out --latency"),
        ("verify", "--ranks 2", "leave out --ranks"),
        ("predict", "", "--operation"),
    ];
    for (subcommand, flags, cause) in cases {
        fails(&mut on(folder.path(), subcommand, flags), cause);
    }
    fails(&mut on(&folder.path().join("rank-0.collecta"), "show", ""), "give its folder");
}

#[test]
fn a_picture_of_an_exchange_has_a_bar_at_each_end_of_a_message() {
    let bars = [1, 2].map(|hops| {
        let folder = recorded(9, |comm| {
            let messages = (1..=hops).map(|hop| ((comm.rank() + hop) % 9, vec![1.0; 500]));
            comm.exchange(Vec::from_iter(messages)).wait().unwrap();
        });
        let picture = shown(folder.path(), "--operation 0 -f svg");
        let is_bare = |group: &&str| group.contains("(send message") && !group.contains("<rect");
        assert_eq!(picture.split("<g").find(is_bare), None);
        picture.matches("(send message").count()
    });
    assert_eq!(bars, [9, 18]);
}
