//! Writes one timeline of all ranks, to open at <https://ui.perfetto.dev>.
//!
//! `mpirun -n 4 target/release/examples/trace [trace.json]`

use std::error::Error;
use std::time::{Duration, UNIX_EPOCH};
use std::{env, fs};

use collecta::{Comm, Engine, op};
use serde_json::{Value, json};
use tracing_chrome::{ChromeLayerBuilder, TraceStyle};
use tracing_subscriber::prelude::*;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn work(comm: &Comm) -> Result<()> {
    let sum = comm.with_algorithm("ring").allreduce(vec![1.0_f64; 1 << 16], op::Sum);
    let mesh =
        comm.with_algorithm("binomial").with_label("mesh").broadcast(0, vec![0_u64; 1 << 16]);
    sum.wait()?;
    mesh.wait()?;
    Ok(())
}

/// The layer has a clock of its own. An event ties it to the system's, which is as common to the
/// ranks as their nodes keep it. Returns the system's microseconds at the last such event.
fn tie_clocks() -> Result<i64> {
    let mut tolerance = Duration::from_micros(20);
    loop {
        let before = UNIX_EPOCH.elapsed()?;
        tracing::info!(target: "clock", "tie");
        // If the rank was interrupted meanwhile, its whole lane would be shifted.
        if UNIX_EPOCH.elapsed()?.abs_diff(before) < tolerance {
            return Ok(before.as_micros() as i64);
        }
        tolerance += tolerance / 16;
    }
}

/// Traces [`work`] on this rank, with times counted from the first rank's start.
fn record(comm: &Comm) -> Result<Vec<Value>> {
    let file = tempfile::NamedTempFile::new()?;
    // Operations overlap, so their spans are asynchronous ones.
    let builder = ChromeLayerBuilder::new().trace_style(TraceStyle::Async).include_args(true);
    let (layer, flush) = builder.include_locations(false).writer(file.reopen()?).build();
    tracing_subscriber::registry().with(layer).init();

    let now = tie_clocks()?;
    work(comm)?;
    drop(flush);

    let mut events: Vec<Value> = serde_json::from_slice(&fs::read(file)?)?;
    let tie = events.extract_if(.., |event| event["cat"] == "clock").last();
    let tied_at = tie.and_then(|tie| tie["ts"].as_f64()).ok_or("no clock event")?;
    let first = comm.allreduce(vec![now], op::Min).wait()?[0];
    for event in &mut events {
        if let Some(time) = event["ts"].as_f64() {
            event["ts"] = json!(time - tied_at + (now - first) as f64);
        }
    }
    Ok(events)
}

/// Gives a rank's events a process of their own, and names that say what they are.
fn label(events: &mut Vec<Value>, rank: i32) {
    events
        .push(json!({"ph": "M", "name": "process_name", "args": {"name": format!("rank {rank}")}}));
    for event in events {
        event["pid"] = json!(rank);
        if let Some(id) = event["id"].as_u64() {
            event["id"] = json!(format!("{rank}.{id}"));
        }
        let field = |name| event["args"][name].as_str().map(|text| text.trim_matches('"'));
        match (field("collective"), field("action"), field("message")) {
            (Some(collective), ..) => event["name"] = json!(collective),
            (_, Some(action), Some(what)) => event["name"] = json!(format!("{what}: {action}")),
            _ => {}
        }
    }
}

fn main() -> Result<()> {
    let path = env::args().nth(1).unwrap_or_else(|| "trace.json".to_owned());
    let universe = mpi::initialize().expect("MPI is initialized once");
    let comm = Engine::new(&universe)?.attach(&universe.world())?;

    let mut events = record(&comm)?;
    label(&mut events, comm.rank());

    let text = serde_json::to_vec(&events)?;
    let (_, lens) = comm.allgather(vec![text.len()], vec![0; comm.size() as usize]).wait()?;
    let room = vec![0; if comm.rank() == 0 { lens.iter().sum() } else { 0 }];
    let (_, texts) = comm.gatherv(0, text, room, &lens).wait()?;
    if comm.rank() == 0 {
        let mut all = Vec::new();
        for events in serde_json::Deserializer::from_slice(&texts).into_iter::<Vec<Value>>() {
            all.extend(events?);
        }
        fs::write(&path, serde_json::to_vec(&all)?)?;
        println!("wrote {} events of {} ranks to {path}", all.len(), comm.size());
    }
    Ok(())
}
