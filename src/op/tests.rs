#![allow(unsafe_code)]

use std::sync::Arc;

use bytemuck::{bytes_of, cast_slice, pod_collect_to_vec};
use num_complex::Complex;

use super::*;

/// Applies `kernel` to misaligned copies, into each operand and into a third region. Checks that
/// the three agree and that nothing else is written.
fn reduce<T: Pod>(kernel: &Kernel, left: &[T], right: &[T]) -> Vec<T> {
    let bytes = size_of_val(left);
    let starts = [1, bytes + 4, 2 * bytes + 7];
    let mut before = vec![0xA5; 3 * bytes + 72];
    before[starts[0]..][..bytes].copy_from_slice(cast_slice(left));
    before[starts[1]..][..bytes].copy_from_slice(cast_slice(right));

    let results = starts.map(|into| {
        let mut memory = before.clone();
        let base = memory.as_mut_ptr();
        // SAFETY: the three regions are disjoint and lie within `memory`.
        unsafe { kernel.apply(base.add(starts[0]), base.add(starts[1]), base.add(into), bytes) };
        assert_eq!(memory[..into], before[..into]);
        assert_eq!(memory[into + bytes..], before[into + bytes..]);
        memory[into..][..bytes].to_vec()
    });
    assert!(results.iter().all(|result| *result == results[0]), "{kernel:?} depends on its output");
    pod_collect_to_vec(&results[0])
}

/// Checks the exact bits of `a ⊕ b` and `b ⊕ a`, in the short loop and in the vector loop.
#[track_caller]
fn assert_gives<T: Pod + std::fmt::Debug>(op: impl Operator<T>, a: T, b: T, expected: T) {
    let kernel = erase(op);
    for count in [1, 300] {
        for (left, right) in [(a, b), (b, a)] {
            for result in reduce(&kernel, &vec![left; count], &vec![right; count]) {
                let context = (&kernel, left, right, result);
                assert_eq!(bytes_of(&result), bytes_of(&expected), "{context:?}");
            }
        }
    }
}

/// A NaN whose sign and payload both differ from those of `f64::NAN`.
const ODD_NAN: f64 = f64::from_bits(0xFFF8_0000_0000_0123);

#[test]
fn integers_wrap() {
    assert_gives(Sum, i32::MAX, 1, i32::MIN);
    assert_gives(Sum, 200u8, 100, 44);
    assert_gives(Sum, u128::MAX, 3, 2);
    assert_gives(Product, i64::MIN, -1, i64::MIN);
    assert_gives(Product, 300u16, 300, 24464);
}

#[test]
fn integers_compare_by_their_signedness() {
    assert_gives(Min, -1i8, 1, -1);
    assert_gives(Max, -1isize, 1, 1);
    assert_gives(Min, u64::MAX, 1, 1);
    assert_gives(Max, u32::MAX, 1, u32::MAX);
}

#[test]
fn logical_operators_take_any_non_zero_value_as_true() {
    for (a, b, and, or, xor) in [(0, 0, 0, 0, 0), (0, -4, 0, 1, 1), (2, 4i16, 1, 1, 0)] {
        assert_gives(LogicalAnd, a, b, and);
        assert_gives(LogicalOr, a, b, or);
        assert_gives(LogicalXor, a, b, xor);
    }
}

#[test]
fn bitwise_operators_work_on_each_bit() {
    assert_gives(BitAnd, 0b1100u8, 0b1010, 0b1000);
    assert_gives(BitOr, 0b1100u32, 0b1010, 0b1110);
    assert_gives(BitXor, 0b1100i64, 0b1010, 0b0110);
}

#[test]
fn floats_and_complex_numbers_add_and_multiply() {
    assert_gives(Sum, 1.5f32, 2.25, 3.75);
    assert_gives(Product, 1.5f64, -2.0, -3.0);
    let (a, b) = (Complex::new(1.0f64, 2.0), Complex::new(3.0, -4.0));
    assert_gives(Sum, a, b, Complex::new(4.0, -2.0));
    assert_gives(Product, a, b, Complex::new(11.0, 2.0));
}

#[test]
fn min_and_max_order_all_floats_with_negative_zero_first() {
    let ascending = [f64::NEG_INFINITY, -2.5, -5e-324, -0.0, 0.0, 5e-324, 1.0, f64::INFINITY];
    for (i, &low) in ascending.iter().enumerate() {
        for &high in &ascending[i..] {
            assert_gives(Min, low, high, low);
            assert_gives(Max, low, high, high);
            assert_gives(Min, low as f32, high as f32, low as f32);
            assert_gives(Max, low as f32, high as f32, high as f32);
        }
    }
}

#[test]
fn any_nan_gives_the_one_canonical_nan() {
    for other in [-0.0, 1.0, f64::INFINITY, f64::NEG_INFINITY, f64::NAN, ODD_NAN] {
        assert_gives(Sum, ODD_NAN, other, f64::NAN);
        assert_gives(Product, ODD_NAN, other, f64::NAN);
        assert_gives(Min, ODD_NAN, other, f64::NAN);
        assert_gives(Max, ODD_NAN, other, f64::NAN);
        assert_gives(Max, -f32::NAN, other as f32, f32::NAN);
    }
    assert_gives(Sum, f64::INFINITY, f64::NEG_INFINITY, f64::NAN);
    let nan = Complex::new(f64::NAN, f64::NAN);
    assert_gives(Product, Complex::new(ODD_NAN, 1.0), nan, nan);
}

#[test]
fn located_extremes_break_ties_towards_the_lower_index() {
    let at = Located::<i16>::new;
    assert_gives(MinLoc, at(-3, 9), at(5, 2), at(-3, 9));
    assert_gives(MaxLoc, at(-3, 2), at(5, usize::MAX), at(5, usize::MAX));
    assert_gives(MinLoc, at(5, 9), at(5, 2), at(5, 2));
    assert_gives(MaxLoc, at(5, 9), at(5, 2), at(5, 2));
}

#[test]
fn located_extremes_treat_nan_and_zero_as_min_and_max_do() {
    let at = Located::<f64>::new;
    assert_gives(MinLoc, at(0.0, 1), at(-0.0, 2), at(-0.0, 2));
    assert_gives(MaxLoc, at(-0.0, 1), at(0.0, 2), at(0.0, 2));
    assert_gives(MinLoc, at(f64::NEG_INFINITY, 1), at(ODD_NAN, 2), at(f64::NAN, 2));
    assert_gives(MaxLoc, at(f64::INFINITY, 1), at(ODD_NAN, 2), at(f64::NAN, 2));
    assert_gives(MinLoc, at(ODD_NAN, 1), at(f64::NAN, 2), at(f64::NAN, 1));
}

#[test]
fn operands_keep_their_sides_and_positions_at_every_length() {
    let join_digits = erase(ordered(|left: u32, right: u32| left * 1000 + right));
    for count in 0..300 {
        let left: Vec<u32> = (0..count).collect();
        let right: Vec<u32> = (500..500 + count).collect();
        let expected: Vec<u32> = (0..count).map(|i| i * 1001 + 500).collect();
        assert_eq!(reduce(&join_digits, &left, &right), expected);
    }
}

#[test]
fn a_kernel_owns_what_its_closure_captures() {
    let modulus = Arc::new(7u64);
    let captured = Arc::clone(&modulus);
    let kernel = erase(commutative(move |a: u64, b: u64| (a + b) % *captured));
    assert_eq!(reduce(&kernel, &[5u64], &[6]), [4]);
    drop(kernel);
    assert_eq!(Arc::strong_count(&modulus), 1);
}

#[test]
fn elements_of_no_size_are_left_alone() {
    let kernel = erase(ordered(|(), ()| panic!("there is nothing to combine")));
    assert_eq!(reduce::<u8>(&kernel, &[], &[]), [0u8; 0]);
}

#[test]
fn a_kernel_describes_its_operator() {
    let describe = |kernel: Kernel| {
        (format!("{kernel:?}"), kernel.is_commutative(), kernel.builtin().is_none())
    };
    assert_eq!(describe(erase::<f32, _>(Sum)), ("sum".into(), true, false));
    assert_eq!(describe(erase(ordered(|a: u8, _| a))), ("ordered".into(), false, true));
    let (name, commutes, _) = describe(erase(commutative(u8::max)));
    assert!(commutes && name.starts_with("commutative(") && name.ends_with("max)"), "{name}");
}
