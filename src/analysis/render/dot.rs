//! DOT, the input of Graphviz.

use super::caption_lines;
use crate::analysis::Site;
use crate::analysis::matching::Matching;
use crate::schedule::{Action, Schedule};

const STYLE: &str = r##"  graph [labelloc=t, newrank=true, ranksep=0.35, fontname="Helvetica"];
  node [shape=box, style="rounded,filled", color="#64748b", fontname="Helvetica", fontsize=10];
  edge [color="#334155", arrowsize=0.7];"##;
const MESSAGE_STYLE: &str = r##"[style=dashed, color="#2563eb", weight=0]"##;

/// The DAG of each of `schedules` as a box in a Graphviz graph, with a solid edge per dependency.
///
/// If they are those of all ranks and their messages match, a dashed edge joins each send to its
/// receive.
pub fn dot(caption: &str, schedules: &[Schedule]) -> String {
    let label: Vec<_> = caption_lines(caption).map(|line| escape(&line)).collect();
    let mut lines = vec!["digraph schedule {".to_owned(), STYLE.to_owned()];
    lines.push(format!("  label=\"{}\";", label.join("\\n")));
    let matching = Matching::new(schedules).ok();
    let mut messages = Vec::new();
    for schedule in schedules {
        let rank = schedule.shape().rank;
        lines.push(format!("  subgraph cluster_{rank} {{"));
        lines.push(format!("    label=\"rank {rank}\"; style=rounded; color=\"#cbd5e1\";"));
        if schedule.steps().is_empty() {
            lines.push(format!("    r{rank} [label=\"nothing to do\", shape=plain, style=\"\"];"));
        }
        for (index, step) in schedule.steps().iter().enumerate() {
            let (site, action) = (Site::new(rank, index), &step.action);
            let (name, fill) = (node(site), fill(action));
            lines.push(format!("    {name} [label=\"{index}: {action}\", fillcolor=\"{fill}\"];"));
            let earlier = step.after.iter().map(|&step| node(Site { rank, step }));
            lines.extend(earlier.map(|earlier| format!("    {earlier} -> {name};")));
            if let (Action::Send { .. }, Some(matching)) = (action, &matching) {
                let edge = |receive| format!("  {name} -> {} {MESSAGE_STYLE};", node(receive));
                messages.extend(matching.partner(site).map(edge));
            }
        }
        lines.push("  }".into());
    }
    lines.append(&mut messages);
    lines.join("\n") + "\n}\n"
}

fn node(site: Site) -> String {
    format!("r{}s{}", site.rank, site.step)
}

fn fill(action: &Action) -> &'static str {
    match action {
        Action::Send { .. } => "#dbeafe",
        Action::Recv { .. } => "#dcfce7",
        Action::Reduce { .. } => "#fef3c7",
        _ => "#f1f5f9",
    }
}

/// Within quotes, Graphviz reads backslash escapes and HTML entities.
fn escape(text: &str) -> String {
    text.replace('\\', "\\\\").replace('"', "\\\"").replace('&', "&amp;")
}
