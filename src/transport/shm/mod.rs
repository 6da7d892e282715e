//! Frames between the processes of one node: a queue in shared memory for each direction of each
//! pair, whatever the number of communicators.

mod doorbell;
mod pacing;
mod pull;
mod ring;
mod segment;

use std::sync::Arc;
use std::sync::atomic::{Ordering, fence};
use std::time::Instant;

use doorbell::Watch;
pub(crate) use doorbell::{Button, FEW_LANES};
use pacing::{LONG_PAYLOAD, Pacing, Timings};
pub(crate) use pull::Origin;
use ring::{Consumer, Producer, Stores};
pub(crate) use segment::{Mapping, Segment};

use super::{Flags, FrameKind, Header, Link, ProcessId};
use crate::buffer::copy;

/// What all the queues into one process may take, on all its wires together.
pub(crate) const BUDGET: usize = 3584 << 10;
const LARGEST_QUEUE: usize = 512 << 10;
const SMALLEST_QUEUE: usize = 16 << 10;
const LONGEST_EAGER: usize = 128 << 10;
/// Below this a system call costs more than the second copy.
const SHORTEST_PULL: usize = 128 << 10;

/// The bytes of each queue on a node of `processes`, or `None` if they would not fit in `room`.
pub(crate) fn queue_len(processes: usize, room: usize) -> Option<usize> {
    // SAFETY: `sysconf` has no preconditions.
    let page = unsafe { libc::sysconf(libc::_SC_PAGESIZE) } as usize;
    let len = room.checked_div(processes.checked_sub(1)?)?.min(LARGEST_QUEUE) / page * page;
    (len >= SMALLEST_QUEUE).then_some(len)
}

/// Tells a doorbell or the simulator that a lane's peer has something to look at: a frame with this much payload,
/// or else room in its queue.
pub(crate) type Bell = Box<dyn Fn(Option<(&Header, usize)>) + Send>;

/// The queues to and from one other process of the node.
pub(crate) struct Lane {
    peer: ProcessId,
    outgoing: Producer,
    incoming: Consumer,
    pacing: Pacing,
    reads: Timings,
    /// Whether the system has so far let this process read the peer's memory.
    readable: bool,
    reader: pull::Reader,
    link: Link,
    bell: Option<Bell>,
    /// The button that the peer presses, until [`Lanes`] takes it.
    button: Option<Button>,
    _memory: [Arc<Mapping>; 2],
}

impl Lane {
    /// # Safety
    /// Each mapping must start out zeroed, and be used by nothing but this lane and the peer's.
    pub unsafe fn new(peer: ProcessId, outgoing: Arc<Mapping>, incoming: Arc<Mapping>) -> Self {
        // SAFETY: the caller's promise. Mappings are page-aligned, and the lane keeps them.
        let ends = unsafe {
            (
                Producer::new(outgoing.start(), outgoing.len()),
                Consumer::new(incoming.start(), incoming.len()),
            )
        };
        let frame = ends.0.max_payload();
        // A short queue needs both sides to poll many times for one long message.
        let bulk_from = if frame < 16 << 10 { 8 * frame } else { usize::MAX };
        let link = Link {
            wire: 0,
            lane: None,
            frame,
            eager_below: bulk_from.min(LONGEST_EAGER + 1),
            // The queue itself is the narrower limit.
            window: (2 * LARGEST_QUEUE, 2 * LARGEST_QUEUE),
            bulk_from,
            swap_bulk_from: bulk_from.min(SHORTEST_PULL),
            fused_bulk_from: bulk_from,
        };
        let (pacing, _memory) = (Pacing::new(), [outgoing, incoming]);
        Self {
            peer,
            outgoing: ends.0,
            incoming: ends.1,
            pacing,
            reads: Timings::default(),
            readable: true,
            reader: pull::Reader::default(),
            link,
            bell: None,
            button: None,
            _memory,
        }
    }

    /// The same lane, which presses `theirs` after each frame, and is polled once the peer presses `own`.
    pub fn with_doorbells(self, theirs: Button, own: Button) -> Self {
        let bell: Bell = Box::new(move |frame| frame.iter().for_each(|_| theirs.press()));
        Self { bell: Some(bell), button: Some(own), ..self }
    }

    /// The same lane with the limits of a simulated link, whose frames its queues must hold.
    pub fn simulated(self, link: Link, readable: bool, bell: Bell) -> Self {
        let link = Link { frame: link.frame.min(self.link.frame), ..link };
        Self { link, readable, bell: Some(bell), ..self }
    }

    #[inline(never)]
    fn try_push_long(
        &mut self,
        mut header: Header,
        len: usize,
        push: impl FnOnce(&mut Producer, &[u64; 6], Stores) -> bool,
    ) -> bool {
        let (stores, is_timed) = self.pacing.next();
        header.flags.set(Flags::TIMED, is_timed);
        header.flags.set(Flags::STREAMED, stores == Stores::Streaming);
        let start = is_timed.then(Instant::now);
        if !push(&mut self.outgoing, bytemuck::cast_ref(&header), stores) {
            return false;
        }
        self.pacing.count_frame();
        if let Some(start) = start {
            self.pacing.writes.stop(start, stores, len);
            self.pacing.choose(bytemuck::cast(self.outgoing.report()));
        }
        true
    }

    #[cold]
    fn report_read(&mut self, start: Instant, flags: Flags, len: usize) {
        let stores =
            if flags.contains(Flags::STREAMED) { Stores::Streaming } else { Stores::Cached };
        self.reads.stop(start, stores, len);
        self.incoming.report(bytemuck::cast(self.reads.costs()));
    }

    #[inline(always)]
    fn ring_bell(&self, frame: Option<(&Header, usize)>) {
        if let Some(bell) = &self.bell {
            bell(frame);
        }
    }
}

/// The lanes of all wires.
#[derive(Default)]
pub(crate) struct Lanes {
    all: Vec<Lane>,
    watch: Watch,
}

impl Lanes {
    /// Finds the lanes that a pass should poll, and returns their number.
    #[inline(always)]
    pub fn survey(&mut self) -> usize {
        if self.watch.has_doors() {
            let all = &self.all;
            self.watch.update(|lane| (all[lane].incoming.taken(), all[lane].incoming.is_ready()));
        }
        self.watch.polled.len()
    }

    /// One of the lanes that the last survey found.
    #[inline(always)]
    pub fn polled(&self, turn: usize) -> usize {
        self.watch.polled[turn] as usize
    }

    /// Takes a lane in, and returns its peer and the link to that.
    pub(super) fn add(&mut self, mut lane: Lane) -> (ProcessId, Link) {
        let link = (lane.peer, Link { lane: Some(self.all.len() as u32), ..lane.link });
        self.watch.add(self.all.len(), lane.button.take());
        self.all.push(lane);
        link
    }

    #[inline(always)]
    pub fn try_push(&mut self, lane: u32, header: &Header, payload: &[u8]) -> bool {
        let (lane, words) = (&mut self.all[lane as usize], bytemuck::cast_ref(header));
        let pushed = match payload.len() {
            LONG_PAYLOAD.. => lane.try_push_long(*header, payload.len(), |queue, words, stores| {
                queue.try_push(words, payload, stores)
            }),
            _ => lane.outgoing.try_push(words, payload, Stores::Cached),
        };
        if header.kind == FrameKind::WITHDRAW {
            // Orders the withdrawal before any reuse of the message's memory; see `pull`.
            fence(Ordering::SeqCst);
        }
        if pushed {
            lane.ring_bell(Some((header, payload.len())));
        }
        pushed
    }

    /// As [`try_push`](Self::try_push), for data that `fill` writes into the queue. Where streaming
    /// stores are faster it goes by way of `room`, which has its length.
    pub fn try_fill(
        &mut self,
        lane: u32,
        header: &Header,
        room: &mut [u8],
        fill: impl FnOnce(&mut [u8]),
    ) -> bool {
        let (lane, len) = (&mut self.all[lane as usize], room.len());
        let push = |queue: &mut Producer, words: &[u64; 6], stores| {
            queue.try_fill(words, len, |frame| match stores {
                Stores::Cached => fill(frame),
                Stores::Streaming => {
                    fill(room);
                    copy::stream(room, frame);
                }
            })
        };
        let pushed = match len {
            LONG_PAYLOAD.. => lane.try_push_long(*header, len, push),
            _ => push(&mut lane.outgoing, bytemuck::cast_ref(header), Stores::Cached),
        };
        if pushed {
            lane.ring_bell(Some((header, len)));
        }
        pushed
    }

    /// Reads an offered message from its sender's memory. Returns whether `into` now holds it.
    pub fn pull(&mut self, lane: u32, origin: &Origin, into: &mut [u8]) -> bool {
        let lane = &mut self.all[lane as usize];
        let read = lane.readable && lane.reader.read(origin, into);
        // A sender whose operation fails keeps the message until its withdrawal is in this queue.
        // So if none is there after the read, the read saw the message.
        fence(Ordering::SeqCst);
        let mut kinds =
            lane.incoming.headers().map(|header| bytemuck::cast::<_, Header>(header).kind);
        let withdrawn = kinds.any(|kind| kind == FrameKind::WITHDRAW);
        // Memory that its sender has freed says nothing of what the system allows.
        lane.readable &= read || withdrawn;
        read && !withdrawn
    }

    /// Spins for about as long as a frame takes between two cores, or until there is one.
    #[inline]
    pub fn await_frame(&self) {
        match &self.watch.polled[..] {
            _ if self.all.is_empty() => {}
            &[only] if !self.watch.has_doors() => _ = self.await_frame_in(only, 256),
            polled => {
                let is_ready = |&lane: &u32| self.all[lane as usize].incoming.is_ready();
                let mut looks = 0..256 / (1 + polled.len());
                looks.any(|_| polled.iter().any(is_ready) || self.watch.has_news());
            }
        }
    }

    /// Looks at one lane until it has a frame, but only so often. Returns whether it has.
    #[inline(always)]
    pub fn await_frame_in(&self, lane: u32, looks: u32) -> bool {
        let incoming = &self.all[lane as usize].incoming;
        (0..looks).any(|_| incoming.is_ready())
    }

    /// Shows the next frame of a lane to `take`, in place. Returns whether there was one.
    #[inline(always)]
    pub fn pop(&mut self, lane: usize, take: impl FnOnce(ProcessId, &Header, &[u8])) -> bool {
        let lane = &mut self.all[lane];
        let Some((header, payload)) = lane.incoming.peek() else { return false };
        let (header, len) = (bytemuck::cast_ref::<_, Header>(&header), payload.len());
        let start = header.flags.contains(Flags::TIMED).then(Instant::now);
        take(lane.peer, header, payload);
        if let Some(start) = start {
            lane.report_read(start, header.flags, len);
        }
        lane.incoming.pop();
        lane.ring_bell(None);
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn queues_stay_within_their_room() {
        for (processes, room) in
            (2..=100).flat_map(|processes| [(processes, BUDGET), (processes, BUDGET / 2)])
        {
            assert!(
                (processes - 1) * queue_len(processes, room).unwrap() <= room,
                "{processes} processes"
            );
        }
    }

    #[test]
    fn a_lone_process_and_a_crowded_node_get_no_queues() {
        assert_eq!([queue_len(1, BUDGET), queue_len(226, BUDGET)], [None, None]);
    }
}
