//! A timeline in SVG.

use std::collections::HashSet;

use svg::Node;
use svg::node::element::{Group, Line, Title};

use super::canvas::{Canvas, INK, MARGIN, arrow, label, rectangle};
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
const BAR: f64 = 12.0;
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
    let steps = schedules.iter().map(|schedule| schedule.steps().len()).sum();
    AnalysisError::check_limit(schedules.len(), MAX_RANKS, "ranks in one picture")?;
    AnalysisError::check_limit(steps, MAX_SVG_STEPS, "steps in one picture")?;
    let timeline = Timeline::new(schedules, topology, model)?;
    let path = timeline.critical_path();
    let picture = Picture {
        canvas: Canvas::new(caption, topology, timeline.end()),
        critical: path.windows(2).map(|pair| (pair[0].0, pair[1].0)).collect(),
        parts: schedules.len().min(PARTS.len()),
        schedules,
        timeline,
    };

    let opacity = |ranks: [usize; 2]| match focus {
        Some(rank) if !ranks.contains(&rank) => 0.15,
        _ => 1.0,
    };
    let (mut bars, mut arrows) = (Group::new(), Group::new());
    for (rank, schedule) in schedules.iter().enumerate() {
        let mut lane = Group::new().set("opacity", opacity([rank; 2]));
        for (index, step) in schedule.steps().iter().enumerate() {
            let site = Site::new(rank, index);
            lane.append(picture.step(site, &step.action));
            if let (Action::Send { .. }, Some(receive)) =
                (&step.action, picture.timeline.partner(site))
            {
                let opacity = opacity([rank, receive.rank]);
                arrows.append(picture.message(site, receive).set("opacity", opacity));
            }
        }
        bars.append(lane);
    }
    Ok(format!("{}\n", picture.canvas.background().add(bars).add(arrows).add(picture.legend())))
}

struct Picture<'a> {
    canvas: Canvas<'a>,
    schedules: &'a [Schedule],
    timeline: Timeline,
    /// The links of the critical path.
    critical: HashSet<(Site, Site)>,
    /// Into how many colours a buffer is cut.
    parts: usize,
}

impl Picture<'_> {
    fn span(&self, site: Site, phase: TaskPhase) -> (f64, f64) {
        let (start, end) = self.timeline.interval(site, phase);
        let start = self.canvas.x(start);
        (start, self.canvas.x(end).max(start + MIN_WIDTH))
    }

    fn step(&self, site: Site, action: &Action) -> Group {
        let y = self.canvas.y(site.rank);
        let group = Group::new().add(Title::new(site.describe(&self.schedules[site.rank])));
        match *action {
            Action::Send { .. } => self.transfer(group, site, y + SHIFT),
            Action::Recv { .. } => self.transfer(group, site, y - SHIFT),
            Action::Copy { .. } | Action::Reduce { .. } => {
                group.add(rectangle(self.span(site, TaskPhase::Processor), y - 2.0, 4.0, INK))
            }
            _ => group,
        }
    }

    /// A bar for the time on the link, coloured by the bytes that pass.
    fn transfer(&self, mut group: Group, site: Site, y: f64) -> Group {
        let (left, right) = self.span(site, TaskPhase::Link);
        let right = right - ((right - left) / 8.0).min(1.5);
        let top = y - BAR / 2.0;
        let Some((region, buffer_len)) = self.origin(site) else {
            return group.add(rectangle((left, right), top, BAR, SCRATCH));
        };
        let part_len = buffer_len.div_ceil(self.parts) as f64;
        let x = |part: usize| {
            let passed = (part as f64 * part_len - region.offset as f64) / region.len as f64;
            left + (right - left) * passed.clamp(0.0, 1.0)
        };
        for (part, colour) in PARTS.into_iter().enumerate().take(self.parts) {
            if x(part + 1) - x(part) > 0.05 {
                group.append(rectangle((x(part), x(part + 1)), top, BAR, colour));
            }
        }
        group
    }

    /// Where a message lies in the longer of the callers' buffers at its ends, and that length.
    /// Both of its bars take their colours from this.
    fn origin(&self, site: Site) -> Option<(Region, usize)> {
        let ends = [site, self.timeline.partner(site)?].into_iter().filter_map(|end| {
            let schedule = &self.schedules[end.rank];
            let action = &schedule.steps()[end.step.0].action;
            let region = action.reads().next().or(action.writes())?;
            let is_data = region.buffer != BufferId::Scratch && !region.is_empty();
            is_data.then(|| (region, schedule.shape().len_of(region.buffer)))
        });
        ends.max_by_key(|&(region, len)| (len, region.buffer, region.offset))
    }

    /// An arrow from when the first byte leaves to when the last has come.
    fn message(&self, send: Site, receive: Site) -> Line {
        let from = (self.span(send, TaskPhase::Link).0, self.canvas.y(send.rank) + SHIFT);
        let to = (self.span(receive, TaskPhase::Link).1, self.canvas.y(receive.rank) - SHIFT);
        arrow(from, to, self.critical.contains(&(send, receive)))
    }

    fn legend(&self) -> Group {
        let y = self.canvas.legend_y();
        let mut legend = Group::new().set("font-size", 11);
        let width = 64.0 / self.parts as f64;
        for (part, colour) in PARTS.into_iter().enumerate().take(self.parts) {
            let left = MARGIN + width * part as f64;
            legend.append(rectangle((left, left + width), y - 10.0, BAR, colour));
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
