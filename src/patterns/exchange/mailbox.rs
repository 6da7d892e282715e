//! Where messages land, and wait to be taken.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytemuck::Pod;
use mpi::Rank;

use crate::engine::{Inbox, Landing};
use crate::{Error, ErrorKind};

/// The engine fills it and the caller empties it. A clone is another handle.
#[derive(Clone)]
pub(super) struct Mailbox<T> {
    size_limit: usize,
    contents: Arc<Mutex<Contents<T>>>,
}

struct Contents<T> {
    waiting: VecDeque<(Rank, Vec<T>)>,
    /// The source and the bytes of each message so far, taken or not.
    delivered: Vec<(usize, usize)>,
}

impl<T: Pod> Mailbox<T> {
    pub fn new(size_limit: usize) -> Self {
        let contents = Contents { waiting: VecDeque::new(), delivered: Vec::new() };
        Self { size_limit, contents: Arc::new(Mutex::new(contents)) }
    }

    /// Checks the length of a message against the limit.
    pub fn admit(&self, from: usize, bytes: usize) -> Result<(), Error> {
        if bytes <= self.size_limit {
            return Ok(());
        }
        let limit = self.size_limit;
        let cause = format!(
            "the message from rank {from} has {bytes} bytes, above the size limit of {limit}"
        );
        Err(Error::new(ErrorKind::TooLarge, cause))
    }

    pub fn put(&self, from: usize, message: Vec<T>) {
        let mut contents = self.contents();
        contents.delivered.push((from, size_of_val(&message[..])));
        contents.waiting.push_back((from as Rank, message));
    }

    pub fn take(&self) -> Option<(Rank, Vec<T>)> {
        self.contents().waiting.pop_front()
    }

    pub fn delivered(&self) -> Vec<(usize, usize)> {
        self.contents().delivered.clone()
    }

    fn contents(&self) -> MutexGuard<'_, Contents<T>> {
        self.contents.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl<T: Pod + Send> Inbox for Mailbox<T> {
    fn reserve(&mut self, from: usize, len: usize) -> Result<Box<dyn Landing>, Error> {
        self.admit(from, len)?;
        let message = allocate(len / size_of::<T>())
            .map_err(|error| error.at(format_args!("the message from rank {from}")))?;
        Ok(Box::new(IncomingMessage { mailbox: self.clone(), from, message }))
    }
}

struct IncomingMessage<T> {
    mailbox: Mailbox<T>,
    from: usize,
    message: Vec<T>,
}

impl<T: Pod + Send> Landing for IncomingMessage<T> {
    fn bytes(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(&mut self.message)
    }

    fn deliver(self: Box<Self>) {
        self.mailbox.put(self.from, self.message);
    }
}

/// Zeroed elements, or an error where `vec!` would abort the process.
pub(in crate::patterns) fn allocate<T: Pod>(count: usize) -> Result<Vec<T>, Error> {
    bytemuck::try_zeroed_vec(count).map_err(|()| {
        let cause = format!("there is no memory for {count} elements of {} bytes", size_of::<T>());
        Error::new(ErrorKind::TooLarge, cause)
    })
}
