use std::fs;
use std::time::Duration;

use collecta::sim::{self, Simulator};
use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

/// What rank 0 logs of an exchange that rank 1 joins 2 virtual seconds late.
fn lines_at(level: Level) -> Vec<String> {
    let log = tempfile::NamedTempFile::new().unwrap();
    let ranks = Simulator::new(2).run(|comm| {
        let (level, messages) = match comm.rank() {
            0 => (level, vec![(1, vec![0_u32; 3])]),
            _ => (Level::ERROR, vec![(0, vec![0; 5])]),
        };
        let subscriber = tracing_subscriber::registry()
            .with(
                tracing_subscriber::fmt::layer()
                    .with_ansi(false)
                    .with_writer(log.reopen().unwrap()),
            )
            .with(Targets::new().with_target("collecta::exchange", level));
        sim::sleep(Duration::from_secs(2) * comm.rank() as u32);
        let exchange = || comm.with_label("ghosts").exchange(messages).wait().unwrap();
        tracing::subscriber::with_default(subscriber, exchange);
    });
    ranks.unwrap();
    fs::read_to_string(log.path()).unwrap().lines().map(String::from).collect()
}

#[test]
fn an_exchange_is_traced_at_two_levels() {
    // With only one subscriber alive, a thread of another test could disable an event for good.
    let _second = tracing::Dispatch::new(tracing::subscriber::NoSubscriber::new());
    let totals = "exchanged name=\"ghosts\" rank=0 mode=point-to-point sources=\"nbx\" sent=1 \
                  sent_bytes=12 received=1 received_bytes=20 seconds=2.";
    let each = [
        "sent name=\"ghosts\" rank=0 to=1 bytes=12",
        "received name=\"ghosts\" rank=0 from=1 bytes=20",
    ];
    let cases: [(_, &[&str]); 3] = [
        (Level::INFO, &[]),
        (Level::DEBUG, &[totals]),
        (Level::TRACE, &[each[0], each[1], totals]),
    ];
    for (level, expected) in cases {
        let lines = lines_at(level);
        assert_eq!(lines.len(), expected.len(), "{lines:?}");
        assert!(lines.iter().zip(expected).all(|(line, part)| line.contains(part)), "{lines:?}");
    }
}
