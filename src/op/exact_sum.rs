//! Sums of `f64` with no rounding until the end.
//!
//! Every finite `f64` is a whole number of units of 2⁻¹⁰⁷⁴, below 2²⁰⁹⁸. The sum is one long integer
//! in those units, held as 32-bit digits in `i64`s. The spare bits take the carries, so that the
//! sums of different ranks combine by adding word to word, in any order.

use bytemuck::{Pod, Zeroable};

const DIGIT_BITS: usize = 32;
const DIGIT_MASK: i64 = (1 << DIGIT_BITS) - 1;
/// With the top digit's 63 bits, this is room for 2¹⁰⁹ of the largest values.
const DIGITS: usize = 68;
const FRACTION_BITS: usize = 52;
/// A value adds less than 2⁵² to a digit, so this many cannot overflow one.
const VALUES_BETWEEN_CARRIES: usize = 1 << 10;

/// An exact sum. Adding the words of up to 2³¹ of them gives the exact sum of all their values.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct ExactSum {
    /// The least significant comes first.
    digits: [i64; DIGITS],
    // The rest are counts of sums that met such a value.
    nan: i64,
    positive_infinity: i64,
    negative_infinity: i64,
    any_value: i64,
    other_than_negative_zero: i64,
}

impl ExactSum {
    pub fn of(values: &[f64]) -> Self {
        let mut sum = Self::zeroed();
        sum.any_value = i64::from(!values.is_empty());
        sum.other_than_negative_zero =
            i64::from(values.iter().any(|value| value.to_bits() != (-0.0f64).to_bits()));
        for chunk in values.chunks(VALUES_BETWEEN_CARRIES) {
            chunk.iter().for_each(|&value| sum.add(value));
            sum.carry();
        }
        sum
    }

    pub fn words(&self) -> &[i64] {
        bytemuck::cast_slice(std::slice::from_ref(self))
    }

    /// The reverse of [`words`](Self::words).
    pub fn from_words(words: &[i64]) -> Self {
        *bytemuck::from_bytes(bytemuck::cast_slice(words))
    }

    #[inline]
    fn add(&mut self, value: f64) {
        if !value.is_finite() {
            *match value {
                f64::INFINITY => &mut self.positive_infinity,
                f64::NEG_INFINITY => &mut self.negative_infinity,
                _ => &mut self.nan,
            } = 1;
            return;
        }
        let magnitude = value.abs().to_bits();
        // Subnormals share the scale of the lowest exponent. Taking the scale off the bits leaves
        // a normal value its leading 1.
        let scale = (magnitude >> FRACTION_BITS).saturating_sub(1);
        let mantissa = (magnitude - (scale << FRACTION_BITS)) as i64;
        let (digit, shift) = (scale as usize / DIGIT_BITS, scale as usize % DIGIT_BITS);
        let sign = if value.is_sign_negative() { -1 } else { 1 };
        self.digits[digit] += sign * (mantissa << shift & DIGIT_MASK);
        self.digits[digit + 1] += sign * (mantissa >> (DIGIT_BITS - shift));
    }

    /// Brings every digit into 0..2³², except the top one, which then has the sum's sign.
    fn carry(&mut self) {
        for digit in 0..DIGITS - 1 {
            self.digits[digit + 1] += self.digits[digit] >> DIGIT_BITS;
            self.digits[digit] &= DIGIT_MASK;
        }
    }

    /// The nearest `f64`, with ties to even.
    pub fn round(mut self) -> f64 {
        match (self.nan > 0, self.positive_infinity > 0, self.negative_infinity > 0) {
            (true, _, _) | (_, true, true) => return f64::NAN,
            (_, true, _) => return f64::INFINITY,
            (_, _, true) => return f64::NEG_INFINITY,
            _ if self.any_value > 0 && self.other_than_negative_zero == 0 => return -0.0,
            _ => self.carry(),
        }
        if self.digits[DIGITS - 1] >= 0 {
            return self.round_magnitude();
        }
        self.digits = self.digits.map(|digit| -digit);
        self.carry();
        -self.round_magnitude()
    }

    fn round_magnitude(&self) -> f64 {
        let Some(top) = self.digits.iter().rposition(|&digit| digit != 0) else { return 0.0 };
        // Three digits hold a mantissa and more. Those below can only break a tie.
        let (below, leading) = self.digits[..=top].split_at(top.saturating_sub(2));
        let leading = leading.iter().rfold(0, |high, &digit| high << DIGIT_BITS | digit as u128);
        let dropped = (leading.ilog2() as usize).saturating_sub(FRACTION_BITS);
        let (mantissa, unit) = ((leading >> dropped) as u64, 1 << dropped);
        let twice_rest = (leading % unit) << 1 | u128::from(below.iter().any(|&digit| digit != 0));
        let rounds_up = twice_rest > unit || twice_rest == unit && mantissa % 2 == 1;
        // The mantissa's leading 1, and a carry out of it, each raise the exponent as they should.
        let scale = (below.len() * DIGIT_BITS + dropped) as u64;
        let bits = (scale << FRACTION_BITS) + mantissa + u64::from(rounds_up);
        f64::from_bits(bits.min(f64::INFINITY.to_bits()))
    }
}
