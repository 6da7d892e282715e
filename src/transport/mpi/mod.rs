//! Frames and bulk transfers over MPI point-to-point, on a private communicator.

mod host;
mod inbox;
mod parcel;
mod raw;
mod requests;
mod session;

use std::ffi::c_int;

use mpi::ffi;
use rustc_hash::FxHashSet;

use inbox::Inbox;
use parcel::{Parcel, ParcelPool};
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
/// A shorter frame never waits for company: it is likely to be the last, and its delay would count.
const WAITING_FRAME_LEN: usize = FRAME_LEN / 2;
/// The most peers that have a parcel being filled.
const OPEN_PARCELS: usize = 8;
/// MPI counts in `int`, so a longer bulk transfer goes in parts, one after the other.
const PART_LEN: usize = 1 << 30;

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
    Parcel(ProcessId, Parcel),
    Bulk(Bulk),
}

/// The engine calls this only from threads that may call MPI, and only until the session closes.
struct MpiNetwork {
    comm: RawComm,
    requests: Requests<Purpose>,
    ended: Vec<(Purpose, Result<(), Error>)>,
    inbox: Inbox,
    /// The parcels that wait for more frames, oldest first.
    open: Vec<(ProcessId, Parcel)>,
    pool: ParcelPool,
    contacted: FxHashSet<ProcessId>,
}

// SAFETY: MPI handles belong to the process, and the engine's thread rule governs their use.
unsafe impl Send for MpiNetwork {}

impl MpiNetwork {
    fn new(comm: RawComm) -> Self {
        Self {
            comm,
            requests: Requests::with_capacity(ParcelPool::KEPT),
            ended: Vec::with_capacity(ParcelPool::KEPT),
            inbox: Inbox::new(),
            open: Vec::with_capacity(OPEN_PARCELS),
            pool: ParcelPool::new(),
            contacted: FxHashSet::default(),
        }
    }

    /// Sends a parcel. It comes back, with the outcome, if that is already known.
    fn dispatch(
        &mut self,
        to: ProcessId,
        mut parcel: Parcel,
    ) -> Option<(Parcel, Result<(), Error>)> {
        self.contacted.insert(to);
        let (start, count) = (parcel.bytes.as_ptr().cast(), parcel.bytes.len() as c_int);
        // SAFETY: the bytes are not touched again until their request has ended.
        unsafe {
            let (byte, mut request) = (ffi::RSMPI_UINT8_T, ffi::RSMPI_REQUEST_NULL);
            let peer = to.0 as c_int;
            let posted =
                call!(MPI_Isend(start, count, byte, peer, FRAME_TAG, self.comm.0, &mut request));
            match posted.and_then(|()| test(&mut request)) {
                Ok(true) => Some((parcel, Ok(()))),
                Ok(false) => {
                    self.requests.push(request, Purpose::Parcel(to, parcel));
                    None
                }
                Err(error) => {
                    // MPI may not have let go of them.
                    std::mem::take(&mut parcel.bytes).leak();
                    Some((parcel, Err(error)))
                }
            }
        }
    }

    /// Sends the open parcel at this place. The next poll reports its frames.
    fn seal(&mut self, place: usize) {
        let (to, parcel) = self.open.remove(place);
        if let Some((parcel, result)) = self.dispatch(to, parcel) {
            self.ended.push((Purpose::Parcel(to, parcel), result));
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
            Purpose::Parcel(to, parcel) => {
                for &token in parcel.tokens.iter().flatten() {
                    sink(Event::FrameSent(to, token, result.clone()));
                }
                let has_control = parcel.tokens.iter().any(Option::is_none);
                self.pool.give(parcel);
                if has_control {
                    return result;
                }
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
        burst: usize,
    ) -> Result<Handoff, Error> {
        let awaits_more = |parcel: &Parcel| {
            payload.len() >= WAITING_FRAME_LEN && parcel.has_room(FRAME_LEN, burst)
        };
        match self.open.iter().position(|&(peer, _)| peer == to) {
            // A control frame goes alone, so that the engine learns at once if it must try again.
            Some(place) if token.is_none() => self.seal(place),
            Some(place) => {
                // An open parcel always has room for one more frame.
                let parcel = &mut self.open[place].1;
                parcel.push(header, payload, token);
                if !awaits_more(parcel) {
                    self.seal(place);
                }
                return Ok(Handoff::Pending);
            }
            None => {}
        }
        let mut parcel = self.pool.take();
        parcel.push(header, payload, token);
        if awaits_more(&parcel) {
            if self.open.len() == OPEN_PARCELS {
                self.seal(0);
            }
            self.open.push((to, parcel));
            return Ok(Handoff::Pending);
        }
        let Some((parcel, result)) = self.dispatch(to, parcel) else { return Ok(Handoff::Pending) };
        self.pool.give(parcel);
        result.map(|()| Handoff::Done)
    }

    fn flush(&mut self) {
        while !self.open.is_empty() {
            self.seal(0);
        }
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
        if self.inbox.unpack(&mut self.pool, sink) {
            return Ok(());
        }
        self.flush();
        // What is known without asking MPI may be all that the caller waits for.
        let is_known = !self.ended.is_empty();
        if !is_known && self.requests.len() > 0 {
            // SAFETY: a handle leaves the batch as soon as it ends.
            unsafe { self.requests.test(&mut self.ended)? };
        }
        if !self.ended.is_empty() {
            let mut ended = std::mem::take(&mut self.ended);
            let outcomes = ended.drain(..).map(|(purpose, result)| self.end(purpose, result, sink));
            // Every transfer is reported, also after an error.
            let first_error = outcomes.reduce(Result::and);
            self.ended = ended;
            first_error.transpose()?;
        }
        if !frames || is_known {
            return Ok(());
        }
        // SAFETY: the session is open.
        unsafe { self.inbox.receive(self.comm, &mut self.pool)? };
        self.inbox.unpack(&mut self.pool, sink);
        Ok(())
    }

    fn close(&mut self) -> Result<(), Error> {
        self.flush();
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
                self.requests.push(request, Purpose::Parcel(peer, self.pool.take()));
            }
        }
        Ok(())
    }

    fn is_quiet(&self) -> bool {
        self.requests.len() == 0
            && self.open.is_empty()
            && self.ended.is_empty()
            && self.inbox.is_empty()
    }
}
