use collecta::exchange::{Mode, Sources};
use collecta::sim::{self, Simulator};

/// Tables grow by doubling, so memory rises in steps.
const SLACK: f64 = 1.15;

/// The messages sent and the bytes allocated in one exchange, by the mean rank. All play the same
/// part, and the largest count would be of whichever happens to grow the simulator's own tables.
fn cost(ranks: usize, mode: Mode, sources: &Sources, distances: &[i32]) -> [f64; 2] {
    let costs = Simulator::new(ranks).run(|comm| {
        let (me, p) = (comm.rank(), comm.size());
        let outgoing = distances.iter().map(|d| ((me + d).rem_euclid(p), vec![me])).collect();
        let exchanger = comm.exchanger().mode(mode).sources(sources.clone());
        let allocated = allocation_counter::measure(|| {
            let messages = exchanger.exchange(outgoing).wait().unwrap().messages;
            assert_eq!(messages.len(), distances.len());
            assert!(messages.iter().all(|(from, values)| values == &[*from]));
        });
        [sim::traffic().messages as f64, allocated.bytes_total as f64]
    });
    let costs = costs.unwrap();
    [0, 1].map(|measure| costs.iter().map(|cost| cost[measure]).sum::<f64>() / ranks as f64)
}

/// The messages and the bytes for each doubling of the ranks, with four neighbours.
fn cost_per_doubling(ranks: usize, sources: &Sources) -> [f64; 2] {
    let cost = cost(ranks, Mode::PointToPoint, sources, &[-5, -1, 1, 5]);
    println!("{sources:?} on {ranks} ranks: {:.1} messages, {:.0} bytes", cost[0], cost[1]);
    cost.map(|measure| measure / f64::from(ranks.ilog2()))
}

#[test]
fn nbx_grows_no_faster_than_lg_p() {
    let base = cost_per_doubling(16, &Sources::Nbx);
    for ranks in [64, 256, 1024] {
        let cost = cost_per_doubling(ranks, &Sources::Nbx);
        assert!(
            cost[0] <= base[0] && cost[1] <= SLACK * base[1],
            "{cost:?} on {ranks} ranks, {base:?} on 16"
        );
    }
}

#[test]
fn the_memory_of_the_allgather_grows_faster() {
    let [few, many] = [16, 256].map(|ranks| cost_per_doubling(ranks, &Sources::Allgather)[1]);
    assert!(many > SLACK * few, "{many} against {few}");
}

#[test]
fn the_automatic_mode_saves_messages_on_a_dense_pattern() {
    let messages = |mode, distances: &[i32]| cost(32, mode, &Sources::Nbx, distances)[0];
    let everyone: Vec<_> = (1..32).collect();
    let [automatic, nbx] =
        [Mode::Automatic, Mode::PointToPoint].map(|mode| messages(mode, &everyone));
    println!("dense on 32 ranks: {automatic} messages in automatic mode, {nbx} by NBX");
    assert!(automatic < nbx);
}
