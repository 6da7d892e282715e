//! One simulated rank's transport and host.

use std::sync::Arc;
use std::time::Duration;

use super::queues::Queues;
use super::world::{Delivery, Ledger, Unmatched, World};
use crate::buffer::RawBytes;
use crate::transport::shm::{Lane, Mapping};
use crate::transport::{
    Handoff, Header, Host, Link, Network, Parting, ProcessId, Signal, Tag, Token, Wire,
};
use crate::{Error, ErrorKind};

/// Something to go wrong in one transport call of one rank. Sends, posted receives and
/// polls that find something are the calls, counted from 0.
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

#[derive(Clone)]
pub(crate) struct Endpoint {
    pub world: Arc<World>,
    pub rank: usize,
    /// With the number of the call that it strikes.
    fault: Option<(usize, Fault)>,
    /// How many arrivals complete the meeting that it is at.
    meeting: usize,
}

fn injected() -> Error {
    Error::new(ErrorKind::Transport, "an injected transport fault")
}

impl Endpoint {
    pub fn new(world: Arc<World>, rank: usize, fault: Option<(usize, Fault)>) -> Self {
        Self { world, rank, fault, meeting: 0 }
    }

    /// This rank's one wire, which must be asked for only once.
    pub fn wire(&self, ranks: usize, link: Link, queues: &Queues) -> Wire {
        Wire {
            first: ProcessId(0),
            size: ranks,
            network: Box::new(self.clone()),
            links: Arc::new(move |_| link),
            lanes: queues.of(self.rank).map(|(peer, pair)| self.lane(peer, pair, link)).collect(),
            spins: 0,
        }
    }

    fn lane(&self, peer: usize, [outgoing, incoming]: [Arc<Mapping>; 2], link: Link) -> Lane {
        let (world, rank, readable) = (self.world.clone(), self.rank, self.world.draw(4) > 1);
        let bell = move |frame: Option<(&Header, usize)>| {
            let inner = &mut *world.lock();
            if let Some((header, bytes)) = frame {
                inner.count_frame(rank, header, bytes, inner.now);
            }
            inner.nudge(peer);
        };
        // SAFETY: the queues are new, and each rank makes its lanes once.
        unsafe { Lane::new(ProcessId(peer as u32), outgoing, incoming) }.simulated(
            link,
            readable,
            Box::new(bell),
        )
    }

    /// Counts a call. Returns when its effect is due, and how it will end.
    fn call(&self, inner: &mut Ledger) -> Result<(Duration, Result<(), Error>), Error> {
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

    /// Starts a transfer both of whose sides are posted.
    fn transfer(inner: &mut Ledger, send: Unmatched, (to, tag, into): (usize, Tag, RawBytes)) {
        assert!(
            into.len == send.data.len,
            "collecta bug: a bulk send met a receive of another length"
        );
        inner.serial += 1;
        let (copy, sent) = (inner.serial, inner.now + inner.delay());
        if send.result.is_ok() {
            inner.copies.insert(copy, (send.data, into));
        }
        inner.count_event(send.due);
        inner.post(
            to,
            send.due,
            Delivery::BulkReceived(copy, tag, send.result.clone().map(|()| 0)),
        );
        inner.post(send.from, sent, Delivery::BulkSent(copy, send.token, send.result));
    }
}

impl Network for Endpoint {
    fn send_frame(
        &mut self,
        to: ProcessId,
        header: &Header,
        payload: &[u8],
        token: Option<Token>,
    ) -> Result<Handoff, Error> {
        let inner = &mut *self.world.lock();
        if inner.random.u8(..32) == 0 {
            inner.nudge(self.rank);
            return Ok(Handoff::Full);
        }
        let (due, result) = self.call(inner)?;
        let (from, to) = (ProcessId(self.rank as u32), to.0 as usize);
        let latest = inner.ranks[to].latest_frame.entry(from).or_default();
        let due = due.max(*latest);
        *latest = due;
        inner.count_frame(self.rank, header, payload.len(), due);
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
        inner.count_sent(self.rank, data.len);
        let (to, send) = (to.0 as usize, Unmatched { from: self.rank, data, token, due, result });
        match inner.ranks[to].posted.remove(&tag.0) {
            Some(into) => Self::transfer(inner, send, (to, tag, into)),
            None => drop(inner.ranks[to].unmatched.insert(tag.0, send)),
        }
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
        if let Some(send) = inner.ranks[self.rank].unmatched.remove(&tag.0) {
            Self::transfer(inner, send, (self.rank, tag, into));
        } else {
            let live = inner.ranks[self.rank].posted.insert(tag.0, into);
            assert!(live.is_none(), "collecta bug: a live tag was reused");
        }
        Ok(())
    }

    fn cancel_recv(&mut self, tag: Tag) {
        let inner = &mut *self.world.lock();
        if let Some(into) = inner.ranks[self.rank].posted.remove(&tag.0) {
            let due = inner.now + inner.delay();
            inner.post(self.rank, due, Delivery::BulkReceived(0, tag, Ok(into.len)));
        }
    }

    fn poll(&mut self, sink: &mut dyn FnMut(Signal<'_>)) -> Result<(), Error> {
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
                sink(Signal::Frame { from, header: &header, payload: &payload })
            }
            Delivery::FrameSent(to, token, result) => sink(Signal::FrameSent(to, token, result)),
            Delivery::BulkSent(_, token, result) => sink(Signal::BulkSent(token, result)),
            Delivery::BulkReceived(_, tag, result) => sink(Signal::BulkReceived(tag, result)),
        }
        Ok(())
    }

    fn part(&mut self, step: Parting) {
        let inner = &mut *self.world.lock();
        if step == Parting::Meet {
            inner.arrivals_at_meetings += 1;
            inner.count_event(inner.now);
            self.meeting = inner.arrivals_at_meetings.next_multiple_of(inner.ranks.len());
            if inner.arrivals_at_meetings == self.meeting {
                (0..inner.ranks.len()).for_each(|rank| inner.nudge(rank));
            }
        }
    }

    fn is_quiet(&self) -> bool {
        let inner = self.world.lock();
        inner.arrivals_at_meetings >= self.meeting && inner.ranks[self.rank].inbox.is_empty()
    }
}

impl Host for Endpoint {
    fn now(&self) -> Duration {
        self.world.now()
    }

    fn idle(&self, streak: u32, blocked_until: Option<Duration>) {
        // The pause of a caller that polls grows, so that a long wait costs few turns.
        let pause = Duration::from_micros(1 << (streak / 2).min(10));
        let blocked = blocked_until
            .map(|until| until.saturating_sub(self.now()).max(Duration::from_micros(1)));
        self.world.doze(self.rank, blocked.unwrap_or(pause), blocked.is_some());
    }

    fn is_virtual(&self) -> bool {
        true
    }

    fn expect_timeout(&self, deadline: Duration) {
        self.world.expect_timeout(deadline);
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
