//! The operators, through the collectives.

use bytemuck::Pod;
use collecta::algorithms::{Algorithm, Collective, Topology};
use collecta::op::{self, Located, Operator};
use collecta::{Comm, sim::Simulator};
use num_complex::Complex;

use crate::rig::simulate;

/// The allreduce of one value from each of three ranks, repeated so as to fill several frames.
fn combined<T: Pod + Send>(comm: &Comm, values: [T; 3], op: impl Operator<T>) -> T {
    let results = comm.allreduce(vec![values[comm.rank() as usize]; 67], op).wait().unwrap();
    let first = bytemuck::bytes_of(&results[0]);
    assert!(results.iter().all(|result| bytemuck::bytes_of(result) == first));
    results[0]
}

#[test]
fn each_integer_operator_gives_its_result() {
    simulate(3, |comm| {
        assert_eq!(combined(&comm, [2, -3, 7], op::Sum), 6);
        assert_eq!(combined(&comm, [2, -3, 7], op::Product), -42);
        assert_eq!(combined(&comm, [2, -3, 7], op::Min), -3);
        assert_eq!(combined(&comm, [2, -3, 7], op::Max), 7);
        assert_eq!(combined(&comm, [2, 4, 8], op::LogicalAnd), 1);
        assert_eq!(combined(&comm, [0, 4, 0], op::LogicalOr), 1);
        assert_eq!(combined(&comm, [2, 4, 0], op::LogicalXor), 0);
        assert_eq!(combined(&comm, [7, 6, 12], op::BitAnd), 4);
        assert_eq!(combined(&comm, [7, 6, 12], op::BitOr), 15);
        assert_eq!(combined(&comm, [7, 6, 12], op::BitXor), 13);
    });
}

#[test]
fn integers_wrap() {
    simulate(3, |comm| {
        assert_eq!(combined(&comm, [i32::MAX, 1, 2], op::Sum), i32::MIN + 2);
        assert_eq!(combined(&comm, [1 << 16, 1 << 15, 3], op::Product), i32::MIN);
    });
}

#[test]
fn a_nan_wins_and_the_zeros_are_ordered() {
    simulate(3, |comm| {
        let values = [1.0, f64::from_bits(0xfff8_0000_0000_0123), -2.0];
        assert_eq!(combined(&comm, values, op::Sum).to_bits(), f64::NAN.to_bits());
        assert_eq!(combined(&comm, values, op::Min).to_bits(), f64::NAN.to_bits());
        assert_eq!(combined(&comm, values, op::Max).to_bits(), f64::NAN.to_bits());
        assert!(combined(&comm, [0.0, -0.0, 0.0_f64], op::Min).is_sign_negative());
        assert!(combined(&comm, [-0.0, 0.0, -0.0_f64], op::Max).is_sign_positive());
    });
}

#[test]
fn minloc_and_maxloc_give_the_lowest_index_of_a_tie() {
    simulate(3, |comm| {
        // Its 12 bytes straddle the ends of frames.
        let found = [Located::new(0.5_f32, 9), Located::new(2.0, 1), Located::new(0.5, 4)];
        assert_eq!(combined(&comm, found, op::MinLoc), Located::new(0.5, 4));
        assert_eq!(combined(&comm, found, op::MaxLoc), Located::new(2.0, 1));
    });
}

#[test]
fn complex_numbers_add_and_multiply() {
    simulate(3, |comm| {
        let values = [Complex::new(1.0, 2.0), Complex::new(0.0, 1.0), Complex::new(3.0, -1.0)];
        assert_eq!(combined(&comm, values, op::Sum), Complex::new(4.0, 2.0));
        assert_eq!(combined(&comm, values, op::Product), Complex::new(-5.0, 5.0));
    });
}

#[test]
fn floats_have_the_same_bits_on_every_rank_and_in_every_run() {
    for algorithm in Algorithm::of(Collective::Allreduce) {
        for ranks in [4, 7] {
            let sum = |comm: Comm| {
                let mut random = fastrand::Rng::with_seed(comm.rank() as u64);
                let terms = (0..50).map(|_| (random.f64() - 0.5) * 2.0_f64.powi(random.i32(0..60)));
                let comm = comm.with_algorithm(algorithm.name());
                let sums = comm.allreduce(Vec::from_iter(terms), op::Sum).wait().unwrap();
                Vec::from_iter(sums.into_iter().map(f64::to_bits))
            };
            let simulator = Simulator::new(ranks).topology(Topology::blocked(ranks, 3));
            let runs = (0..4).flat_map(|seed| simulator.clone().seed(seed).run(sum).unwrap());
            let bits = Vec::from_iter(runs);
            assert!(bits.iter().all(|each| *each == bits[0]), "{algorithm} on {ranks} ranks");
        }
    }
}
