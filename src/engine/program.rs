//! Operations that decide their later steps from the data of their earlier ones.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use super::plan::Agreement;
use crate::Error;
use crate::op::Kernel;
use crate::schedule::{Schedule, StepId};

/// An operation that runs as one schedule after another, over memory that it owns.
///
/// Two ranks that talk must do so in stages of the same number. The engine calls this outside its
/// lock, and keeps the program untouched while a stage borrows from it.
pub(crate) trait Program: Any + Send {
    /// The next stage, once the last has completed; `None` completes the operation, and an error
    /// fails it on every rank.
    fn next_stage(&mut self) -> Result<Option<Stage<'_>>, Error>;

    /// Runs a [`Callback::User`](crate::schedule::Callback::User) step. Only a stage on the caller's
    /// buffers may have one, since any other borrows from the program.
    fn call_back(&mut self, _context: &mut CallbackContext<'_>) -> Result<(), Error> {
        Err(Error::argument("the schedule needs a callback"))
    }
}

/// One schedule of a [`Program`], and its buffers.
pub(crate) struct Stage<'a> {
    pub schedule: Schedule,
    pub agreement: Agreement,
    pub input: &'a [u8],
    pub output: &'a mut [u8],
    pub messages: Vec<&'a [u8]>,
    pub operator: Option<Kernel>,
    pub inbox: Option<Box<dyn Inbox>>,
    /// Whether it runs on the buffers and the operator of the call, in place of all the above.
    pub on_callers_buffers: bool,
}

impl Stage<'_> {
    /// A stage with no buffers yet.
    pub fn new(schedule: Schedule) -> Self {
        Self {
            schedule,
            agreement: Agreement::default(),
            input: &[],
            output: &mut [],
            messages: Vec::new(),
            operator: None,
            inbox: None,
            on_callers_buffers: false,
        }
    }
}

/// Provides room for messages of unknown length. It runs under the engine's lock, so it must not
/// run user code.
pub(crate) trait Inbox: Send {
    /// Room for exactly `len` bytes from a rank, or the error that fails the operation.
    fn reserve(&mut self, from: usize, len: usize) -> Result<Box<dyn Landing>, Error>;
}

/// Room for one message. It is dropped undelivered if the operation fails.
pub(crate) trait Landing: Send {
    fn bytes(&mut self) -> &mut [u8];

    /// The bytes are all there. The operation's task is woken afterwards.
    fn deliver(self: Box<Self>);
}

/// What each completed receive brought, by its place in the schedule as given. A callback reads it
/// outside the engine's lock.
pub(super) type ReceivedLengths = Arc<[OnceLock<usize>]>;

pub(super) enum CallbackData<'a> {
    Shared(&'a [u8]),
    Exclusive(&'a mut [u8]),
}

/// What a user's callback can see and do.
pub struct CallbackContext<'a> {
    pub(super) id: usize,
    pub(super) data: CallbackData<'a>,
    pub(super) received: &'a [OnceLock<usize>],
    pub(crate) appended: Vec<Schedule>,
}

impl std::fmt::Debug for CallbackContext<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("CallbackContext").field("id", &self.id).finish_non_exhaustive()
    }
}

impl CallbackContext<'_> {
    /// The number that the step gave this callback.
    pub fn id(&self) -> usize {
        self.id
    }

    /// The region that the step names.
    pub fn data(&self) -> &[u8] {
        match &self.data {
            CallbackData::Shared(data) => data,
            CallbackData::Exclusive(data) => data,
        }
    }

    /// The same region, unless it lies in the send buffer.
    pub fn data_mut(&mut self) -> Option<&mut [u8]> {
        match &mut self.data {
            CallbackData::Shared(_) => None,
            CallbackData::Exclusive(data) => Some(data),
        }
    }

    /// The bytes that a receive step brought, if it has completed.
    pub fn received(&self, step: StepId) -> Option<usize> {
        self.received.get(step.0)?.get().copied()
    }

    /// Adds steps to the operation. They run after all the present ones, on the same send and
    /// receive buffers and fresh scratch. Their messages meet those of the schedule that the peer
    /// appended in the same place, counting from its first.
    pub fn append(&mut self, schedule: Schedule) {
        self.appended.push(schedule);
    }
}
