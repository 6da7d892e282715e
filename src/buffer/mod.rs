//! Buffers, and layouts that select their elements.

mod layout;

pub use layout::Layout;
