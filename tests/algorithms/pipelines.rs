//! Under the cost model, the segmented algorithms keep slow links busy from start to end.

use std::time::Duration;

use collecta::algorithms::Collective::*;
use collecta::algorithms::{LinkClass, Topology};
use collecta::analysis::{Model, predict};

use crate::problems::{doubles, find};

const HOSTS: usize = 6;
const BYTES: usize = 4 << 20;
/// 200 Mbit/s.
const BYTES_PER_SECOND: f64 = 25e6;

#[test]
fn four_mib_on_six_hosts_take_little_more_than_the_busiest_link_needs() {
    let others = (HOSTS - 1) as f64 / HOSTS as f64;
    let (whole, block) = (BYTES / 8, BYTES / 8 / HOSTS);
    let cases = [
        (Broadcast, "chain", 1, whole, 1.0),
        (Broadcast, "two-level-chain", 4, whole, 1.0),
        (Reduce, "chain", 1, whole, 1.0),
        (Scan, "chain", 1, whole, 1.0),
        (Exscan, "chain", 1, whole, 1.0),
        (Allreduce, "segmented-ring", 1, whole, 2.0 * others),
        (ReduceScatterBlock, "segmented-ring", 1, block, others),
        (Allgather, "segmented-ring", 1, block, others),
        (Alltoall, "segmented-shuffle", 1, block, others),
    ];
    let mut model = Model::default();
    model.between.bandwidth = BYTES_PER_SECOND;
    model.between.latency = Duration::from_micros(50);
    for (collective, name, per_host, count, buffers_per_link) in cases {
        let topology = Topology::blocked(HOSTS * per_host, per_host).with_link(LinkClass::Slow);
        let problem = doubles(collective, topology.ranks(), count).topology(topology.clone());
        let schedules = find(collective, name).build_all(&problem).unwrap();
        let limit = buffers_per_link * BYTES as f64 / BYTES_PER_SECOND;
        // Segments that leave at once, and segments that wait for their receive.
        for eager_limit in [64 << 10, 0] {
            model.eager_limit = eager_limit;
            let ratio = predict(&schedules, &topology, &model).unwrap().time.as_secs_f64() / limit;
            assert!((0.99..1.05).contains(&ratio), "{collective} {name}: {ratio} times the limit");
        }
    }
}
