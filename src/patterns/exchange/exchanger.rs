//! The options of an exchange, and the ways to start one.

use std::any::Any;

use bytemuck::Pod;
use mpi::Rank;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::codec::{Codec, Plain, Postcard};
use super::options::Options;
use super::program::ExchangeProgram;
use super::start::start;
use super::{Arrivals, Mode, Sources};
use crate::comm::Ended;
use crate::engine::{Program, Remains};
use crate::{Comm, Op};

/// Starts any number of exchanges with the same options. Made by [`Comm::exchanger`].
///
/// Each exchange is one collective operation, so those that follow each other never mix. Its name in
/// errors and traces is the communicator's [label](Comm::with_label). The `tracing` target
/// `collecta::exchange` has its totals and its time at `DEBUG`, and each message at `TRACE`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Exchanger {
    comm: Comm,
    options: Options,
}

/// What an exchange brought.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Exchanged<M> {
    /// The messages for this rank, by ascending source.
    pub messages: Vec<(Rank, M)>,
    /// The mode that ran, which after a success is never [`Mode::Automatic`].
    pub mode: Mode,
    /// How many messages all ranks sent, so `Some(0)` on every rank if nobody did. It is known
    /// [on request](Exchanger::count_total), with [`Sources::Allgather`], and in automatic mode unless the sources are given.
    pub total_messages: Option<usize>,
}

impl Exchanger {
    /// A communicator's size limit at first: 8 GiB.
    pub const DEFAULT_SIZE_LIMIT: usize = Comm::DEFAULT_SIZE_LIMIT;

    pub(super) fn new(comm: Comm) -> Self {
        Self { options: Options::of(&comm), comm }
    }

    /// How the messages travel ([the engine's mode](crate::EngineBuilder::exchange_mode)).
    pub fn mode(mut self, mode: Mode) -> Self {
        self.options.mode = mode;
        self
    }

    /// How this rank knows who sends to it (NBX).
    pub fn sources(mut self, mut sources: Sources) -> Self {
        if let Sources::Given(ranks) = &mut sources {
            ranks.sort_unstable();
        }
        self.options.sources = sources;
        self
    }

    /// The most sends and receives that this rank has under way in point-to-point mode (no limit).
    ///
    /// Under NBX it counts sends only. No value from 1 up deadlocks, and ranks may differ.
    pub fn max_pending(mut self, messages: usize) -> Self {
        self.options.max_pending = messages;
        self
    }

    /// The longest message that this rank takes ([the communicator's](Comm::with_size_limit)). A longer one fails the exchange before any
    /// memory is allocated for it.
    pub fn size_limit(mut self, bytes: usize) -> Self {
        self.options.size_limit = bytes;
        self
    }

    /// Whether the ranks first add up their messages, so that each learns the
    /// [total](Exchanged::total_messages), as a search needs to tell when it is done (no). It costs an
    /// allreduce. All ranks must ask alike.
    pub fn count_total(mut self, counts: bool) -> Self {
        self.options.counts_total = counts;
        self
    }

    /// As [`Comm::exchange`], with these options.
    #[track_caller]
    pub fn exchange<T: Pod + Send>(&self, messages: Vec<(Rank, Vec<T>)>) -> Op<Exchanged<Vec<T>>> {
        start::<Plain<T>, _>(&self.comm, &self.options, messages, conclude::<Plain<T>>)
    }

    /// As [`exchange`](Self::exchange), for any serde type that does not need a self-describing
    /// format. A message that does not decode is an error on its receiver alone.
    #[track_caller]
    pub fn exchange_serialized<M: Serialize + DeserializeOwned + 'static>(
        &self,
        messages: Vec<(Rank, M)>,
    ) -> Op<Exchanged<M>> {
        start::<Postcard<M>, _>(&self.comm, &self.options, messages, conclude::<Postcard<M>>)
    }

    /// As [`exchange`](Self::exchange), but gives each message as it arrives.
    #[track_caller]
    pub fn stream<T: Pod + Send>(&self, messages: Vec<(Rank, Vec<T>)>) -> Arrivals<Vec<T>> {
        self.arrivals::<Plain<T>>(messages)
    }

    /// As [`exchange_serialized`](Self::exchange_serialized), but gives each message as it arrives.
    #[track_caller]
    pub fn stream_serialized<M: Serialize + DeserializeOwned + 'static>(
        &self,
        messages: Vec<(Rank, M)>,
    ) -> Arrivals<M> {
        self.arrivals::<Postcard<M>>(messages)
    }

    #[track_caller]
    fn arrivals<C: Codec>(&self, messages: Vec<(Rank, C::Message)>) -> Arrivals<C::Message> {
        let keep_mail = |Remains { program, mail }| {
            summary(program);
            (Some(mail), Ok(()))
        };
        Arrivals::new::<C>(start::<C, _>(&self.comm, &self.options, messages, keep_mail))
    }
}

/// The mode that ran, and the total. An exchange with no program is one point-to-point stage.
#[inline]
fn summary(program: Option<Box<dyn Program>>) -> (Mode, Option<usize>) {
    let program = program.and_then(|program| (program as Box<dyn Any>).downcast().ok());
    program.map_or((Mode::PointToPoint, None), ExchangeProgram::conclude)
}

#[inline]
pub(super) fn conclude<C: Codec>(
    Remains { program, mail }: Remains,
) -> Ended<Exchanged<C::Message>> {
    let ((mode, total_messages), mut messages, mut outcome) =
        (summary(program), Vec::new(), Ok(()));
    if let Some(mut mail) = mail {
        mail.sort_by_source();
        messages.reserve_exact(mail.arrived());
        while let (Some(arrival), Ok(())) = (mail.take(), &outcome) {
            outcome = C::open(&mail.call, arrival).map(|message| messages.push(message));
        }
        mail.recycle();
    }
    if outcome.is_err() {
        messages.clear();
    }
    (Some(Exchanged { messages, mode, total_messages }), outcome)
}
