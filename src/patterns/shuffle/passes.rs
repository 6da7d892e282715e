//! Any volume through bounded buffers: one stage for each pass over the unfinished connections.

mod slots;

use std::iter::Peekable;
use std::sync::Arc;

use bytemuck::Pod;
use mpi::Rank;

use self::slots::PassSlots;
use super::Shuffle;
use super::connections::{Connections, check_length, unconnected};
use crate::Error;
use crate::comm::check_element;
use crate::engine::{Agreement, Program, Stage};
use crate::schedule::{Action, Builder, SendMode, Source, Target};

type Receiver<T, S> = Box<dyn FnMut(&mut S, Rank, &[T]) + Send>;

pub(super) struct Passes<T, I: Iterator<Item = T>, S> {
    connections: Arc<Connections>,
    capacity: usize,
    checked: Result<(), Error>,
    /// By rank.
    feeds: Vec<Peekable<I>>,
    state: S,
    receive: Receiver<T, S>,
    /// From the first pass on.
    open: Option<Open<T>>,
}

/// The connections that have not finished, and their buffers. A pass uses the slots in order.
struct Open<T> {
    destinations: Vec<usize>,
    sources: Vec<usize>,
    sent: PassSlots<T>,
    received: PassSlots<T>,
}

impl<T: Pod, I: Iterator<Item = T>, S> Passes<T, I, S> {
    pub fn new(
        shuffle: &Shuffle,
        capacity: usize,
        feeds: Vec<I>,
        state: S,
        receive: Receiver<T, S>,
    ) -> Self {
        Self {
            connections: shuffle.connections.clone(),
            capacity,
            checked: shuffle.comm.check_unforced().and(check_element::<T>()),
            feeds: feeds.into_iter().map(Iterator::peekable).collect(),
            state,
            receive,
            open: None,
        }
    }

    pub fn into_state(self) -> S {
        self.state
    }

    fn begin(&mut self) -> Result<Open<T>, Error> {
        self.checked.clone()?;
        if self.capacity == 0 {
            return Err(Error::argument("the capacity must be at least 1 element"));
        }
        let (connections, feeds) = (&self.connections, &mut self.feeds);
        check_length("outgoing iterators", feeds.len(), connections.ranks())?;
        let is_stray = |&to: &usize| !connections.outgoing[to] && feeds[to].peek().is_some();
        if let Some(to) = (0..connections.ranks()).find(is_stray) {
            return Err(unconnected("send to", to));
        }
        let destinations: Vec<_> = connections.destinations().collect();
        let sources: Vec<_> = connections.sources().collect();
        Ok(Open {
            sent: PassSlots::new(destinations.len(), self.capacity)?,
            received: PassSlots::new(sources.len(), self.capacity)?,
            destinations,
            sources,
        })
    }

    /// Hands over what the last pass brought, and closes the connections that it finished.
    fn deliver(&mut self, mut open: Open<T>) -> Open<T> {
        let mut slot = 0;
        open.sources.retain(|&from| {
            let (elements, finished) = open.received.read(slot);
            slot += 1;
            if !elements.is_empty() {
                (self.receive)(&mut self.state, from as Rank, elements);
            }
            !finished
        });
        open
    }
}

impl<T, I, S> Program for Passes<T, I, S>
where
    T: Pod + Send,
    I: Iterator<Item = T> + Send + 'static,
    S: Send + 'static,
{
    fn next_stage(&mut self) -> Result<Option<Stage<'_>>, Error> {
        let open = match self.open.take() {
            Some(open) => self.deliver(open),
            None => self.begin()?,
        };
        if open.destinations.is_empty() && open.sources.is_empty() {
            return Ok(None);
        }
        let Open { destinations, sources, sent, received } = self.open.insert(open);
        let me = self.connections.rank;
        let mut builder = Builder::new(me, self.connections.ranks());
        let (input, output) = (builder.input(sent.len()), builder.output(received.len()));
        for (slot, &from) in sources.iter().enumerate().filter(|&(_, &from)| from != me) {
            let into = Target::AtMost(output.slice(received.range(slot)));
            builder.push(Action::Recv { from: Source::Rank(from), into });
        }
        for (slot, to) in std::mem::take(destinations).into_iter().enumerate() {
            let (filled, finished) = sent.fill(slot, &mut self.feeds[to]);
            let data = input.slice(filled);
            if to == me {
                // The rank itself is round 0, so it has the first slot on both sides.
                builder.copy(data, output.slice(0..data.len));
            } else {
                // A sender that ran ahead would only move its data into the receiver's engine.
                let mode = if finished { SendMode::Standard } else { SendMode::Synchronous };
                builder.push(Action::Send { to, data, mode });
            }
            destinations.extend((!finished).then_some(to));
        }
        Ok(Some(Stage {
            agreement: Agreement::on((size_of::<T>(), self.capacity)),
            input: sent.bytes(),
            output: received.bytes_mut(),
            ..Stage::new(builder.finish())
        }))
    }
}
