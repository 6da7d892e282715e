//! Frames between the processes of one node: a queue in shared memory for each direction of each
//! pair, whatever the number of communicators.

mod pacing;
mod pull;
mod ring;
mod window;

use std::sync::atomic::{Ordering, fence};

use pacing::{LONG_PAYLOAD, Pacing};
pub(crate) use pull::Origin;
use ring::{Consumer, Producer, Stores};
pub(crate) use window::Window;

use super::{FrameKind, Header, Link, ProcessId};

/// What all the queues into one process may take.
const BUDGET: usize = 3584 << 10;
const LARGEST_QUEUE: usize = 512 << 10;
const SMALLEST_QUEUE: usize = 16 << 10;
const LONGEST_EAGER: usize = 128 << 10;
/// Below this a system call costs more than the second copy.
const SHORTEST_PULL: usize = 64 << 10;
const PAGE: usize = 4 << 10;

/// The bytes of each queue on a node of `processes`, or `None` if they would not fit the budget.
fn queue_len(processes: usize) -> Option<usize> {
    let len = BUDGET.checked_div(processes.checked_sub(1)?)?.min(LARGEST_QUEUE) / PAGE * PAGE;
    (len >= SMALLEST_QUEUE).then_some(len)
}

struct Lane {
    peer: ProcessId,
    outgoing: Producer,
    incoming: Consumer,
    pacing: Pacing,
    /// Whether the system has so far let this process read the peer's memory.
    readable: bool,
}

impl Lane {
    fn try_push_long(&mut self, header: &[u64; 6], payload: &[u8]) -> bool {
        self.pacing.write(payload.len(), |stores| self.outgoing.try_push(header, payload, stores))
    }
}

/// The queues to and from each other process of the node.
#[derive(Default)]
pub(crate) struct Lanes(Vec<Lane>);

impl Lanes {
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// The link to each peer.
    pub fn links(&self) -> impl Iterator<Item = (ProcessId, Link)> {
        self.0.iter().zip(0..).map(|(lane, index)| {
            let frame = lane.outgoing.max_payload();
            // A short queue needs both sides to poll many times for one long message.
            let bulk_from = if frame < 16 << 10 { 8 * frame } else { usize::MAX };
            let link = Link {
                lane: Some(index),
                frame,
                eager_below: bulk_from.min(LONGEST_EAGER + 1),
                // The queue itself is the narrower limit.
                window: (2 * LARGEST_QUEUE, 2 * LARGEST_QUEUE),
                bulk_from,
                swap_bulk_from: bulk_from.min(SHORTEST_PULL),
                fused_bulk_from: bulk_from,
            };
            (lane.peer, link)
        })
    }

    #[inline(always)]
    pub fn try_push(&mut self, lane: u32, header: &Header, payload: &[u8]) -> bool {
        let withdraws = header.kind == FrameKind::WITHDRAW;
        let (lane, header) = (&mut self.0[lane as usize], bytemuck::cast_ref(header));
        if payload.len() >= LONG_PAYLOAD {
            return lane.try_push_long(header, payload);
        }
        let pushed = lane.outgoing.try_push(header, payload, Stores::Cached);
        if withdraws {
            // Orders the withdrawal before any reuse of the message's memory; see `pull`.
            fence(Ordering::SeqCst);
        }
        pushed
    }

    /// Reads an offered message from its sender's memory. Returns whether `into` now holds it.
    pub fn pull(&mut self, lane: u32, origin: &Origin, into: &mut [u8]) -> bool {
        let lane = &mut self.0[lane as usize];
        let read = lane.readable && origin.read(into);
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
        for _ in 0..256 / self.0.len().max(1) {
            if self.0.is_empty() || self.0.iter().any(|lane| lane.incoming.is_ready()) {
                return;
            }
        }
    }

    /// Shows the next frame of a lane to `take`, in place. Returns whether there was one.
    #[inline(always)]
    pub fn pop(&mut self, lane: usize, take: impl FnOnce(ProcessId, &Header, &[u8])) -> bool {
        let lane = &mut self.0[lane];
        let Some((header, payload)) = lane.incoming.peek() else { return false };
        take(lane.peer, bytemuck::cast_ref(&header), payload);
        lane.incoming.pop();
        true
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn queues_stay_under_four_mebibytes_per_process() {
        for processes in 2..=128 {
            let len = queue_len(processes).unwrap();
            assert!(window::segment_len(processes, len) < 4 << 20, "{processes} processes");
        }
    }

    #[test]
    fn a_lone_process_and_a_crowded_node_get_no_queues() {
        assert_eq!([queue_len(1), queue_len(226)], [None, None]);
    }
}
