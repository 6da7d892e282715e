//! Ranks that disagree on a length get an error, and never part of the data as the whole.

use collecta::algorithms::{Algorithm, Collective, LinkClass, Topology, catalogue};
use collecta::sim::{self, Simulator};
use collecta::{Comm, ErrorKind};

use crate::model::Case;
use crate::rig::*;

/// The elements in one segment of the pipelined algorithms, on a slow link.
const SEGMENT: usize = 2048;
/// The count of most ranks, and that of the odd one out.
const DISAGREEMENTS: [(usize, usize); 6] =
    [(5, 6), (6, 5), (0, 5), (5, 0), (2 * SEGMENT, 4 * SEGMENT), (4 * SEGMENT, 2 * SEGMENT)];

/// Which ranks' calls succeeded when rank `odd` had the second count. Some rank must notice.
fn successes(case: Case, odd: usize, (most, other): (usize, usize), seed: u64) -> Vec<bool> {
    let rank_code = |comm: Comm| {
        let count = if comm.rank() as usize == odd { other } else { most };
        let result = Case { count, ..case }.run(&comm);
        if let Err(error) = &result {
            assert_eq!(error.kind(), ErrorKind::Mismatch, "{error}, in {case:?}");
        }
        assert_usable(&comm);
        sim::sleep(MILLISECOND);
        assert_usable(&comm);
        (result.is_ok(), result.and(comm.engine().drain()).is_err())
    };
    let topology = Topology::blocked(case.ranks, 2).with_link(LinkClass::Slow);
    let simulator = Simulator::new(case.ranks).topology(topology);
    let ended = simulator.seed(seed).buffering(!seed.is_multiple_of(3)).run(rank_code).unwrap();
    let (succeeded, noticed): (Vec<_>, Vec<_>) = ended.into_iter().unzip();
    assert!(noticed.contains(&true), "no rank noticed {most} and {other} in {case:?}, seed {seed}");
    succeeded
}

#[test]
fn no_broadcast_succeeds_on_a_rank_whose_length_is_not_the_roots() {
    let mut seeds = 0..;
    for algorithm in Algorithm::of(Collective::Broadcast) {
        for case in [2, 4, 5].into_iter().filter_map(|ranks| Case::of(algorithm, ranks)) {
            for (odd, counts) in (0..case.ranks).flat_map(|odd| DISAGREEMENTS.map(|c| (odd, c))) {
                let seed = seeds.next().unwrap();
                let succeeded = successes(Case { root: 1, ..case }, odd, counts, seed);
                let mut misfits = (0..case.ranks).filter(|&rank| (rank == odd) != (odd == 1));
                assert!(
                    !misfits.any(|rank| succeeded[rank]),
                    "{algorithm}, {counts:?} with rank {odd} odd, seed {seed}: {succeeded:?}"
                );
            }
        }
    }
}

#[test]
fn no_algorithm_succeeds_on_a_rank_that_needs_data_of_another_length() {
    use Collective::*;
    let entries = catalogue().iter().filter(|algorithm| algorithm.collective() != Barrier);
    let cases = entries.filter_map(|algorithm| Case::of(algorithm, 4));
    for ((case, counts), seed) in cases.flat_map(|case| DISAGREEMENTS.map(|c| (case, c))).zip(0..) {
        let mut receivers = match case.collective {
            Broadcast | Scatter | Scatterv => 2..3,
            Gather | Gatherv | Reduce => 0..1,
            Scan | Exscan => 2..4,
            _ => 0..4,
        };
        let succeeded = successes(case, 2, counts, seed);
        // Where each pair has its own count, nothing is awaited for an empty block.
        let skips_empty = matches!(case.collective, Gatherv | Scatterv | Alltoallv | Alltoallw);
        let awaits = |rank| !skips_empty || if rank == 2 { counts.1 } else { counts.0 } > 0;
        assert!(
            !receivers.any(|rank| awaits(rank) && succeeded[rank]),
            "{:?}, {counts:?}, seed {seed}: {succeeded:?}",
            case.algorithm
        );
    }
}

#[test]
fn a_long_message_writes_nothing_past_a_short_receive() {
    simulate(2, |comm| {
        let mut memory = vec![comm.rank() as u8; 1 << 16];
        let len = if comm.rank() == 0 { memory.len() } else { 8 };
        let result = comm
            .engine()
            .scope(|scope| comm.broadcast(0, scope.lend(&mut memory[..len])).wait().map(drop));
        if comm.rank() == 1 {
            assert_fails(result, ErrorKind::Mismatch, &["65536 bytes", "8 bytes"]);
            assert!(memory.iter().all(|&byte| byte == 1));
        }
    });
}

#[test]
fn data_for_an_empty_block_is_an_error_of_the_next_drain() {
    let rank_code = |comm: collecta::Comm| {
        let sent = comm.rank() as usize;
        let alltoallv = comm.alltoallv(vec![7_u8; sent], Vec::new(), &[sent, 0], &[0, 0]);
        if comm.rank() == 0 {
            alltoallv.wait().unwrap();
            collecta::sim::sleep(SECOND);
            assert_fails(comm.engine().drain(), ErrorKind::Mismatch, &["rank 1 sent 1 bytes"]);
        } else {
            // It succeeds if its byte left at once.
            let _ = alltoallv.wait();
        }
    };
    collecta::sim::Simulator::new(2).run(rank_code).unwrap();
}
