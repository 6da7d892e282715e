//! The arithmetic behind the built-in operators, one element at a time and free of operand order.

use std::ops::{BitAnd, BitOr, BitXor};

use bytemuck::Pod;
use num_complex::Complex;

/// A primitive integer, a float, or a complex number of floats.
pub trait Number: Pod {
    fn plus(self, other: Self) -> Self;
    fn times(self, other: Self) -> Self;
}

/// A primitive integer or a float.
pub trait Real: Pod {
    fn lesser(self, other: Self) -> Self;
    fn greater(self, other: Self) -> Self;
    /// Whether neither would win over the other: all NaNs tie, and the two zeros do not.
    fn ties_with(self, other: Self) -> bool;
}

/// A primitive integer.
pub trait Integer:
    Pod + Eq + BitAnd<Output = Self> + BitOr<Output = Self> + BitXor<Output = Self>
{
    fn from_truth(truth: bool) -> Self;

    #[inline]
    fn is_true(self) -> bool {
        self != Self::zeroed()
    }
}

macro_rules! integers {
    ($($integer:ty)*) => {$(
        impl Number for $integer {
            #[inline]
            fn plus(self, other: Self) -> Self {
                self.wrapping_add(other)
            }

            #[inline]
            fn times(self, other: Self) -> Self {
                self.wrapping_mul(other)
            }
        }

        impl Real for $integer {
            #[inline]
            fn lesser(self, other: Self) -> Self {
                self.min(other)
            }

            #[inline]
            fn greater(self, other: Self) -> Self {
                self.max(other)
            }

            #[inline]
            fn ties_with(self, other: Self) -> bool {
                self == other
            }
        }

        impl Integer for $integer {
            #[inline]
            fn from_truth(truth: bool) -> Self {
                truth.into()
            }
        }
    )*};
}

integers!(i8 i16 i32 i64 i128 isize u8 u16 u32 u64 u128 usize);

/// Hardware passes on the bits of whichever NaN operand comes first, and the compiler may swap
/// operands differently in each loop. Two ranks would then hold different bits for one result.
trait CanonicalNan {
    fn canonical(self) -> Self;
}

macro_rules! floats {
    ($($float:ty)*) => {$(
        impl CanonicalNan for $float {
            #[inline]
            fn canonical(self) -> Self {
                if self.is_nan() { Self::NAN } else { self }
            }
        }

        impl CanonicalNan for Complex<$float> {
            #[inline]
            fn canonical(self) -> Self {
                Self::new(self.re.canonical(), self.im.canonical())
            }
        }

        floats!(@number $float);
        floats!(@number Complex<$float>);

        impl Real for $float {
            #[inline]
            fn lesser(self, other: Self) -> Self {
                // Each line is one vector instruction. They differ only for a NaN or two zeros,
                // and then the union of their bits is a NaN, or the more negative zero.
                let one_way = if self < other { self } else { other };
                let other_way = if other < self { other } else { self };
                Self::from_bits(one_way.to_bits() | other_way.to_bits()).canonical()
            }

            #[inline]
            fn greater(self, other: Self) -> Self {
                (-(-self).lesser(-other)).canonical()
            }

            #[inline]
            fn ties_with(self, other: Self) -> bool {
                self.canonical().to_bits() == other.canonical().to_bits()
            }
        }
    )*};
    (@number $number:ty) => {
        impl Number for $number {
            #[inline]
            fn plus(self, other: Self) -> Self {
                (self + other).canonical()
            }

            #[inline]
            fn times(self, other: Self) -> Self {
                (self * other).canonical()
            }
        }
    };
}

floats!(f32 f64);
