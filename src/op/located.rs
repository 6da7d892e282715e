//! The element type of `MinLoc` and `MaxLoc`.

use std::fmt;

use bytemuck::{Pod, Zeroable};

use super::number::Real;

/// A value and where it was found, such as a rank or a global row, for [`MinLoc`](super::MinLoc)
/// and [`MaxLoc`](super::MaxLoc).
///
/// ```
/// let pivot = collecta::op::Located::new(0.5f32, 17);
/// assert_eq!((pivot.value(), pivot.index()), (0.5, 17));
/// ```
// Packed, so that there is no padding whatever the size of `T`.
#[derive(Clone, Copy, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(C, packed)]
pub struct Located<T> {
    value: T,
    index: usize,
}

impl<T: Copy> Located<T> {
    /// Pairs `value` with the `index` at which it was found.
    pub const fn new(value: T, index: usize) -> Self {
        Self { value, index }
    }

    /// The value that is compared.
    pub const fn value(self) -> T {
        self.value
    }

    /// Where the value was found.
    pub const fn index(self) -> usize {
        self.index
    }
}

/// The value that `pick` chooses, at the lowest index that holds it.
#[inline]
pub(super) fn locate<T: Real>(
    a: Located<T>,
    b: Located<T>,
    pick: impl Fn(T, T) -> T,
) -> Located<T> {
    let value = pick(a.value, b.value);
    let candidate = |of: Located<T>| if value.ties_with(of.value) { of.index } else { usize::MAX };
    Located::new(value, candidate(a).min(candidate(b)))
}

impl<T: Copy + fmt::Debug> fmt::Debug for Located<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { value, index } = *self;
        f.debug_struct("Located").field("value", &value).field("index", &index).finish()
    }
}
