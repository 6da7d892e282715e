//! Our time over the library's against size: a panel for each collective, on logarithmic axes.

use svg::node::element::{Circle, Group, Line, Polyline, Rectangle, Text};
use svg::{Document, Node};

use super::compare::{Ratios, Row, by_collective};
use super::size_label;

const COLUMNS: usize = 3;
/// The room of one panel, and the corners of the axes within it.
const PANEL: (f64, f64) = (310.0, 230.0);
const TOP_LEFT: (f64, f64) = (52.0, 28.0);
const BOTTOM_RIGHT: (f64, f64) = (296.0, 196.0);
/// Keeps the outer points and their labels clear of the axes.
const INSET: f64 = 16.0;
/// The width of a size's label.
const LABEL: f64 = 40.0;
const HEADER: f64 = 84.0;
const INK: &str = "#0f172a";
const MUTED: &str = "#64748b";
const GRID: &str = "#e2e8f0";

struct Series {
    name: &'static str,
    colour: &'static str,
    dashes: &'static str,
    ratio: fn(Ratios) -> f64,
}

const SERIES: [Series; 2] = [
    Series {
        name: "nonblocking",
        colour: "#2563eb",
        dashes: "none",
        ratio: |r| r.over_nonblocking,
    },
    Series { name: "blocking", colour: "#ea580c", dashes: "5 3", ratio: |r| r.over_blocking },
];

pub fn plot(rows: &[Row], caption: &str) -> String {
    let panels: Vec<_> = by_collective(rows).collect();
    let width = PANEL.0 * panels.len().clamp(2, COLUMNS) as f64;
    let height = HEADER + PANEL.1 * panels.len().div_ceil(COLUMNS) as f64;
    let title = "Collecta's time over the MPI library's; below 1 is faster";
    let mut document = Document::new()
        .set("viewBox", (0.0, 0.0, width, height))
        .set("width", width)
        .set("height", height)
        .set("font-family", "sans-serif")
        .set("font-size", 11)
        .set("fill", MUTED)
        .add(Rectangle::new().set("width", "100%").set("height", "100%").set("fill", "white"))
        .add(heading(title, (16.0, 26.0)).set("font-size", 15))
        .add(text(caption, (16.0, 46.0), "start").set("font-size", 12));
    for (index, series) in SERIES.iter().enumerate() {
        let x = 16.0 + 200.0 * index as f64;
        document.append(series.curve(&[(x, 66.0), (x + 26.0, 66.0)]));
        document.append(text(&format!("over its {} call", series.name), (x + 36.0, 70.0), "start"));
    }
    // All panels share a scale, which spans at least 1/2 to 2.
    let octaves =
        rows.iter().flat_map(|row| SERIES.map(|series| (series.ratio)(row.ratios).log2()));
    let (low, high) = octaves.fold((-1, 1), |(low, high), octave| {
        (low.min(octave.floor() as i32), high.max(octave.ceil() as i32))
    });
    for (index, rows) in panels.into_iter().enumerate() {
        let (x, y) = (PANEL.0 * (index % COLUMNS) as f64, PANEL.1 * (index / COLUMNS) as f64);
        let place = format!("translate({x} {})", HEADER + y);
        document.append(panel(rows, low, high).set("transform", place));
    }
    format!("{document}\n")
}

/// The ratio's axis runs from 2 to the power `low` to 2 to the power `high`.
fn panel(rows: &[Row], low: i32, high: i32) -> Group {
    let ((left, top), (right, bottom)) = (TOP_LEFT, BOTTOM_RIGHT);
    let octave_of = |row: &Row| (row.entry.case.size.max(1) as f64).log2();
    let sizes = (octave_of(&rows[0]), octave_of(&rows[rows.len() - 1]));
    let x = |row| scale(octave_of(row), sizes, (left + INSET, right - INSET));
    let y = |octave| scale(octave, (low.into(), high.into()), (bottom, top));

    let name = rows[0].entry.case.collective.name();
    let mut panel = Group::new().add(heading(name, (left, top - 10.0)).set("font-size", 13));
    let mut labelled = f64::NEG_INFINITY;
    for row in rows {
        panel.append(line((x(row), top), (x(row), bottom), GRID));
        if x(row) - labelled >= LABEL {
            labelled = x(row);
            panel.append(text(
                &size_label(row.entry.case.size),
                (labelled, bottom + 16.0),
                "middle",
            ));
        }
    }
    let stride = (high - low) / 10 + 1;
    for octave in (low..=high).filter(|octave| octave % stride == 0) {
        let (y, power) = (y(octave.into()), 2_f64.powi(octave.abs()));
        let label = if octave < 0 { format!("1/{power}") } else { power.to_string() };
        panel.append(line((left, y), (right, y), if octave == 0 { INK } else { GRID }));
        panel.append(text(&label, (left - 6.0, y + 4.0), "end"));
    }
    for series in &SERIES {
        let points = rows.iter().map(|row| (x(row), y((series.ratio)(row.ratios).log2())));
        panel.append(series.curve(&Vec::from_iter(points)));
    }
    panel
}

/// Maps one range onto another, to a tenth of a pixel. A range of one value goes to the middle.
fn scale(value: f64, from: (f64, f64), to: (f64, f64)) -> f64 {
    let share = if from.0 == from.1 { 0.5 } else { (value - from.0) / (from.1 - from.0) };
    ((to.0 + share * (to.1 - to.0)) * 10.0).round() / 10.0
}

impl Series {
    fn curve(&self, points: &[(f64, f64)]) -> Group {
        let path = Polyline::new()
            .set("points", points.to_vec())
            .set("fill", "none")
            .set("stroke", self.colour)
            .set("stroke-width", 2)
            .set("stroke-dasharray", self.dashes);
        let dot = |&(x, y): &(f64, f64)| Circle::new().set("cx", x).set("cy", y).set("r", 3);
        points.iter().map(dot).fold(Group::new().set("fill", self.colour).add(path), Group::add)
    }
}

fn line((x1, y1): (f64, f64), (x2, y2): (f64, f64), colour: &str) -> Line {
    Line::new().set("x1", x1).set("y1", y1).set("x2", x2).set("y2", y2).set("stroke", colour)
}

fn text(words: &str, (x, y): (f64, f64), anchor: &str) -> Text {
    Text::new(words).set("x", x).set("y", y).set("text-anchor", anchor)
}

fn heading(words: &str, at: (f64, f64)) -> Text {
    text(words, at, "start").set("fill", INK).set("font-weight", "bold")
}
