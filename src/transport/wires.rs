//! All the transports of one engine.
//!
//! A *wire* joins some processes by one network, and those of a node also by shared-memory lanes.
//! A communicator and all that derives from it stay on one wire, so each pair has one ordered route.

use std::time::{Duration, Instant};

use rustc_hash::FxHashMap;

use super::shm::{Lane, Lanes};
use super::{Handoff, Header, Link, Links, Network, Parting, ProcessId, Token};
use crate::Error;

const HEAD_START: Duration = Duration::from_micros(1);

/// A wire that no engine has yet.
pub(crate) struct Wire {
    /// The first of its `size` consecutive processes.
    pub first: ProcessId,
    pub size: usize,
    pub network: Box<dyn Network>,
    pub links: Links,
    pub lanes: Vec<Lane>,
    /// How many idle passes a waiter may make before it yields its core.
    pub spins: u32,
}

struct Attached {
    network: Box<dyn Network>,
    /// Whether some peer has no lane. If all have, the network carries only notices of failure.
    carries_data: bool,
}

#[derive(Default)]
pub(crate) struct Wires {
    pub lanes: Lanes,
    networks: Vec<Attached>,
    uses_network: bool,
    /// Where a frame is filled that cannot be filled in place.
    payload: Vec<u8>,
    /// The least of any wire. Before the first, nothing says that this process has a core to itself.
    spins: u32,
}

impl Wires {
    /// Takes a wire in, and returns the links to its processes.
    pub fn add(&mut self, Wire { size, network, links, lanes, spins, .. }: Wire) -> Links {
        let (wire, carries_data) = (self.networks.len() as u32, lanes.len() + 1 < size);
        self.networks.push(Attached { network, carries_data });
        self.uses_network |= carries_data;
        self.spins = if wire == 0 { spins } else { self.spins.min(spins) };
        let by_lane: FxHashMap<_, _> = lanes.into_iter().map(|lane| self.lanes.add(lane)).collect();
        std::sync::Arc::new(move |peer| Link {
            wire,
            ..by_lane.get(&peer).copied().unwrap_or_else(|| links(peer))
        })
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.networks.len()
    }

    #[inline(always)]
    pub fn uses_network(&self) -> bool {
        self.uses_network
    }

    #[inline(always)]
    pub fn spins(&self) -> u32 {
        self.spins
    }

    /// Lets a peer that is polling take the latest frame alone. One that shares a core is not polling.
    pub fn give_head_start(&self) {
        let start = Instant::now();
        while self.spins > 0 && start.elapsed() < HEAD_START {}
    }

    #[inline(always)]
    pub fn carries_data(&self, wire: usize) -> bool {
        self.networks[wire].carries_data
    }

    #[inline(always)]
    pub fn network(&mut self, wire: u32) -> &mut dyn Network {
        &mut *self.networks[wire as usize].network
    }

    #[inline(always)]
    pub fn send_frame(
        &mut self,
        to: ProcessId,
        link: &Link,
        header: &Header,
        payload: &[u8],
        token: Option<Token>,
    ) -> Result<Handoff, Error> {
        match link.lane {
            Some(lane) if self.lanes.try_push(lane, header, payload) => Ok(Handoff::Done),
            Some(_) => Ok(Handoff::Full),
            None => self.network(link.wire).send_frame(to, header, payload, token),
        }
    }

    /// As [`send_frame`](Self::send_frame), for a payload of `len` bytes that `fill` writes in place.
    pub fn fill_frame(
        &mut self,
        (to, link): (ProcessId, &Link),
        header: &Header,
        (len, fill): (usize, impl FnOnce(&mut [u8])),
        token: Token,
    ) -> Result<Handoff, Error> {
        self.payload.resize(self.payload.len().max(len), 0);
        if let Some(lane) = link.lane {
            let is_pushed = self.lanes.try_fill(lane, header, &mut self.payload[..len], fill);
            return Ok(if is_pushed { Handoff::Done } else { Handoff::Full });
        }
        fill(&mut self.payload[..len]);
        let network = &mut self.networks[link.wire as usize].network;
        network.send_frame(to, header, &self.payload[..len], Some(token))
    }

    /// Takes a step on all wires at once, so that none waits for another.
    pub fn part(&mut self, step: Parting) {
        for attached in &mut self.networks {
            attached.carries_data = true;
            attached.network.part(step);
        }
        self.uses_network = true;
    }

    pub fn is_quiet(&self) -> bool {
        self.networks.iter().all(|attached| attached.network.is_quiet())
    }
}
