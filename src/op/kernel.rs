//! An operator with its element type erased, as a loop over raw bytes.

#![allow(unsafe_code)]

use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;
use multiversion::multiversion;

use super::Operator;

/// Up to this many bytes, choosing a vector loop costs more than it saves.
const SHORT_BYTES: usize = 32;

/// What a reduce step runs.
pub(crate) struct Kernel {
    code: Box<dyn Erased>,
    properties: &'static Properties,
}

/// Allocates only for a closure that captures something: a box of no bytes is just its vtable.
#[inline]
pub(crate) fn erase<T: Pod, O: Operator<T>>(op: O) -> Kernel {
    let properties = &const {
        Properties {
            name: O::NAME,
            commutative: O::COMMUTATIVE,
            user_code: O::USER_CODE,
            element_size: size_of::<T>(),
        }
    };
    Kernel { code: Box::new(Typed { op, element: PhantomData }), properties }
}

impl Kernel {
    #[inline]
    pub(crate) fn is_commutative(&self) -> bool {
        self.properties.commutative
    }

    /// Whether applying or dropping the kernel may panic, block or call back into the engine.
    #[inline]
    pub(crate) fn is_user_code(&self) -> bool {
        self.properties.user_code
    }

    #[inline]
    pub(crate) fn element_size(&self) -> usize {
        self.properties.element_size
    }

    pub(crate) fn name(&self) -> &'static str {
        self.properties.name
    }

    /// Sets `into` to `left ⊕ right`, element by element. No pointer needs to be aligned.
    ///
    /// # Safety
    ///
    /// `left` and `right` must be readable and initialised, and `into` writable, for `bytes` bytes,
    /// a whole number of elements. `into` must be equal to, or disjoint from, each of the others.
    #[inline]
    pub(crate) unsafe fn apply(
        &self,
        left: *const u8,
        right: *const u8,
        into: *mut u8,
        bytes: usize,
    ) {
        // SAFETY: the contract is the same.
        unsafe { self.code.apply(left, right, into, bytes) }
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

struct Properties {
    name: &'static str,
    commutative: bool,
    user_code: bool,
    element_size: usize,
}

trait Erased: Send {
    /// # Safety
    ///
    /// As for [`Kernel::apply`].
    unsafe fn apply(&self, left: *const u8, right: *const u8, into: *mut u8, bytes: usize);
}

struct Typed<T, O> {
    op: O,
    element: PhantomData<fn(T) -> T>,
}

impl<T: Pod, O: Operator<T>> Erased for Typed<T, O> {
    unsafe fn apply(&self, left: *const u8, right: *const u8, into: *mut u8, bytes: usize) {
        let count = bytes.checked_div(size_of::<T>()).unwrap_or(0);
        debug_assert_eq!(count * size_of::<T>(), bytes, "a reduction splits an element");
        let (left, right, into) = (left.cast::<T>(), right.cast::<T>(), into.cast::<T>());
        // SAFETY: the caller's regions hold `count` elements each.
        unsafe {
            if bytes <= SHORT_BYTES {
                combine_each(&self.op, left, right, into, count);
            } else {
                combine_vectorized(&self.op, left, right, into, count);
            }
        }
    }
}

/// # Safety
///
/// As for [`combine_each`].
#[multiversion(targets("x86_64+avx512f+avx512bw+avx512dq+avx512vl", "x86_64+avx2"))]
unsafe fn combine_vectorized<T: Pod, O: Operator<T>>(
    op: &O,
    left: *const T,
    right: *const T,
    into: *mut T,
    count: usize,
) {
    // The compiler guards a vector loop with a test that output and inputs do not overlap. Each
    // in-place form needs a loop of its own, in which the two are visibly the same pointer.
    // SAFETY: every branch passes the caller's addresses.
    unsafe {
        if left == into {
            combine_each(op, into, right, into, count);
        } else if right == into {
            combine_each(op, left, into, into, count);
        } else {
            combine_each(op, left, right, into, count);
        }
    }
}

/// # Safety
///
/// `left` and `right` must be readable and initialised, and `into` writable, for `count` elements.
#[inline(always)]
unsafe fn combine_each<T: Pod, O: Operator<T>>(
    op: &O,
    left: *const T,
    right: *const T,
    into: *mut T,
    count: usize,
) {
    for i in 0..count {
        // SAFETY: `i` is within all three regions, and any initialised bytes are a valid `Pod`.
        unsafe {
            let result = op.combine(left.add(i).read_unaligned(), right.add(i).read_unaligned());
            into.add(i).write_unaligned(result);
        }
    }
}
