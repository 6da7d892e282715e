//! Post and poll: how bytes get from one process to another.
//!
//! A transport carries *frames*, which are short, copied and in order between two processes, and
//! *bulk transfers*, which go straight between buffers once both sides know the length.
#![allow(unsafe_code)]

mod header;
pub(crate) mod mpi;
pub(crate) mod shm;
pub(crate) mod sim;
mod wire;

use std::time::Duration;

pub(crate) use header::{Flags, FrameKind, Header, MessageName};
pub(crate) use wire::{Link, Links, Wire};

use crate::Error;
use crate::buffer::RawBytes;

/// A rank of the world.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct ProcessId(pub u32);

/// Names a bulk transfer among those that its receiver has posted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Tag(pub u32);

/// Names a send step to the engine when its bytes have left.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Token {
    pub slot: u32,
    pub serial: u32,
    pub step: u32,
}

/// What became of a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Handoff {
    /// It will arrive with no more help from this process.
    Done,
    /// It is copied, and [`Event::FrameSent`] follows if it has a token.
    Pending,
    /// There is no room. Try again later.
    Full,
}

/// What a poll finds.
pub(crate) enum Event<'a> {
    Frame { from: ProcessId, header: &'a Header, payload: &'a [u8] },
    FrameSent(ProcessId, Token, Result<(), Error>),
    BulkSent(Token, Result<(), Error>),
    BulkReceived(Tag, Result<(), Error>),
}

/// A transport that reaches every process.
pub(crate) trait Network: Send {
    /// The frame may wait until the next `flush` or `poll` for others to the same peer, as long as
    /// they have at most `burst` bytes together.
    fn send_frame(
        &mut self,
        to: ProcessId,
        header: &Header,
        payload: &[u8],
        token: Option<Token>,
        burst: usize,
    ) -> Result<Handoff, Error>;

    /// Sends the frames that wait for others.
    fn flush(&mut self) {}

    /// # Safety
    /// Unless this fails, `data` must stay readable and unwritten until [`Event::BulkSent`], and
    /// the receiver must have posted `tag` with the same length.
    unsafe fn send_bulk(
        &mut self,
        to: ProcessId,
        tag: Tag,
        data: RawBytes,
        token: Token,
    ) -> Result<(), Error>;

    /// # Safety
    /// Unless this fails, `into` must stay writable and unused until [`Event::BulkReceived`].
    unsafe fn recv_bulk(&mut self, from: ProcessId, tag: Tag, into: RawBytes) -> Result<(), Error>;

    /// Ends a bulk receive whose data will never be sent. Its event still follows.
    fn cancel_recv(&mut self, tag: Tag);

    /// Reports the transfers that have ended and, if asked to look for `frames`, at most one of those.
    fn poll(&mut self, frames: bool, sink: &mut dyn FnMut(Event<'_>)) -> Result<(), Error>;

    /// Starts to confirm that every frame sent so far has been taken. Nothing is sent afterwards.
    fn close(&mut self) -> Result<(), Error>;

    /// Whether nothing is posted.
    fn is_quiet(&self) -> bool;
}

/// The clock and the scheduler under an engine.
pub(crate) trait Host: Send + Sync {
    fn now(&self) -> Duration;

    /// Called after the `streak`-th pass in a row that moved nothing. A `blocked` caller does
    /// nothing else until something moves.
    fn idle(&self, streak: u32, blocked: bool);

    /// Whether a waiter may spin: it has a core to itself, and time is real.
    fn spins(&self) -> bool;

    /// Shows a line to whoever runs the job.
    fn report(&self, line: &str);

    /// Ends the job. The simulator returns instead, having ended every transfer of this process.
    fn abort(&self);
}
