//! Buffers that own their memory.

use std::mem::MaybeUninit;
use std::sync::Arc;

use bytemuck::Pod;

use super::{Binding, Buffer, BufferMut, RawBytes, Reads, Storage, Writes};

/// A value whose heap memory the engine is using. Moving a bare `Box` tells the compiler that no
/// other pointer to its contents is live; moving one of these does not.
pub(crate) struct Pinned<B>(MaybeUninit<B>);

impl<B> Pinned<B> {
    pub fn new(value: B) -> Self {
        Self(MaybeUninit::new(value))
    }

    pub fn get_mut(&mut self) -> &mut B {
        // SAFETY: `new` initialized it, and only `into_inner` and `drop` end that.
        unsafe { self.0.assume_init_mut() }
    }

    pub fn into_inner(self) -> B {
        // SAFETY: it is initialized, and is not dropped here as well.
        unsafe { std::mem::ManuallyDrop::new(self).0.assume_init_read() }
    }
}

impl<B> Drop for Pinned<B> {
    fn drop(&mut self) {
        // SAFETY: it is initialized, and this is its last use.
        unsafe { self.0.assume_init_drop() }
    }
}

macro_rules! owned {
    ($buffer:ty, $access:ident $(, $bound:ident)?) => {
        impl<T: Pod + Send $(+ $bound)?> Storage for $buffer {
            #[inline]
            fn bind(&mut self) -> Binding {
                Binding::of(RawBytes::$access::<T>(self))
            }

            fn surrender(&mut self) -> Box<dyn Send> {
                let mut kept = Box::new(Pinned::new(Self::default()));
                std::mem::swap(self, kept.get_mut());
                kept
            }
        }

        impl<T: Pod + Send $(+ $bound)?> Reads<T> for $buffer {}
        impl<T: Pod + Send $(+ $bound)?> Buffer<T> for $buffer {}
    };
}

owned!(Vec<T>, writing);
owned!(Box<[T]>, writing);
owned!(Arc<[T]>, reading, Sync);

impl<T: Pod + Send> Writes<T> for Vec<T> {}
impl<T: Pod + Send> Writes<T> for Box<[T]> {}
impl<T: Pod + Send> BufferMut<T> for Vec<T> {}
impl<T: Pod + Send> BufferMut<T> for Box<[T]> {}
