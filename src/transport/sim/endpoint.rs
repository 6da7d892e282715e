//! One simulated rank's transport and host.

use std::sync::Arc;
use std::time::Duration;

use super::world::{Delivery, Inner, World};
use crate::buffer::RawBytes;
use crate::transport::{Event, FrameKind, Handoff, Header, Host, Network, ProcessId, Tag, Token};
use crate::{Error, ErrorKind};

/// Something to go wrong in one transport call of one rank. Calls are counted from 0, as
/// [`Traffic::calls`] counts them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Fault {
    /// The call returns an error and does nothing.
    Refuse,
    /// The call is accepted, and its completion reports an error.
    FailLater,
    /// What the call sends takes two seconds.
    Delay,
}

/// What one simulated rank has asked of its transport.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// Frames and bulk transfers sent, the engine's own included.
    pub messages: usize,
    /// Their payloads.
    pub bytes: usize,
    /// Sends, posted receives, and polls that found something.
    pub calls: usize,
}

#[derive(Clone)]
pub(crate) struct Endpoint {
    pub world: Arc<World>,
    pub rank: usize,
    /// With the number of the call that it strikes.
    pub fault: Option<(usize, Fault)>,
}

fn injected() -> Error {
    Error::new(ErrorKind::Transport, "an injected transport fault")
}

impl Endpoint {
    /// Counts a call. Returns when its effect is due, and how it will end.
    fn call(&self, inner: &mut Inner) -> Result<(Duration, Result<(), Error>), Error> {
        let traffic = &mut inner.ranks[self.rank].traffic;
        let fault = self.fault.filter(|&(call, _)| call == traffic.calls).map(|(_, fault)| fault);
        traffic.calls += 1;
        let due = inner.now + inner.delay();
        match fault {
            Some(Fault::Refuse) => Err(injected()),
            Some(Fault::FailLater) => Ok((due, Err(injected()))),
            Some(Fault::Delay) => Ok((due + Duration::from_secs(2), Ok(()))),
            None => Ok((due, Ok(()))),
        }
    }

    fn count_sent(&self, inner: &mut Inner, bytes: usize) {
        let traffic = &mut inner.ranks[self.rank].traffic;
        traffic.messages += 1;
        traffic.bytes += bytes;
    }
}

impl Network for Endpoint {
    fn send_frame(
        &mut self,
        to: ProcessId,
        header: &Header,
        payload: &[u8],
        token: Option<Token>,
        _burst: usize,
    ) -> Result<Handoff, Error> {
        let inner = &mut *self.world.lock();
        if inner.random.u8(..32) == 0 {
            return Ok(Handoff::Full);
        }
        let (due, result) = self.call(inner)?;
        self.count_sent(inner, payload.len());
        let (from, to) = (ProcessId(self.rank as u32), to.0 as usize);
        let latest = inner.ranks[to].latest_frame.entry(from).or_default();
        let due = due.max(*latest);
        *latest = due;
        // The watchdog's questions go on in a deadlock too.
        if !matches!(header.kind, FrameKind::QUERY | FrameKind::ANSWER) {
            inner.active_until = inner.active_until.max(due);
        }
        // A frame whose failure is reported may have arrived or not.
        if result.is_ok() || token.is_none() || inner.random.bool() {
            inner.post(
                to,
                due,
                Delivery::Frame { from, header: *header, payload: payload.to_vec() },
            );
        }
        let Some(token) = token.filter(|_| result.is_err() || inner.random.bool()) else {
            return Ok(Handoff::Done);
        };
        let sent = inner.now + inner.delay();
        inner.post(self.rank, sent, Delivery::FrameSent(ProcessId(to as u32), token, result));
        Ok(Handoff::Pending)
    }

    unsafe fn send_bulk(
        &mut self,
        to: ProcessId,
        tag: Tag,
        data: RawBytes,
        token: Token,
    ) -> Result<(), Error> {
        let inner = &mut *self.world.lock();
        if let Some(error) = &inner.halted {
            return Err(error.clone());
        }
        let (due, result) = self.call(inner)?;
        self.count_sent(inner, data.len);
        let to = to.0 as usize;
        let into = inner.ranks[to].posted.remove(&tag.0).filter(|into| into.len == data.len);
        let into = into.expect("collecta bug: a bulk send met no receive of its length");
        inner.serial += 1;
        let (copy, sent) = (inner.serial, inner.now + inner.delay());
        if result.is_ok() {
            inner.copies.insert(copy, (data, into));
        }
        inner.active_until = inner.active_until.max(due);
        inner.post(to, due, Delivery::BulkReceived(copy, tag, result.clone()));
        inner.post(self.rank, sent, Delivery::BulkSent(copy, token, result));
        Ok(())
    }

    unsafe fn recv_bulk(
        &mut self,
        _from: ProcessId,
        tag: Tag,
        into: RawBytes,
    ) -> Result<(), Error> {
        let inner = &mut *self.world.lock();
        if let Some(error) = &inner.halted {
            return Err(error.clone());
        }
        self.call(inner)?.1?;
        let live = inner.ranks[self.rank].posted.insert(tag.0, into);
        assert!(live.is_none(), "collecta bug: a live tag was reused");
        Ok(())
    }

    fn cancel_recv(&mut self, tag: Tag) {
        let inner = &mut *self.world.lock();
        if inner.ranks[self.rank].posted.remove(&tag.0).is_some() {
            let due = inner.now + inner.delay();
            inner.post(self.rank, due, Delivery::BulkReceived(0, tag, Ok(())));
        }
    }

    fn poll(&mut self, _frames: bool, sink: &mut dyn FnMut(Event<'_>)) -> Result<(), Error> {
        let mut inner = self.world.lock();
        if inner.ranks[self.rank].inbox.keys().next().is_none_or(|&(due, _)| due > inner.now) {
            return inner.halted.clone().map_or(Ok(()), Err);
        }
        self.call(&mut inner)?.1?;
        let Some((_, delivery)) = inner.ranks[self.rank].inbox.pop_first() else { return Ok(()) };
        if let Delivery::BulkSent(copy, ..) | Delivery::BulkReceived(copy, ..) = delivery
            && let Some((data, into)) = inner.copies.remove(&copy)
        {
            // SAFETY: neither side has had its event, so both hold their memory, and both are parked.
            unsafe { into.as_mut_slice().copy_from_slice(data.as_slice()) };
        }
        drop(inner);
        match delivery {
            Delivery::Frame { from, header, payload } => {
                sink(Event::Frame { from, header: &header, payload: &payload })
            }
            Delivery::FrameSent(to, token, result) => sink(Event::FrameSent(to, token, result)),
            Delivery::BulkSent(_, token, result) => sink(Event::BulkSent(token, result)),
            Delivery::BulkReceived(_, tag, result) => sink(Event::BulkReceived(tag, result)),
        }
        Ok(())
    }

    fn close(&mut self) -> Result<(), Error> {
        Ok(())
    }

    fn is_quiet(&self) -> bool {
        self.world.lock().ranks[self.rank].inbox.is_empty()
    }
}

impl Host for Endpoint {
    fn now(&self) -> Duration {
        self.world.now()
    }

    fn idle(&self, streak: u32, blocked: bool) {
        // A delivery ends the sleep. It grows so that a long wait costs few turns.
        let micros = if blocked { 64 << (streak / 2).min(7) } else { 1 << (streak / 2).min(10) };
        self.world.sleep(self.rank, Duration::from_micros(micros), true);
    }

    fn spins(&self) -> bool {
        false
    }

    fn report(&self, line: &str) {
        // Unlike a write to stderr, this is captured with the output of a test.
        eprintln!("{line}");
    }

    fn abort(&self) {
        self.world.halt(Error::new(
            ErrorKind::PeerFailed,
            format_args!("simulated rank {} panicked", self.rank),
        ));
    }
}
