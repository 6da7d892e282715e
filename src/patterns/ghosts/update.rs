//! An update that leaves the arrays with the caller while it travels.

use std::fmt;
use std::marker::PhantomData;
use std::mem::take;
use std::sync::Arc;

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::pattern::{Form, GhostPattern, Workspace};
use super::sharing::{Direction, Share};
use crate::buffer::{Binding, Buffer, BufferMut, Reads, Storage, Writes};
use crate::engine::Launch;
use crate::op::Kernel;
use crate::{Error, ErrorKind, Op};

/// What [`Ghosts::begin_forward`](super::Ghosts::begin_forward) or
/// [`begin_reverse`](super::Ghosts::begin_reverse) has brought.
#[must_use = "the arrays change only when the update is applied"]
pub struct GhostUpdate<T> {
    pattern: Arc<GhostPattern>,
    /// Its messages are those that are sent, and then those that are received.
    workspace: Workspace,
    /// A reverse update has one.
    operator: Option<Kernel>,
    has_failed: bool,
    element: PhantomData<fn(T) -> T>,
}

impl<T: Pod> GhostUpdate<T> {
    #[track_caller]
    pub(super) fn begin(
        pattern: &Arc<GhostPattern>,
        arrays: &[impl AsRef<[T]>],
        operator: Option<Kernel>,
    ) -> Op<Self> {
        let workspace = pattern.take_workspace();
        let mut update = Self {
            pattern: pattern.clone(),
            workspace,
            operator,
            has_failed: false,
            element: PhantomData,
        };
        let refusal = update.gather(arrays).err();
        // The call needs the sizes while it has the update.
        let mut copy = pattern.take_workspace();
        copy.sizes.clone_from(&update.workspace.sizes);
        let gist = pattern.gist::<T>(update.operator.as_ref(), Form::Staged, &copy.sizes);
        let op = match refusal {
            None => pattern.start(gist, None, Form::Staged, update),
            refusal => pattern.launch(Launch { refusal, ..gist.into() }, Form::Staged, update),
        };
        pattern.keep_workspace(copy);
        op.on_failure(|update| update.has_failed = true)
    }

    fn gather(&mut self, arrays: &[impl AsRef<[T]>]) -> Result<(), Error> {
        let ([sent, received], Workspace { sizes, messages }) =
            (ends(&self.pattern, &self.operator)?, &mut self.workspace);
        let lens = arrays.iter().map(|array| array.as_ref().len());
        self.pattern.measure::<T>(lens, sizes)?;
        let len = (entries(sent) + entries(received)).saturating_mul(sizes.iter().sum());
        messages.try_reserve(len.saturating_sub(messages.len())).map_err(|_| {
            Error::new(
                ErrorKind::TooLarge,
                format_args!("there is no memory for {len} bytes of messages"),
            )
        })?;
        messages.resize(len, 0);
        let mut rest = &mut messages[..];
        for Share { places, .. } in sent {
            for (array, &size) in arrays.iter().zip(&*sizes) {
                let part;
                (part, rest) = rest.split_at_mut(places.len() * size);
                places.gather(size, &cast_slice(array.as_ref())[places.hull_bytes(size)], part);
            }
        }
        Ok(())
    }

    /// Ends the update: overwrites the ghosts of `arrays`, or in reverse combines what has come with
    /// their owned entries. Nothing is sent.
    ///
    /// # Errors
    /// If the update has failed, or the arrays do not have the lengths of those that it began with.
    /// None then changes.
    pub fn apply(&self, arrays: &mut [impl AsMut<[T]>]) -> Result<(), Error> {
        if self.has_failed {
            return Err(Error::argument("the update has failed, and has nothing to apply"));
        }
        let ([sent, received], Workspace { sizes, messages }) =
            (ends(&self.pattern, &self.operator)?, &self.workspace);
        let all = self.pattern.sharing()?.entries;
        let began_with = || sizes.iter().map(|size| all * size / size_of::<T>().max(1));
        if !arrays.iter_mut().map(|array| array.as_mut().len()).eq(began_with()) {
            return Err(Error::argument(format_args!(
                "the update began with arrays of {:?} elements, but is applied to {:?}",
                Vec::from_iter(began_with()),
                Vec::from_iter(arrays.iter_mut().map(|array| array.as_mut().len()))
            )));
        }
        let entry: usize = sizes.iter().sum();
        let mut rest = &messages[entries(sent) * entry..];
        for Share { places, .. } in received {
            for (array, &size) in arrays.iter_mut().zip(sizes) {
                let (part, hull);
                (part, rest) = rest.split_at(places.len() * size);
                hull = &mut cast_slice_mut(array.as_mut())[places.hull_bytes(size)];
                places.store(size, part, hull, self.operator.as_ref());
            }
        }
        Ok(())
    }
}

fn ends<'a>(
    pattern: &'a GhostPattern,
    operator: &Option<Kernel>,
) -> Result<[&'a [Share]; 2], Error> {
    Ok(pattern.sharing()?.ends(Direction::of(operator.is_some())))
}

fn entries(shares: &[Share]) -> usize {
    shares.iter().map(|share| share.places.len()).sum()
}

impl<T> Drop for GhostUpdate<T> {
    fn drop(&mut self) {
        self.pattern.keep_workspace(take(&mut self.workspace));
    }
}

impl<T> Storage for GhostUpdate<T> {
    #[inline]
    fn bind(&mut self) -> Binding {
        self.workspace.messages.bind()
    }

    fn surrender(&mut self) -> Box<dyn Send> {
        self.workspace.messages.surrender()
    }
}

impl<T: Pod> Reads<T> for GhostUpdate<T> {}
impl<T: Pod> Writes<T> for GhostUpdate<T> {}
#[doc(hidden)]
impl<T: Pod> Buffer<T> for GhostUpdate<T> {}
#[doc(hidden)]
impl<T: Pod> BufferMut<T> for GhostUpdate<T> {}

impl<T> fmt::Debug for GhostUpdate<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GhostUpdate").field("operator", &self.operator).finish_non_exhaustive()
    }
}
