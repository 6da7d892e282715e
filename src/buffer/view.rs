//! A buffer of which only some elements take part.

use std::ops::Deref;

use bytemuck::Pod;

use super::{Binding, Buffer, BufferMut, Layout, Reads, Storage, Writes};

/// The elements of a buffer that a [`Layout`] selects, in the layout's order.
///
/// Each rank may use its own layout.
/// A layout that leaves the buffer, or that overlaps itself where it is written, is an argument
/// error of the call.
#[derive(Clone, Debug)]
pub struct View<B> {
    buffer: B,
    layout: Layout,
}

impl<B> View<B> {
    /// The part of `buffer` that `layout` selects.
    pub fn new(buffer: B, layout: Layout) -> Self {
        Self { buffer, layout }
    }

    /// The whole buffer.
    pub fn get_ref(&self) -> &B {
        &self.buffer
    }

    /// The whole buffer, to change before the next call.
    pub fn get_mut(&mut self) -> &mut B {
        &mut self.buffer
    }

    /// Gives back the whole buffer.
    pub fn into_inner(self) -> B {
        self.buffer
    }
}

impl<B: Storage> Storage for View<B> {
    fn bind(&mut self) -> Binding {
        Binding { layout: Some(self.layout.clone()), ..self.buffer.bind() }
    }

    fn surrender(&mut self) -> Box<dyn Send> {
        self.buffer.surrender()
    }
}

// Only a plain slice has a view: `Deref` rules out views of views and of `InPlace`.
impl<T: Pod, B: Reads<T> + Deref<Target = [T]>> Reads<T> for View<B> {}
impl<T: Pod, B: Writes<T> + Deref<Target = [T]>> Writes<T> for View<B> {}
impl<T: Pod, B: Buffer<T> + Deref<Target = [T]>> Buffer<T> for View<B> {}
impl<T: Pod, B: BufferMut<T> + Deref<Target = [T]>> BufferMut<T> for View<B> {}
