//! The whole record in the Trace Event Format, which Perfetto opens.

use std::io::{self, Write};

use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::caption::standing;
use super::json::{bytes_of, kind_of};
use crate::analysis::Site;
use crate::record::course::Course;
use crate::record::path::critical_path;
use crate::record::read::JoinedLogs;
use crate::record::words::printable;

/// Slices on one track must not overlap, so a rank has as many as it needs, of two sorts.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Sort {
    Operations,
    Steps,
}

struct Trace<W> {
    out: W,
    origin: u64,
    /// By rank and sort, each track and when its last slice ends.
    tracks: FxHashMap<(usize, Sort), Vec<(usize, u64)>>,
    /// A track is a thread to Perfetto, and so needs a number that no process or other track has.
    last_track: usize,
    events: u64,
}

impl<W: Write> Trace<W> {
    fn emit(&mut self, event: Value) -> io::Result<()> {
        self.events += 1;
        write!(self.out, "{}\n{event}", if self.events == 1 { "" } else { "," })
    }

    /// Microseconds.
    fn stamp(&self, time: u64) -> f64 {
        time.saturating_sub(self.origin) as f64 / 1e3
    }

    /// The first track that is free from `start` on. It is then taken until `end`.
    fn track(&mut self, rank: usize, sort: Sort, (start, end): (u64, u64)) -> io::Result<usize> {
        let tracks = self.tracks.entry((rank, sort)).or_default();
        // With a nanosecond to spare, or rounding could make neighbours overlap.
        if let Some((track, until)) = tracks.iter_mut().find(|(_, until)| *until + 1 < start) {
            *until = end;
            return Ok(*track);
        }
        self.last_track += 1;
        tracks.push((self.last_track, end));
        let (track, name) =
            (self.last_track, if sort == Sort::Steps { "steps" } else { "operations" });
        self.emit(json!({"ph": "M", "name": "thread_name", "pid": process(rank), "tid": track, "args": {"name": name}}))?;
        Ok(track)
    }

    fn slice(
        &mut self,
        (rank, track): (usize, usize),
        name: &str,
        (start, end): (u64, u64),
        args: Value,
    ) -> io::Result<()> {
        let (ts, dur) = (self.stamp(start), end.saturating_sub(start) as f64 / 1e3);
        self.emit(json!({"ph": "X", "name": name, "pid": process(rank), "tid": track, "ts": ts, "dur": dur, "args": args}))
    }

    /// What never ended lasts until `last`.
    fn operation(&mut self, number: usize, course: &Course, last: u64) -> io::Result<()> {
        for (rank, share) in course.shares() {
            let (own, span) = (&course.ranks[rank], (share.called, share.ended.unwrap_or(last)));
            let place = (own.in_world, self.track(own.in_world, Sort::Operations, span)?);
            let args = json!({
                "operation": number,
                "sequence": share.turn.place(),
                "source": share.call.site.source(),
                "call": share.terms(),
                "chosen": share.first_plan().and_then(|plan| plan.choice.as_ref()),
                "trouble": standing(own),
            });
            self.slice(place, &printable(&share.call.to_string()), span, args)?;
            if let Some(from) = share.waited_from.filter(|&from| from + 1 < span.1) {
                self.slice(place, "waiting", (from, span.1 - 1), json!({}))?;
            }
        }
        let mut critical = critical_path(course);
        critical.sort_unstable();
        let mut steps =
            Vec::from_iter(course.sites().filter_map(|it| Some((course.step(it).start?, it))));
        steps.sort_unstable();
        let mut drawn = FxHashMap::<Site, (usize, (u64, u64))>::default();
        for (start, site) in steps {
            let (run, action) = (course.step(site), course.action(site));
            let (rank, span) =
                (course.ranks[site.rank].in_world, (start, run.end.unwrap_or(last).max(start + 2)));
            let track = self.track(rank, Sort::Steps, span)?;
            let args = json!({
                "operation": number,
                "step": site.step.0,
                "action": action.to_string(),
                "bytes": bytes_of(action),
                "remark": run.remark,
                "critical": critical.binary_search(&site).is_ok(),
            });
            self.slice((rank, track), kind_of(action), span, args)?;
            drawn.insert(site, (track, span));
        }
        for (send, receive) in course.messages.iter().filter(|it| course.step(it.1).end.is_some()) {
            let Some((&(from, sent), &(to, came))) = drawn.get(send).zip(drawn.get(receive)) else {
                continue;
            };
            let id = self.events;
            for (phase, site, track, time) in
                [("s", send, from, sent.0), ("f", receive, to, came.1 - 1)]
            {
                let (pid, ts) =
                    (process(course.ranks[site.rank].in_world), self.stamp(time.max(sent.0)));
                self.emit(json!({"ph": phase, "bp": "e", "cat": "message", "name": "message", "id": id, "pid": pid, "tid": track, "ts": ts}))?;
            }
        }
        Ok(())
    }
}

/// Perfetto takes process 0 for the kernel.
fn process(rank: usize) -> usize {
    rank + 1
}

pub(in crate::record) fn perfetto(job: &JoinedLogs, out: impl Write) -> io::Result<()> {
    let shares = || job.meetings.iter().flat_map(|it| job.shares(it)).map(|(_, share)| share);
    let origin = shares().map(|share| share.called).min().unwrap_or(0);
    let last = shares().filter_map(|it| it.ended.or(it.waited_from).max(Some(it.called))).max();
    let last = last.map_or(0, |last| last + (last - origin) / 20 + 1000);
    let out = io::BufWriter::new(out);
    let mut trace = Trace {
        out,
        origin,
        tracks: FxHashMap::default(),
        last_track: process(job.ranks),
        events: 0,
    };
    write!(trace.out, r#"{{"displayTimeUnit": "ns", "traceEvents": ["#)?;
    for &rank in job.logs.keys() {
        let name = format!("rank {rank}");
        trace.emit(json!({"ph": "M", "name": "process_name", "pid": process(rank), "args": {"name": name}}))?;
    }
    for (number, meeting) in job.meetings.iter().enumerate() {
        trace.operation(number, &Course::of_sharers(job, meeting), last)?;
    }
    writeln!(trace.out, "\n]}}")?;
    trace.out.flush()
}
