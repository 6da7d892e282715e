//! `collecta show`.

use collecta::algorithms::{Algorithm, Collective, Problem};
use collecta::analysis::ScheduleFile;
use svg::parser::Event;

use crate::{collecta, fails, json, run, stdout, with_file};

/// Four ranks, and three messages.
const TREE: &str = "show broadcast --ranks 4 --size 64 --algorithm binomial";

#[test]
fn text_has_the_rule_and_every_rank() {
    let text = run("show broadcast --ranks 9 --size 1MiB --rules mpich");
    assert!(text.starts_with("scatter-ring-allgather broadcast of 1 MiB on 9 ranks, root 0\n"));
    assert!(text.contains("Chosen: scatter-ring-allgather, by the rule at mpich:"), "{text}");
    assert_eq!(text.lines().filter(|line| line.starts_with("rank ")).count(), 9);
}

#[test]
fn one_rank_of_millions_is_shown() {
    let text = run("show broadcast --ranks 4194304 --size 8 -a binomial --rank 0");
    assert_eq!(text.matches("send output[0..8]").count(), 22);
}

#[test]
fn json_holds_the_schedules_and_their_problem() {
    let problem = Problem::new(Collective::Broadcast, 4).count(64);
    let expected = Algorithm::find(problem.collective, "binomial").unwrap().build_all(&problem);
    let expected = expected.unwrap();
    let text = run(&format!("{TREE} --format json"));
    let file = ScheduleFile::from_json(&text).unwrap();
    assert_eq!((file.problem(), file.schedules()), (Some(&problem), &expected[..]));
    assert_eq!(stdout(&mut with_file("show a.json -f json", "a.json", &text).0), text);

    let one = ScheduleFile::from_json(&run(&format!("{TREE} --format json --rank 3"))).unwrap();
    assert_eq!(one.schedules(), &expected[3..]);
}

#[test]
fn goal_has_each_step_and_dependency() {
    let goal = run(&format!("{TREE} --format goal"));
    assert!(goal.contains("\nnum_ranks 4\n"), "{goal}");
    let forwarder =
        "rank 2 {\nl0: recv 64b from 0 tag 1\nl1: send 64b to 3 tag 1\nl1 requires l0\n}";
    assert!(goal.contains(forwarder), "{goal}");

    let goal = run("show allreduce -p 2 --size 2000 -a ring --reduce-rate 1GB/s -f goal");
    for line in ["calc 1000\n", "send 1000b to 1 tag 2\n", "recv 1000b from 0 tag 2\n"] {
        assert!(goal.contains(line), "{line}{goal}");
    }
}

#[test]
fn dot_joins_sends_to_receives() {
    let dot = run(&format!("{TREE} --format dot"));
    assert_eq!(dot.matches("style=dashed").count(), 3);
    assert!(dot.contains("r2s1 -> r3s0 [") && dot.contains("r2s0 -> r2s1;"), "{dot}");
    assert!(!run(&format!("{TREE} --format dot --rank 3")).contains("r0s0"));
}

#[test]
fn svg_has_a_lane_per_rank_and_an_arrow_per_message() {
    let picture = run(&format!("{TREE} --format svg --rank 3"));
    let (mut lanes, mut arrows) = (0, Vec::new());
    for event in svg::read(&picture).unwrap() {
        match event {
            Event::Text(text) if text.starts_with("rank ") && !text.contains("step") => lanes += 1,
            // The arrows of the legend have no opacity.
            Event::Tag("line", _, attributes) if attributes.contains_key("opacity") => {
                let number = |name| attributes[name].parse::<f64>().unwrap();
                assert!(number("x1") < number("x2"));
                arrows.push(number("opacity"));
            }
            Event::Error(error) => panic!("{error}"),
            _ => {}
        }
    }
    assert_eq!((lanes, arrows), (4, vec![0.15, 0.15, 1.0]));
}

#[test]
fn a_call_with_nothing_to_do_has_every_form() {
    for format in ["text", "dot", "svg", "json", "goal"] {
        let shown = run(&format!("show allreduce -p 1 --size 0 -f {format}"));
        assert!(shown.contains("allreduce") && !shown.contains("NaN"), "{shown}");
    }
}

#[test]
fn a_name_stays_text() {
    let file = ScheduleFile::from_json(&run(&format!("{TREE} -f json"))).unwrap();
    let file = file.with_name("<b>\"a\" & \\N\u{1}\nrank 9 {\u{ffff}").to_json();
    let show =
        |format| stdout(&mut with_file(&format!("show a.json -f {format}"), "a.json", &file).0);
    assert!(show("svg").contains("&lt;b&gt;\"a\" &amp; \\N "));
    assert!(show("dot").contains(r#"label="<b>\"a\" &amp; \\N \nrank 9 {"#));
    assert!(show("goal").contains("\n// rank 9 {"));
    assert!(!show("svg").contains('\u{ffff}'));
    assert!(!stdout(&mut with_file("predict a.json", "a.json", &file).0).contains('\u{1}'));
}

#[test]
fn the_link_class_sets_the_choice_and_the_segments() {
    let call = "broadcast -p 4 --ranks-per-node 1 --size 1MiB";
    assert_eq!(run(&format!("show {call}")), run(&format!("show {call} --link-class fabric")));
    assert_eq!(json(&format!("predict {call} --json --link-class Slow"))["chosen"], "chain");
    assert!(run(&format!("show {call}")).starts_with("scatter-ring-allgather"));
    for (class, segments) in [("fabric", 4), ("ETHERNET", 2), ("slow", 64)] {
        let file = json(&format!("show {call} -a chain -f json --link-class {class}"));
        assert_eq!(file["schedules"][0]["steps"].as_array().unwrap().len(), segments);
    }
    assert!(run(&format!("verify {call} -a chain --link-class slow")).contains("slow link"));
    fails(&mut collecta(&format!("show {call} --link-class fast")), "fabric, ethernet and slow");
}
