//! A prediction for programs. Times are in seconds, and rates in bytes per second.

use collecta::analysis::{Link, PathStep};
use serde_json::{Value, json};

use super::Report;

pub(super) fn report(report: &Report) -> Value {
    let Report { caption, topology, model, choice, timed, skipped } = report;
    let timed = timed.iter().map(|(name, prediction)| {
        json!({
            "algorithm": name,
            "seconds": prediction.time.as_secs_f64(),
            "messages": prediction.messages,
            "critical_path": Value::from_iter(prediction.critical_path.iter().map(path_step)),
        })
    });
    let skipped = skipped.iter().map(
        |(algorithm, why)| json!({ "algorithm": algorithm.name(), "reason": why.to_string() }),
    );
    json!({
        "call": caption,
        "ranks": topology.ranks(),
        "nodes": topology.nodes(),
        "model": {
            "within": link(model.within),
            "between": link(model.between),
            "eager_limit": model.eager_limit,
            "copy_rate": model.copy_rate,
            "reduce_rate": model.reduce_rate,
        },
        "chosen": choice.as_ref().map(|choice| choice.algorithm().name()),
        "predictions": Value::from_iter(timed),
        "skipped": Value::from_iter(skipped),
    })
}

fn link(link: Link) -> Value {
    json!({
        "latency": link.latency.as_secs_f64(),
        "overhead": link.overhead.as_secs_f64(),
        "gap": link.gap.as_secs_f64(),
        "bandwidth": link.bandwidth,
    })
}

fn path_step(step: &PathStep) -> Value {
    json!({
        "rank": step.site.rank,
        "step": step.site.step.0,
        "action": step.action.to_string(),
        "end": step.end.as_secs_f64(),
    })
}
