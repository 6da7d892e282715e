//! Slices borrowed for the length of a scope.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;

use super::{Binding, Buffer, BufferMut, RawBytes, Reads, Storage, Writes};

/// Names the scope that has to wait for a loan.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ScopeTag {
    /// The address of the scope's engine.
    pub engine: usize,
    /// `None` if the scope was opened where it cannot wait.
    pub scope: Option<usize>,
}

/// A mutable slice lent by `Scope::lend`. An operation gives it back when it completes.
pub struct Loan<'scope, T> {
    bytes: RawBytes,
    ticket: ScopeTag,
    borrow: PhantomData<&'scope mut [T]>,
}

/// A slice lent by `Scope::lend_shared`, which operations may send but not write.
#[derive(Clone, Copy)]
pub struct SharedLoan<'scope, T> {
    bytes: RawBytes,
    ticket: ScopeTag,
    borrow: PhantomData<&'scope [T]>,
}

macro_rules! loan {
    ($loan:ident, $slice:ty, $access:ident, $bound:ident) => {
        impl<'scope, T: Pod> $loan<'scope, T> {
            /// # Safety
            /// Before `'scope` ends, the ticket's scope must wait for every operation that holds it.
            pub(crate) unsafe fn new(slice: $slice, ticket: ScopeTag) -> Self {
                Self { bytes: RawBytes::$access(slice), ticket, borrow: PhantomData }
            }
        }

        impl<T: Pod> Deref for $loan<'_, T> {
            type Target = [T];

            fn deref(&self) -> &[T] {
                let len = self.bytes.len.checked_div(size_of::<T>()).unwrap_or(0);
                // SAFETY: this is the lent slice, and no operation writes it while the caller has it.
                unsafe { std::slice::from_raw_parts(self.bytes.start.cast(), len) }
            }
        }

        impl<T: Pod + fmt::Debug> fmt::Debug for $loan<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                (**self).fmt(f)
            }
        }

        impl<T: Pod> Storage for $loan<'_, T> {
            #[inline]
            fn bind(&mut self) -> Binding {
                Binding { bytes: self.bytes, layout: None, loan: Some(self.ticket) }
            }

            fn surrender(&mut self) -> Box<dyn Send> {
                // The scope keeps the memory.
                self.bytes.len = 0;
                Box::new(())
            }
        }

        impl<T: Pod + $bound> Reads<T> for $loan<'_, T> {}
        impl<T: Pod + $bound> Buffer<T> for $loan<'_, T> {}

        // SAFETY: a shared loan or reference to a loan only reads the slice, as `&[T]` does.
        unsafe impl<T: Sync> Sync for $loan<'_, T> {}
    };
}

loan!(Loan, &'scope mut [T], writing, Send);
loan!(SharedLoan, &'scope [T], reading, Sync);

impl<T: Pod + Send> Writes<T> for Loan<'_, T> {}
impl<T: Pod + Send> BufferMut<T> for Loan<'_, T> {}

impl<T: Pod> DerefMut for Loan<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: this is the lent slice, and no operation uses it while the caller has it.
        unsafe { std::slice::from_raw_parts_mut(self.bytes.start.cast(), self.len()) }
    }
}
