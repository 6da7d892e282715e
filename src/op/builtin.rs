//! The operators that MPI predefines.

use super::Operator;
use super::located::{Located, locate};
use super::number::{Integer, Number, Real};
use super::sealed::Combine;

macro_rules! operators {
    ($(
        $(#[$doc:meta])*
        $operator:ident<T: $class:ident>($name:literal, $element:ty) = |$a:ident, $b:ident| $result:expr
        $(, alone: $alone:expr)?;
    )*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub struct $operator;

        impl<T: $class> Operator<$element> for $operator {}

        impl<T: $class> Combine<$element> for $operator {
            const BUILTIN: Option<&'static Self> = Some(&Self);
            $(const ALONE: Option<fn(T) -> T> = Some($alone);)?

            fn name() -> String {
                $name.to_owned()
            }

            #[inline]
            fn combine(&self, $a: $element, $b: $element) -> $element {
                $result
            }
        }
    )*};
}

fn truth<T: Integer>(value: T) -> T {
    T::from_truth(value.is_true())
}

operators! {
    /// The sum. Integers wrap.
    Sum<T: Number>("sum", T) = |a, b| a.plus(b);

    /// The product. Integers wrap.
    Product<T: Number>("product", T) = |a, b| a.times(b);

    /// The least value, or NaN if there is one. `-0.0` is less than `0.0`.
    Min<T: Real>("min", T) = |a, b| a.lesser(b);

    /// The greatest value, or NaN if there is one. `0.0` is greater than `-0.0`.
    Max<T: Real>("max", T) = |a, b| a.greater(b);

    /// The value that [`Min`] gives, with the lowest index at which it was found.
    MinLoc<T: Real>("minloc", Located<T>) = |a, b| locate(a, b, T::lesser);

    /// The value that [`Max`] gives, with the lowest index at which it was found.
    MaxLoc<T: Real>("maxloc", Located<T>) = |a, b| locate(a, b, T::greater);

    /// 1 if every value is non-zero, otherwise 0.
    LogicalAnd<T: Integer>("logical-and", T) = |a, b| T::from_truth(a.is_true() & b.is_true()),
        alone: truth;

    /// 1 if any value is non-zero, otherwise 0.
    LogicalOr<T: Integer>("logical-or", T) = |a, b| T::from_truth(a.is_true() | b.is_true()),
        alone: truth;

    /// 1 if an odd number of values are non-zero, otherwise 0.
    LogicalXor<T: Integer>("logical-xor", T) = |a, b| T::from_truth(a.is_true() ^ b.is_true()),
        alone: truth;

    /// The bits that are set in every value.
    BitAnd<T: Integer>("bit-and", T) = |a, b| a & b;

    /// The bits that are set in any value.
    BitOr<T: Integer>("bit-or", T) = |a, b| a | b;

    /// The bits that are set in an odd number of values.
    BitXor<T: Integer>("bit-xor", T) = |a, b| a ^ b;
}
