//! An exchange as a stream.

use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll};

use futures::Stream;
use futures::future::{MaybeDone, maybe_done};
use futures::stream::FusedStream;
use mpi::Rank;
use pin_project::pin_project;

use crate::{Error, Op};

type Arrived<M> = Result<(Rank, M), Error>;

/// The messages of an exchange, each with its source, in the order in which they arrive. Made by
/// [`Exchanger::stream`](super::Exchanger::stream).
///
/// It ends when the exchange does. A message that does not decode is an error in its place, and a
/// failure of the exchange is the last item. Dropping it is as dropping an [`Op`].
#[pin_project]
#[must_use = "the exchange runs anyway, but its messages are lost"]
pub struct Arrivals<M> {
    #[pin]
    op: MaybeDone<Op<()>>,
    take: Box<dyn FnMut() -> Option<Arrived<M>> + Send>,
}

impl<M> Arrivals<M> {
    pub(super) fn new(
        op: Op<()>,
        take: impl FnMut() -> Option<Arrived<M>> + Send + 'static,
    ) -> Self {
        Self { op: maybe_done(op), take: Box::new(take) }
    }
}

impl<M> Stream for Arrivals<M> {
    type Item = Result<(Rank, M), Error>;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        if self.is_terminated() {
            return Poll::Ready(None);
        }
        let mut this = self.project();
        // Polling comes first: it leaves the waker, so no later delivery goes unnoticed.
        let ended = this.op.as_mut().poll(context);
        match (this.take)() {
            Some(arrival) => Poll::Ready(Some(arrival)),
            None => ended.map(|()| this.op.take_output()?.err().map(Err)),
        }
    }
}

impl<M> FusedStream for Arrivals<M> {
    fn is_terminated(&self) -> bool {
        matches!(self.op, MaybeDone::Gone)
    }
}

impl<M> fmt::Debug for Arrivals<M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Arrivals").field("op", &self.op).finish_non_exhaustive()
    }
}
