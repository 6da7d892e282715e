use collecta::Comm;
use collecta::algorithms::{Algorithm, Collective};
use collecta::sim::Simulator;
use fastrand::Rng;

use super::{assert_refused_by_rank_0, simulate};

/// Deals `values` to the ranks at random, and compares the bits of their sum.
#[track_caller]
fn assert_sum(comm: &Comm, values: &[f64], expected: f64) {
    let mut dealer = Rng::with_seed(values.len() as u64);
    let mut own = values.to_vec();
    own.retain(|_| dealer.i32(0..comm.size()) == comm.rank());
    let sum = comm.reproducible_sum(&own).wait().unwrap();
    let first = &values[..values.len().min(8)];
    assert_eq!(sum.to_bits(), expected.to_bits(), "{sum:e}, not {expected:e}, from {first:?}");
}

#[test]
fn edge_cases_are_as_stated() {
    let (max, infinity, tiny) = (f64::MAX, f64::INFINITY, f64::from_bits(1));
    let (half_ulp, half_ulp_of_max) = (f64::EPSILON / 2.0, (max - max.next_down()) / 2.0);
    let cases: &[(&[f64], f64)] = &[
        (&[1.0, 1e17, -1e17, 0.0], 1.0),
        (&[max, tiny, -max], tiny),
        (&[f64::MIN_POSITIVE, -tiny], f64::MIN_POSITIVE.next_down()),
        // Ties go to even, unless anything at all breaks them.
        (&[1.0, half_ulp], 1.0),
        (&[1.0, half_ulp, tiny], 1f64.next_up()),
        (&[1f64.next_up(), half_ulp], 1f64.next_up().next_up()),
        (&[-1f64.next_up(), -half_ulp, tiny], -(1f64.next_up())),
        (&[max, max, -max], max),
        (&[max, half_ulp_of_max], infinity),
        (&[max, half_ulp_of_max, -tiny], max),
        (&[-max; 50_000], -infinity),
        (&[infinity, -max, -max], infinity),
        (&[-infinity, 1.0, -infinity], -infinity),
        (&[infinity, -infinity], f64::NAN),
        (&[1.0, f64::from_bits(u64::MAX), infinity], f64::NAN),
        (&[], 0.0),
        (&[-0.0], -0.0),
        (&[-0.0, -0.0, -0.0], -0.0),
        (&[-0.0, 0.0], 0.0),
        (&[-1.0, -0.0, 1.0], 0.0),
    ];
    for ranks in [1, 2, 4] {
        simulate(ranks, |comm| {
            cases.iter().for_each(|&(values, sum)| assert_sum(comm, values, sum))
        });
    }
}

#[test]
fn two_values_of_any_size_add_as_the_processor_adds_them() {
    let pairs = |comm: Comm| {
        let mut random = Rng::with_seed(1);
        for exponent in (0..2047u64).cycle().take(10_000) {
            let near = (exponent + random.u64(..120)).saturating_sub(60).min(2046);
            let [a, b] = [exponent, near]
                .map(|exponent| f64::from_bits(random.u64(..) & !(0x7ff << 52) | exponent << 52));
            assert_sum(&comm, &[a, b], a + b);
        }
    };
    Simulator::new(1).run(pairs).unwrap();
}

#[test]
fn long_sums_equal_integer_sums_on_any_ranks_by_any_algorithm() {
    let mut random = Rng::with_seed(2);
    let whole: Vec<_> = (0..9000)
        .map(|_| i128::from(random.i64(-(1 << 53)..1 << 53)) << random.u32(..58))
        .collect();
    let scaled = |whole: i128| whole as f64 / (1u128 << 77) as f64;
    let (values, sum) =
        (Vec::from_iter(whole.iter().map(|&n| scaled(n))), scaled(whole.iter().sum()));
    assert_ne!(values.iter().sum::<f64>(), sum, "a plain sum would pass");
    for ranks in [1, 2, 3, 7, 16] {
        simulate(ranks, |comm| assert_sum(comm, &values, sum));
    }
    simulate(4, |comm| {
        for algorithm in Algorithm::of(Collective::Allreduce) {
            assert_sum(&comm.with_algorithm(algorithm.name()), &values, sum);
        }
    });
}

#[test]
fn values_that_fill_a_digit_fastest_do_not_overflow_it() {
    simulate(2, |comm| {
        for exponent in 0..32 {
            let value = ((1u64 << exponent) as f64).next_down();
            assert_sum(comm, &[value; 8192], 8192.0 * value);
        }
    });
}

#[test]
fn a_failed_sum_is_nan() {
    simulate(2, |comm| {
        let view = if comm.rank() == 0 { comm.with_algorithm("bogus") } else { comm.clone() };
        let (sum, result) = view.reproducible_sum(&[1.0]).finish().wait();
        assert_refused_by_rank_0(comm, result, "bogus");
        assert!(sum.is_nan());
    });
}
