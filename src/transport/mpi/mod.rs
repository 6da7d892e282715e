//! Frames and bulk transfers over MPI point-to-point, on a private communicator.

mod host;
mod inbox;
mod raw;
mod requests;
mod session;

use std::ffi::c_int;

use mpi::ffi;
use rustc_hash::FxHashSet;

use inbox::Inbox;
pub(crate) use raw::{RawComm, call, check, test};
use requests::Requests;
pub(crate) use session::{Opened, Session};

use super::{Event, Handoff, Header, Network, ProcessId, Tag, Token};
use crate::Error;
use crate::buffer::RawBytes;

/// All frames share this tag; a bulk transfer has its own, counted from the next.
const FRAME_TAG: c_int = 0;
/// The longest payload of a frame. Both libraries send this much over TCP without a handshake.
const FRAME_LEN: usize = 8 << 10;
/// MPI counts in `int`, so a longer bulk transfer goes in parts, one after the other.
const PART_LEN: usize = 1 << 30;

/// Buffers for frames, kept so that a repeated call allocates nothing.
struct FramePool(Vec<Vec<u8>>);

impl FramePool {
    const KEPT: usize = 256;

    fn new() -> Self {
        let mut spare = Vec::with_capacity(Self::KEPT);
        spare.resize_with(32, Self::fresh);
        Self(spare)
    }

    fn fresh() -> Vec<u8> {
        Vec::with_capacity(size_of::<Header>() + FRAME_LEN)
    }

    fn take(&mut self) -> Vec<u8> {
        self.0.pop().unwrap_or_else(Self::fresh)
    }

    fn give(&mut self, mut bytes: Vec<u8>) {
        if self.0.len() < Self::KEPT {
            bytes.clear();
            self.0.push(bytes);
        }
    }
}

#[derive(Clone, Copy)]
enum Direction {
    Send(Token),
    Recv,
}

/// A bulk transfer, and what is left of it after the posted part.
#[derive(Clone, Copy)]
struct Bulk {
    direction: Direction,
    peer: ProcessId,
    tag: Tag,
    rest: RawBytes,
}

enum Purpose {
    Frame(ProcessId, Vec<u8>, Option<Token>),
    Bulk(Bulk),
}

/// The engine calls this only from threads that may call MPI, and only until the session closes.
struct MpiNetwork {
    comm: RawComm,
    requests: Requests<Purpose>,
    ended: Vec<(Purpose, Result<(), Error>)>,
    inbox: Inbox,
    pool: FramePool,
    contacted: FxHashSet<ProcessId>,
}

// SAFETY: MPI handles belong to the process, and the engine's thread rule governs their use.
unsafe impl Send for MpiNetwork {}

impl MpiNetwork {
    fn new(comm: RawComm) -> Self {
        Self {
            comm,
            requests: Requests::with_capacity(FramePool::KEPT),
            ended: Vec::with_capacity(FramePool::KEPT),
            inbox: Inbox::new(),
            pool: FramePool::new(),
            contacted: FxHashSet::default(),
        }
    }

    /// Posts the next part of a transfer.
    ///
    /// # Safety
    /// As for [`Network::send_bulk`] and [`Network::recv_bulk`].
    unsafe fn post(&mut self, mut bulk: Bulk) -> Result<(), Error> {
        let len = bulk.rest.len.min(PART_LEN);
        let (start, count) = (bulk.rest.start.cast(), len as c_int);
        let (peer, tag) = (bulk.peer.0 as c_int, FRAME_TAG + 1 + bulk.tag.0 as c_int);
        // SAFETY: the caller keeps the memory, and both sides cut one length into the same parts.
        unsafe {
            let (byte, mut request) = (ffi::RSMPI_UINT8_T, ffi::RSMPI_REQUEST_NULL);
            match bulk.direction {
                Direction::Send(_) => {
                    call!(MPI_Isend(start, count, byte, peer, tag, self.comm.0, &mut request))
                }
                Direction::Recv => {
                    call!(MPI_Irecv(start, count, byte, peer, tag, self.comm.0, &mut request))
                }
            }?;
            bulk.rest = bulk.rest.part(len, bulk.rest.len - len);
            self.requests.push(request, Purpose::Bulk(bulk));
        }
        Ok(())
    }

    /// An error that belongs to no step is returned.
    fn end(
        &mut self,
        purpose: Purpose,
        mut result: Result<(), Error>,
        sink: &mut dyn FnMut(Event<'_>),
    ) -> Result<(), Error> {
        match purpose {
            Purpose::Frame(to, bytes, token) => {
                self.pool.give(bytes);
                let Some(token) = token else { return result };
                sink(Event::FrameSent(to, token, result));
            }
            Purpose::Bulk(bulk) => {
                if result.is_ok() && bulk.rest.len > 0 {
                    // SAFETY: the transfer's event has not been sent, so its memory is still held.
                    result = unsafe { self.post(bulk) };
                    if result.is_ok() {
                        return result;
                    }
                }
                sink(match bulk.direction {
                    Direction::Send(token) => Event::BulkSent(token, result),
                    Direction::Recv => Event::BulkReceived(bulk.tag, result),
                });
            }
        }
        Ok(())
    }
}

impl Network for MpiNetwork {
    fn send_frame(
        &mut self,
        to: ProcessId,
        header: &Header,
        payload: &[u8],
        token: Option<Token>,
    ) -> Result<Handoff, Error> {
        let mut bytes = self.pool.take();
        bytes.extend_from_slice(bytemuck::bytes_of(header));
        bytes.extend_from_slice(payload);
        self.contacted.insert(to);
        // SAFETY: `bytes` is not touched again until its request has ended.
        unsafe {
            let mut request = ffi::RSMPI_REQUEST_NULL;
            call!(MPI_Isend(
                bytes.as_ptr().cast(),
                bytes.len() as c_int,
                ffi::RSMPI_UINT8_T,
                to.0 as c_int,
                FRAME_TAG,
                self.comm.0,
                &mut request
            ))?;
            match test(&mut request) {
                Ok(true) => self.pool.give(bytes),
                Ok(false) => {
                    self.requests.push(request, Purpose::Frame(to, bytes, token));
                    return Ok(Handoff::Pending);
                }
                Err(error) => {
                    // MPI may not have let go of it.
                    std::mem::forget(bytes);
                    return Err(error);
                }
            }
        }
        Ok(Handoff::Done)
    }

    unsafe fn send_bulk(
        &mut self,
        to: ProcessId,
        tag: Tag,
        data: RawBytes,
        token: Token,
    ) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        unsafe { self.post(Bulk { direction: Direction::Send(token), peer: to, tag, rest: data }) }
    }

    unsafe fn recv_bulk(&mut self, from: ProcessId, tag: Tag, into: RawBytes) -> Result<(), Error> {
        // SAFETY: the caller's promise.
        unsafe { self.post(Bulk { direction: Direction::Recv, peer: from, tag, rest: into }) }
    }

    fn cancel_recv(&mut self, tag: Tag) {
        for (request, purpose) in self.requests.iter_mut() {
            if let Purpose::Bulk(bulk @ Bulk { direction: Direction::Recv, .. }) = purpose
                && bulk.tag == tag
            {
                bulk.rest = RawBytes::EMPTY;
                // SAFETY: the request is live, and stays posted until a test ends it.
                unsafe { ffi::MPI_Cancel(request) };
            }
        }
    }

    fn poll(&mut self, frames: bool, sink: &mut dyn FnMut(Event<'_>)) -> Result<(), Error> {
        if self.requests.len() > 0 {
            let mut ended = std::mem::take(&mut self.ended);
            // SAFETY: a handle leaves the batch as soon as it ends.
            unsafe { self.requests.test(&mut ended)? };
            let outcomes = ended.drain(..).map(|(purpose, result)| self.end(purpose, result, sink));
            // Every transfer is reported, also after an error.
            let first_error = outcomes.reduce(Result::and);
            self.ended = ended;
            first_error.transpose()?;
        }
        if !frames {
            return Ok(());
        }
        // SAFETY: the session is open.
        unsafe { self.inbox.poll(self.comm, &mut self.pool, sink) }
    }

    fn close(&mut self) -> Result<(), Error> {
        // Frames are matched in order, so once this one is, none is left for MPI to complain of.
        for peer in std::mem::take(&mut self.contacted) {
            // SAFETY: no memory is read.
            unsafe {
                let mut request = ffi::RSMPI_REQUEST_NULL;
                call!(MPI_Issend(
                    std::ptr::dangling(),
                    0,
                    ffi::RSMPI_UINT8_T,
                    peer.0 as c_int,
                    FRAME_TAG,
                    self.comm.0,
                    &mut request
                ))?;
                self.requests.push(request, Purpose::Frame(peer, Vec::new(), None));
            }
        }
        Ok(())
    }

    fn is_quiet(&self) -> bool {
        self.requests.len() == 0 && self.inbox.is_empty()
    }
}
