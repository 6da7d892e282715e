//! Exchanges in which a rank talks only to its neighbours: one message on each edge, all at once.

mod balance;
mod halo;
mod lattice;

pub(crate) use balance::balanced_shape;
pub(crate) use halo::HaloCells;
pub use halo::Stencil;
pub(crate) use lattice::Lattice;

use std::collections::BTreeMap;

use crate::error::check_rank;
use crate::schedule::{Builder, Region, Schedule};
use crate::{Error, Rank};

/// Up to one frame of a network, a message costs more than packing its bytes does.
const LONGEST_JOINED: usize = 3968;

/// One rank's edges. Each has a block in a buffer, in the order of these lists; `None` is a block
/// whose neighbour would lie past the edge of a grid.
#[derive(Debug)]
pub(crate) struct Neighborhood {
    pub sources: Vec<Option<Rank>>,
    pub destinations: Vec<Option<Rank>>,
    /// The places in `sources`, in the order in which the neighbours send. It decides which message
    /// lands where when one rank is a neighbour more than once.
    arrival_order: Vec<usize>,
    /// Whether the edges to one rank may share a message, which needs lengths that never change.
    joins_edges: bool,
}

/// The bytes of each block of a buffer.
pub(crate) enum BlockLens {
    /// All edges share the one block.
    Shared(usize),
    /// The blocks lie back to back.
    Each(Vec<usize>),
}

impl Neighborhood {
    /// The k-th edge to a rank is the k-th edge from this rank in that one's `sources`.
    pub fn listed(sources: &[Rank], destinations: &[Rank], ranks: Rank) -> Result<Self, Error> {
        let checked = |role, list: &[Rank]| -> Result<Vec<_>, Error> {
            list.iter().map(|&rank| check_rank(role, rank, ranks).map(|()| Some(rank))).collect()
        };
        Ok(Self {
            sources: checked("source", sources)?,
            destinations: checked("destination", destinations)?,
            arrival_order: (0..sources.len()).collect(),
            joins_edges: false,
        })
    }

    /// Edges both ways to the neighbour in each direction. What leaves in one direction arrives from
    /// the opposite one, which is the other of its pair.
    fn of_directions(neighbors: Vec<Option<Rank>>) -> Self {
        Self {
            arrival_order: (0..neighbors.len()).map(|direction| direction ^ 1).collect(),
            sources: neighbors.clone(),
            destinations: neighbors,
            joins_edges: false,
        }
    }

    /// Adds the exchange to an empty `builder`. Empty blocks travel too, so that a neighbour which
    /// expects data gets an error and does not wait.
    ///
    /// The buffers hold the blocks of so many `arrays` in turn, and an edge's blocks share a message.
    pub fn schedule(
        &self,
        mut builder: Builder,
        [sent, received]: [&BlockLens; 2],
        arrays: usize,
    ) -> Result<Schedule, Error> {
        let me = builder.shape().rank;
        let (input, output) =
            (builder.input(arrays * sent.total()), builder.output(arrays * received.total()));
        let outgoing = sent.cut(input.slice(0..sent.total()), self.destinations.len());
        let incoming = received.cut(output.slice(0..received.total()), self.sources.len());
        let of_each_array = |block: Region, apart: usize| {
            Vec::from_iter(
                (0..arrays).map(|array| Region { offset: block.offset + array * apart, ..block }),
            )
        };
        let arriving = self.arrival_order.iter().filter_map(|&place| {
            Some((self.sources[place]? as usize, of_each_array(incoming[place], received.total())))
        });
        let leaving = self.destinations.iter().zip(outgoing);
        let leaving = leaving
            .filter_map(|(&to, block)| Some((to? as usize, of_each_array(block, sent.total()))));

        let (mut from_self, mut to_self) = (Vec::new(), Vec::new());
        for (from, blocks) in self.messages(arriving.collect()) {
            if from == me {
                from_self.extend(blocks);
                continue;
            }
            let (message, parts) = join(&mut builder, &blocks);
            builder.recv(from, message);
            parts.into_iter().zip(blocks).for_each(|(part, block)| _ = builder.copy(part, block));
        }
        for (to, blocks) in self.messages(leaving.collect()) {
            if to == me {
                to_self.extend(blocks);
                continue;
            }
            let (message, parts) = join(&mut builder, &blocks);
            parts.into_iter().zip(blocks).for_each(|(part, block)| _ = builder.copy(block, part));
            builder.send(to, message);
        }
        let (lens_out, lens_in): (Vec<_>, Vec<_>) = (
            to_self.iter().map(|block| block.len).collect(),
            from_self.iter().map(|block| block.len).collect(),
        );
        if lens_out != lens_in {
            return Err(Error::argument(format_args!(
                "this rank sends itself blocks of {lens_out:?} bytes, but expects {lens_in:?}"
            )));
        }
        for (from, to) in to_self.into_iter().zip(from_self) {
            builder.copy(from, to);
        }
        Ok(builder.finish())
    }

    /// The peer and the blocks of each message, from those of each edge.
    fn messages(&self, edges: Vec<(usize, Vec<Region>)>) -> Vec<(usize, Vec<Region>)> {
        let mut totals = BTreeMap::<usize, usize>::new();
        for (peer, blocks) in &edges {
            *totals.entry(*peer).or_default() +=
                blocks.iter().map(|block| block.len).sum::<usize>();
        }
        let (mut messages, mut places) = (Vec::<(_, Vec<_>)>::new(), BTreeMap::<_, usize>::new());
        for (peer, blocks) in edges {
            // Blocks of several arrays are copied anyway.
            let is_joined =
                self.joins_edges && (blocks.len() > 1 || totals[&peer] <= LONGEST_JOINED);
            match places.get(&peer).filter(|_| is_joined) {
                Some(&place) => messages[place].1.extend(blocks),
                None => {
                    places.insert(peer, messages.len());
                    messages.push((peer, blocks));
                }
            }
        }
        messages
    }
}

/// The message for some blocks, and where each lies in it, unless they already follow each other.
fn join(builder: &mut Builder, blocks: &[Region]) -> (Region, Vec<Region>) {
    if let [first, .., last] | [first @ last] = blocks
        && blocks.windows(2).all(|pair| pair[0].end() == pair[1].offset)
    {
        return (Region { len: last.end() - first.offset, ..*first }, Vec::new());
    }
    let lens = BlockLens::Each(blocks.iter().map(|block| block.len).collect());
    let message = builder.scratch(lens.total());
    (message, lens.cut(message, blocks.len()))
}

impl BlockLens {
    fn total(&self) -> usize {
        match self {
            Self::Shared(len) => *len,
            Self::Each(lens) => lens.iter().sum(),
        }
    }

    fn cut(&self, buffer: Region, edges: usize) -> Vec<Region> {
        let Self::Each(lens) = self else { return vec![buffer; edges] };
        let blocks = lens.iter().scan(0, |end, len| {
            *end += len;
            Some(buffer.slice(*end - len..*end))
        });
        blocks.collect()
    }
}
