//! Collecta's calls, as a program makes them.

use std::mem::take;
use std::ops::Range;

use collecta::algorithms::Collective::*;
use collecta::buffer::Layout;
use collecta::op::Sum;
use collecta::{Comm, Error, InPlace, Op};
use futures::executor::block_on;

use super::Case;
use super::buffers::Buffers;
use super::contender::{Caller, Contender, Form, root_of};
use super::work::Work;

pub struct Ours {
    case: Case,
    counts: Vec<usize>,
    layouts: Vec<Layout>,
}

/// What follows the start of a call.
#[derive(Clone, Copy)]
struct Ending {
    work: Option<Work>,
    awaits: bool,
}

#[inline]
fn finish<B>(op: Op<B>, Ending { work, awaits }: Ending) -> Result<B, Error> {
    if let Some(work) = work {
        work.run(|| _ = op.is_done());
    }
    if awaits { block_on(op) } else { op.wait() }
}

impl Ours {
    pub fn new(case: Case) -> Self {
        let Case { count, ranks, .. } = case;
        let block = |rank| Layout::contiguous(rank * count..(rank + 1) * count);
        Self { case, counts: vec![count; ranks], layouts: (0..ranks).map(block).collect() }
    }

    pub fn run(
        &self,
        comm: &Comm,
        &Contender { ref caller, form, work }: &Contender,
        buffers: &mut Buffers,
        calls: Range<usize>,
    ) -> Result<(), Error> {
        let (mut send, mut recv) = (take(&mut buffers.send), take(&mut buffers.recv));
        let (counts, layouts) = (&self.counts[..], &self.layouts[..]);
        let (rank, in_place) = (comm.rank(), form == Form::InPlace);
        let ending = Ending { work, awaits: matches!(caller, Caller::Awaited(_)) };

        // Each collective gets a loop of its own.
        macro_rules! one_buffer {
            (|$root:pat_param| $call:expr) => {
                for $root in calls.map(root_of) {
                    recv = finish($call, ending)?;
                }
            };
        }
        // In place, `$only` is the only buffer.
        macro_rules! two_buffers {
            ($only:ident, $method:ident($($rest:expr),*)) => {
                for _ in calls {
                    if in_place {
                        (_, $only) = finish(comm.$method(InPlace, $only, $($rest),*), ending)?;
                    } else {
                        (send, recv) = finish(comm.$method(send, recv, $($rest),*), ending)?;
                    }
                }
            };
        }
        // In place, the root passes `$send` and `$recv`, and gets back `$kept`.
        macro_rules! rooted {
            ($kept:expr, $method:ident($send:ident, $recv:ident $(, $rest:expr)?)) => {
                for root in calls.map(root_of) {
                    if in_place && root == rank {
                        $kept = finish(comm.$method(root, $send, $recv, $($rest)?), ending)?;
                    } else {
                        (send, recv) = finish(comm.$method(root, send, recv, $($rest)?), ending)?;
                    }
                }
            };
        }

        match self.case.collective {
            Barrier => calls.into_iter().try_for_each(|_| finish(comm.barrier(), ending))?,
            Broadcast => one_buffer!(|root| comm.broadcast(root, recv)),
            Reduce => one_buffer!(|root| comm.reduce(root, recv, Sum)),
            Allreduce => one_buffer!(|_| comm.allreduce(recv, Sum)),
            Scan => one_buffer!(|_| comm.scan(recv, Sum)),
            Exscan => one_buffer!(|_| comm.exscan(recv, Sum)),
            Gather => rooted!((InPlace, recv), gather(InPlace, recv)),
            Gatherv => rooted!((InPlace, recv), gatherv(InPlace, recv, counts)),
            Scatter => rooted!((send, InPlace), scatter(send, InPlace)),
            Scatterv => rooted!((send, InPlace), scatterv(send, InPlace, counts)),
            Allgather => two_buffers!(recv, allgather()),
            Allgatherv => two_buffers!(recv, allgatherv(counts)),
            Alltoall => two_buffers!(recv, alltoall()),
            Alltoallv => two_buffers!(recv, alltoallv(counts, counts)),
            Alltoallw => two_buffers!(recv, alltoallw(layouts, layouts)),
            ReduceScatter => two_buffers!(send, reduce_scatter(counts, Sum)),
            ReduceScatterBlock => two_buffers!(send, reduce_scatter_block(Sum)),
            other => unreachable!("a test benchmarks every collective, but not {other}"),
        }
        (buffers.send, buffers.recv) = (send, recv);
        Ok(())
    }
}
