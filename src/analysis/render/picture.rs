//! A timeline in SVG.

use std::collections::{HashMap, HashSet};

use svg::Node;
use svg::node::element::{Group, Line, Rectangle, Title};

use super::canvas::{ALARM, Canvas, INK, LINE, MARGIN, arrow, label, rectangle};
use super::caption_lines;
use super::overlay::{Flight, Lane, Mark, Overlay, Presence};
use crate::algorithms::Topology;
use crate::analysis::cost::{TaskPhase, Timeline};
use crate::analysis::{AnalysisError, Model, Site};
use crate::schedule::{Action, BufferId, Region, Schedule};

const MAX_RANKS: usize = 1024;
/// The most steps in one [`svg()`].
pub const MAX_SVG_STEPS: usize = 100_000;

/// The colours of a buffer's parts, from its start to its end.
const PARTS: [&str; 8] =
    ["#3b82f6", "#14b8a6", "#84cc16", "#facc15", "#fb923c", "#f43f5e", "#c084fc", "#6366f1"];
const SCRATCH: &str = "#a8b3c4";
const STARTED: &str = "#d9ecd9";
const WAITING: &str = "#fbe3d0";
/// The heights of a message, of a copy or reduction, and of the time in the operation.
const BAR: f64 = 12.0;
const WORK: f64 = 4.0;
const BAND: f64 = 42.0;
/// How far the bars of sends lie below the middle of a lane, and those of receives above it.
const SHIFT: f64 = 9.0;
const MIN_WIDTH: f64 = 2.0;

/// A timeline of the schedules of all ranks, as `model` predicts it: a lane per rank, a bar per
/// step and an arrow per message. The first line of `caption` is the title.
///
/// With `focus`, all but that rank's steps and messages are faint. The limits are 1,024 ranks and
/// 100,000 steps.
pub fn svg(
    caption: &str,
    schedules: &[Schedule],
    topology: &Topology,
    model: &Model,
    focus: Option<usize>,
) -> Result<String, AnalysisError> {
    check_drawable(schedules)?;
    let overlay = predicted(schedules, &Timeline::new(schedules, topology, model)?);
    Ok(svg_with(caption, schedules, topology, &overlay, focus))
}

pub(crate) fn check_drawable(schedules: &[Schedule]) -> Result<(), AnalysisError> {
    let steps = schedules.iter().map(|schedule| schedule.steps().len()).sum();
    AnalysisError::check_limit(schedules.len(), MAX_RANKS, "ranks in one picture")?;
    AnalysisError::check_limit(steps, MAX_SVG_STEPS, "steps in one picture")
}

fn predicted(schedules: &[Schedule], timeline: &Timeline) -> Overlay {
    let lane = |(rank, schedule): (usize, &Schedule)| {
        let marks = schedule.steps().iter().enumerate().map(|(index, step)| {
            let phase = match step.action {
                Action::Send { .. } | Action::Recv { .. } => Some(TaskPhase::Link),
                Action::Copy { .. } | Action::Reduce { .. } => Some(TaskPhase::Processor),
                _ => None,
            };
            let span = phase.map(|phase| timeline.interval(Site::new(rank, index), phase));
            Mark { span, ..Mark::default() }
        });
        Lane { marks: marks.collect(), ..Lane::default() }
    };
    let mut flights = Overlay::of_messages(schedules).flights;
    for Flight { send, receive, times } in &mut flights {
        let on_link = |site| timeline.interval(site, TaskPhase::Link);
        *times = Some((on_link(*send).0, on_link(*receive).1));
    }
    Overlay {
        lanes: schedules.iter().enumerate().map(lane).collect(),
        flights,
        path: timeline.critical_path().into_iter().map(|(site, _)| site).collect(),
        end: timeline.end(),
    }
}

/// `schedules` and the overlay's lanes must be those of all ranks.
pub(crate) fn svg_with(
    caption: &str,
    schedules: &[Schedule],
    topology: &Topology,
    overlay: &Overlay,
    focus: Option<usize>,
) -> String {
    let pairs =
        overlay.flights.iter().flat_map(|it| [(it.send, it.receive), (it.receive, it.send)]);
    let is_measured = overlay.lanes.iter().any(|lane| lane.presence.is_some());
    let picture = Picture {
        canvas: Canvas::new(caption, topology, overlay.end, 1 + usize::from(is_measured)),
        partners: pairs.collect(),
        parts: schedules.len().min(PARTS.len()),
        schedules,
    };

    let opacity = |ranks: [usize; 2]| match focus {
        Some(rank) if !ranks.contains(&rank) => 0.15,
        _ => 1.0,
    };
    let (mut bars, mut arrows, critical) = (Group::new(), Group::new(), overlay.critical_links());
    let outlined = HashSet::from_iter(overlay.path.iter().copied().filter(|_| is_measured));
    for (rank, lane) in overlay.lanes.iter().enumerate() {
        bars.append(picture.lane(rank, lane, &outlined).set("opacity", opacity([rank; 2])));
    }
    for &Flight { send, receive, times } in &overlay.flights {
        let Some(times) = times else { continue };
        let message = picture.message(send, receive, times, critical.contains(&(send, receive)));
        arrows.append(message.set("opacity", opacity([send.rank, receive.rank])));
    }
    let legend = picture.legend(is_measured);
    format!("{}\n", picture.canvas.background().add(bars).add(arrows).add(legend))
}

struct Picture<'a> {
    canvas: Canvas<'a>,
    schedules: &'a [Schedule],
    /// The other end of each message.
    partners: HashMap<Site, Site>,
    /// Into how many colours a buffer is cut.
    parts: usize,
}

impl Picture<'_> {
    fn across(&self, (start, end): (f64, f64)) -> (f64, f64) {
        let start = self.canvas.x(start);
        (start, self.canvas.x(end).max(start + MIN_WIDTH))
    }

    fn lane(&self, rank: usize, lane: &Lane, outlined: &HashSet<Site>) -> Group {
        let (mut group, y, height) = (Group::new(), self.canvas.y(rank), self.canvas.scaled(BAND));
        if let Some(Presence { called, waited_from, ended }) = lane.presence {
            for (from, fill) in [(Some(called), STARTED), (waited_from, WAITING)] {
                let band =
                    |from| rectangle(self.across((from, ended)), y - height / 2.0, height, fill);
                from.map(band).into_iter().for_each(|band| group.append(band));
            }
        }
        for (index, mark) in lane.marks.iter().enumerate() {
            let site = Site::new(rank, index);
            let step = self.step(site, mark);
            group.append(if outlined.contains(&site) { step.set("stroke", INK) } else { step });
        }
        lane.remark.iter().for_each(|remark| group.append(self.canvas.remark(rank, remark)));
        group
    }

    fn step(&self, site: Site, mark: &Mark) -> Group {
        let (schedule, y) = (&self.schedules[site.rank], self.canvas.y(site.rank));
        let lines = [site.describe(schedule)].into_iter().chain(caption_lines(&mark.note));
        let group = Group::new().add(Title::new(Vec::from_iter(lines).join("\n")));
        let Some(across) = mark.span.map(|span| self.across(span)) else { return group };
        let (y, height) = match schedule.steps()[site.step.0].action {
            Action::Send { .. } => (y + self.canvas.scaled(SHIFT), BAR),
            Action::Recv { .. } => (y - self.canvas.scaled(SHIFT), BAR),
            Action::Barrier => return group,
            _ => (y, WORK),
        };
        let (is_work, height) = (height == WORK, self.canvas.scaled(height));
        match (mark.is_open, is_work) {
            (true, _) => group.add(unfinished(across, y - height / 2.0, height)),
            (_, true) => group.add(rectangle(across, y - height / 2.0, height, INK)),
            _ => self.transfer(group, site, across, y),
        }
    }

    /// A bar for the time on the link, coloured by the bytes that pass.
    fn transfer(&self, mut group: Group, site: Site, (left, right): (f64, f64), y: f64) -> Group {
        let right = right - ((right - left) / 8.0).min(1.5);
        let height = self.canvas.scaled(BAR);
        let top = y - height / 2.0;
        let Some((region, buffer_len)) = self.origin(site) else {
            return group.add(rectangle((left, right), top, height, SCRATCH));
        };
        let part_len = buffer_len.div_ceil(self.parts) as f64;
        let x = |part: usize| {
            let passed = (part as f64 * part_len - region.offset as f64) / region.len as f64;
            left + (right - left) * passed.clamp(0.0, 1.0)
        };
        for (part, colour) in PARTS.into_iter().enumerate().take(self.parts) {
            if x(part + 1) - x(part) > 0.05 {
                group.append(rectangle((x(part), x(part + 1)), top, height, colour));
            }
        }
        group
    }

    /// Where a message lies in the longer of the callers' buffers at its ends, and that length.
    /// Both of its bars take their colours from this.
    fn origin(&self, site: Site) -> Option<(Region, usize)> {
        let ends = [site].into_iter().chain(self.partners.get(&site).copied()).filter_map(|end| {
            let schedule = &self.schedules[end.rank];
            let action = &schedule.steps()[end.step.0].action;
            let region = action.reads().next().or(action.writes())?;
            let is_data = region.buffer != BufferId::Scratch && !region.is_empty();
            is_data.then(|| (region, schedule.shape().len_of(region.buffer).max(region.end())))
        });
        ends.max_by_key(|&(region, len)| (len, region.buffer, region.offset))
    }

    /// An arrow from when the first byte leaves to when the last has come.
    fn message(&self, send: Site, receive: Site, times: (f64, f64), is_critical: bool) -> Line {
        let ((left, came), shift) = (self.across(times), self.canvas.scaled(SHIFT));
        let from = (left, self.canvas.y(send.rank) + shift);
        let line = arrow(from, (came, self.canvas.y(receive.rank) - shift), is_critical);
        // Among many ranks the other messages would hide the steps.
        if self.canvas.is_dense() && !is_critical { line.set("stroke-opacity", 0.3) } else { line }
    }

    fn legend(&self, is_measured: bool) -> Group {
        let y = self.canvas.legend_y();
        let mut legend = Group::new().set("font-size", 11);
        let width = 64.0 / self.parts as f64;
        for (part, colour) in PARTS.into_iter().enumerate().take(self.parts) {
            let left = MARGIN + width * part as f64;
            legend.append(rectangle((left, left + width), y - 10.0, BAR, colour));
        }
        if is_measured {
            let y = y + LINE;
            legend = legend
                .add(rectangle((MARGIN, 84.0), y - 10.0, BAR, STARTED))
                .add(label("called, and not yet waited for", 92.0, y))
                .add(rectangle((372.0, 392.0), y - 10.0, BAR, WAITING))
                .add(label("waiting", 400.0, y))
                .add(unfinished((510.0, 530.0), y - 10.0, BAR))
                .add(label("never ended", 538.0, y));
        }
        legend
            .add(label("buffer parts received (above), sent (below)", 92.0, y))
            .add(rectangle((372.0, 392.0), y - 10.0, BAR, SCRATCH))
            .add(label("scratch or signal", 400.0, y))
            .add(rectangle((510.0, 530.0), y - 6.0, 4.0, INK))
            .add(label("copy or reduce", 538.0, y))
            .add(arrow((638.0, y - 4.0), (664.0, y - 4.0), false))
            .add(label("message", 672.0, y))
            .add(arrow((742.0, y - 4.0), (768.0, y - 4.0), true))
            .add(label("on the critical path", 776.0, y))
    }
}

fn unfinished(across: (f64, f64), top: f64, height: f64) -> Rectangle {
    rectangle(across, top, height, "none").set("stroke", ALARM).set("stroke-dasharray", "4 2")
}
