//! What a collective can send from and receive into.
//!
//! | Buffer | Sends | Receives |
//! |---|---|---|
//! | `Vec<T>`, `Box<[T]>`, [`Chunk`], [`Adopted`] | yes | yes |
//! | `Arc<[T]>`, [`SharedLoan`] | yes | no |
//! | [`Loan`] | yes | yes |
//! | [`View`] of one of these | yes | if that one does |
//! | [`PartLoan`], [`Foreign`] | yes | yes |
//! | `ndarray::Array`, with the feature `ndarray` | yes | yes |
//! | `ArrayLoan`, with the same feature | yes | if the view is mutable |
//! | [`InPlace`] | where MPI takes `MPI_IN_PLACE` | on the root of a scatter |
#![allow(unsafe_code)]

mod adopted;
#[cfg(feature = "ndarray")]
mod arrays;
mod chunks;
pub(crate) mod copy;
mod foreign;
mod layout;
mod loan;
mod owned;
mod parts;
mod raw;
mod slices;
mod view;

use bytemuck::Pod;

pub use adopted::Adopted;
#[cfg(feature = "ndarray")]
pub use arrays::ArrayLoan;
pub use chunks::{Chunk, Chunks, Refused};
pub use foreign::Foreign;
pub use layout::Layout;
pub(crate) use loan::ScopeTag;
pub use loan::{Loan, SharedLoan};
pub(crate) use owned::Pinned;
pub use parts::PartLoan;
pub(crate) use raw::RawBytes;
pub(crate) use sealed::{Binding, Reads, Storage, Writes};
pub use view::View;

/// Elements of type `T` whose address survives a move, so that an operation can own them.
///
/// `T` is [`Pod`], because any bytes may arrive and padding must not be read:
///
/// ```
/// # fn f(comm: collecta::Comm) {
/// comm.broadcast(0, vec![[1_u32, 2_u32]]).wait().unwrap();
/// # }
/// ```
///
/// ```compile_fail,E0277
/// # fn f(comm: collecta::Comm) {
/// comm.broadcast(0, vec![(1_u8, 2_u32)]).wait().unwrap();
/// # }
/// ```
///
/// [`Adopted`] makes a buffer of any other container. The trait is sealed, for a program's own
/// element types too:
///
/// ```
/// #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
/// #[repr(C)]
/// struct Cell(u32);
/// let _: Option<fn(&collecta::Comm) -> _> = Some(|comm| comm.broadcast(0, vec![Cell(1)]));
/// ```
///
/// ```compile_fail,E0277
/// # #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
/// # #[repr(C)]
/// # struct Cell(u32);
/// impl collecta::buffer::Buffer<Cell> for Vec<u8> {}
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a buffer of `{T}`",
    note = "use a `Vec`, a `Box<[T]>`, an `Arc<[T]>`, or a slice lent by `Engine::scope`",
    note = "`buffer::Adopted` makes a buffer of your own type, and the feature `ndarray` of an `Array`"
)]
pub trait Buffer<T: Pod>: Reads<T> + Send {}

/// A [`Buffer`] that an operation may write. An `Arc` can only be sent:
///
/// ```
/// # fn f(comm: collecta::Comm) {
/// let shared = std::sync::Arc::<[i32]>::from([1, 2]);
/// comm.alltoall(shared, vec![0; 2]).wait().unwrap();
/// # }
/// ```
///
/// ```compile_fail,E0277
/// # fn f(comm: collecta::Comm) {
/// let shared = std::sync::Arc::<[i32]>::from([1, 2]);
/// comm.alltoall(vec![0; 2], shared).wait().unwrap();
/// # }
/// ```
///
/// Nor can a program declare it writable:
///
/// ```compile_fail,E0277
/// # #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
/// # #[repr(C)]
/// # struct Cell(u32);
/// impl collecta::buffer::BufferMut<Cell> for std::sync::Arc<[Cell]> {}
/// ```
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a writable buffer of `{T}`",
    note = "use a `Vec`, a `Box<[T]>`, or a slice lent by `Scope::lend`",
    note = "`buffer::Adopted` makes a buffer of your own type, and the feature `ndarray` of an `Array`"
)]
pub trait BufferMut<T: Pod>: Buffer<T> + Writes<T> {}

/// Stands for the send buffer where MPI takes `MPI_IN_PLACE`, or for the receive buffer on the root
/// of a scatter.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct InPlace;

impl Storage for InPlace {
    const IS_IN_PLACE: bool = true;

    fn bind(&mut self) -> Binding {
        Binding::NONE
    }

    fn surrender(&mut self) -> Box<dyn Send> {
        Box::new(())
    }
}

impl<T: Pod> Reads<T> for InPlace {}
impl<T: Pod> Writes<T> for InPlace {}
impl<T: Pod> Buffer<T> for InPlace {}
impl<T: Pod> BufferMut<T> for InPlace {}

mod sealed {
    use super::{Layout, RawBytes, ScopeTag};

    /// A buffer as the engine sees it.
    #[derive(Clone, Debug)]
    pub struct Binding {
        /// All of the memory, of which a layout selects a part.
        pub(crate) bytes: RawBytes,
        pub(crate) layout: Option<Layout>,
        pub(crate) loan: Option<ScopeTag>,
    }

    impl Binding {
        pub(crate) const NONE: Self = Self::of(RawBytes::EMPTY);

        pub(crate) const fn of(bytes: RawBytes) -> Self {
            Self { bytes, layout: None, loan: None }
        }

        /// Does without a checked layout that is one range, which then needs no packing.
        #[inline(always)]
        pub(crate) fn flatten(&mut self, element_size: usize) {
            if let Some(range) = self.layout.as_ref().and_then(Layout::as_range) {
                self.bytes =
                    self.bytes.part(range.start * element_size, range.len() * element_size);
                self.layout = None;
            }
        }

        /// The bytes that take part, once packed.
        #[inline]
        pub(crate) fn len(&self, element_size: usize) -> usize {
            self.layout
                .as_ref()
                .map_or(self.bytes.len, |layout| layout.len().saturating_mul(element_size))
        }
    }

    /// Memory that holds elements of `T`. Unless the seal names `T`, another crate may implement
    /// the public traits for an element type of its own.
    pub trait Reads<T>: Storage {}

    /// Memory that nothing else can read or write meanwhile.
    pub trait Writes<T>: Reads<T> {}

    pub trait Storage {
        #[doc(hidden)]
        const IS_IN_PLACE: bool = false;

        /// The memory, which stays where it is until this value, or what it surrenders, is dropped.
        #[doc(hidden)]
        fn bind(&mut self) -> Binding;

        /// Leaves this buffer empty, and returns what keeps its memory alive.
        #[doc(hidden)]
        fn surrender(&mut self) -> Box<dyn Send>;
    }
}
