//! Frames between the processes of one node: a queue in shared memory for each direction of each
//! pair, whatever the number of communicators.

mod ring;
mod window;

use ring::{Consumer, Producer};
pub(crate) use window::Window;

use super::{Header, Link, ProcessId};

/// What all the queues into one process may take.
const BUDGET: usize = 3584 << 10;
const LARGEST_QUEUE: usize = 512 << 10;
const SMALLEST_QUEUE: usize = 16 << 10;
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
            let frame = lane.outgoing.max_payload().min(tune("FRAME", 16 << 10));
            // A short queue needs both sides to poll many times for one long message.
            let bulk_from = if frame < 16 << 10 { 8 * frame } else { tune("BULK", usize::MAX) };
            let link = Link {
                lane: Some(index),
                frame,
                eager_below: (tune("EAGER", 128 << 10) + 1).min(bulk_from),
                window: 1 << 20,
                bulk_from,
                duplex_bulk_from: bulk_from.min(tune("DUPLEX", 256 << 10)),
                fused_bulk_from: bulk_from,
            };
            (lane.peer, link)
        })
    }

    #[inline]
    pub fn try_push(&mut self, lane: u32, header: &Header, payload: &[u8]) -> bool {
        self.0[lane as usize].outgoing.try_push(bytemuck::cast_ref(header), payload)
    }

    /// Shows the next frame of a lane to `take`, in place. Returns whether there was one.
    #[inline]
    pub fn pop(&mut self, lane: usize, take: impl FnOnce(ProcessId, &Header, &[u8])) -> bool {
        let lane = &mut self.0[lane];
        let Some((header, payload)) = lane.incoming.peek() else { return false };
        take(lane.peer, bytemuck::cast_ref(&header), payload);
        lane.incoming.pop();
        true
    }
}

pub(crate) fn tune(name: &str, default: usize) -> usize {
    std::env::var(format!("TUNE_{name}")).map_or(default, |value| value.parse().unwrap())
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
