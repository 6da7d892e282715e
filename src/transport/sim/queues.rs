//! The memory of the lanes between simulated ranks.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::algorithms::Topology;
use crate::transport::shm::{BUDGET, Mapping, queue_len};
use crate::{Error, ErrorKind};

/// So short that programs fill them, and long enough for a note.
const QUEUE_LEN: usize = 8 << 10;

/// By sender and receiver.
#[derive(Default)]
pub(crate) struct Queues(BTreeMap<(usize, usize), Arc<Mapping>>);

impl Queues {
    /// A queue each way between any two ranks of a node.
    pub fn between(topology: &Topology) -> Result<Self, Error> {
        let mut queues = BTreeMap::new();
        for node in (0..topology.nodes())
            .filter(|&node| queue_len(topology.node_size(node), BUDGET).is_some())
        {
            let members =
                || (0..topology.node_size(node)).map(|index| topology.member(node, index));
            for pair in members()
                .flat_map(|from| members().map(move |to| (from, to)))
                .filter(|(from, to)| from != to)
            {
                let queue = Mapping::private(QUEUE_LEN).map_err(|cause| {
                    Error::new(
                        ErrorKind::TooLarge,
                        format_args!("no memory for the queues: {cause}"),
                    )
                })?;
                queues.insert(pair, Arc::new(queue));
            }
        }
        Ok(Self(queues))
    }

    /// Each peer of a rank, with the queues to it and from it.
    pub(super) fn of(&self, rank: usize) -> impl Iterator<Item = (usize, [Arc<Mapping>; 2])> {
        let outgoing = self.0.range((rank, 0)..(rank + 1, 0));
        outgoing
            .map(move |(&(_, peer), queue)| (peer, [queue.clone(), self.0[&(peer, rank)].clone()]))
    }
}
