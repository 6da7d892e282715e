//! Calls a case on a `Comm`, and checks all of its buffers' memory afterwards.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};

use collecta::algorithms::Collective::*;
use collecta::buffer::{Buffer, BufferMut, Loan, SharedLoan, View};
use collecta::{Comm, Error, InPlace, Op, Rank, op};

use super::arrangement::{Arrangement, FILLER};
use super::sequential::span;
use super::{Buffers, Case, Operator, compose};

/// A case that has started. Awaiting it or waiting for it panics on a wrong result.
pub struct Running<'a> {
    op: Box<dyn AnyOp + 'a>,
    call: Call,
}

/// One rank's side of a case.
struct Call {
    case: Case,
    rank: usize,
    send: Arrangement,
    recv: Arrangement,
    /// Whether each is a real buffer, and not absent or `InPlace`.
    has_send: bool,
    has_recv: bool,
}

impl Case {
    /// Runs the case to its end. A wrong result panics.
    pub fn run(&self, comm: &Comm) -> Result<(), Error> {
        if Buffers::OWNED.contains(&self.buffers) {
            return self.start(comm).wait();
        }
        let (call, send, mut recv) = Call::new(*self, comm);
        comm.engine().scope(|scope| {
            let (send, recv) = (scope.lend_shared(&send), scope.lend(&mut recv));
            if self.buffers == Buffers::Loan {
                call.start(comm, send, recv).wait()
            } else {
                call.start_on_views(comm, send, recv).wait()
            }
        })
    }

    /// Starts a case whose buffers are among [`Buffers::OWNED`].
    pub fn start(&self, comm: &Comm) -> Running<'static> {
        let (call, send, recv) = Call::new(*self, comm);
        match self.buffers.on(call.rank) {
            Buffers::Vec => call.start(comm, send, recv),
            Buffers::Box => call.start(comm, send.into_boxed_slice(), recv.into_boxed_slice()),
            Buffers::Arc => call.start(comm, Arc::<[u64]>::from(send), recv),
            Buffers::Loan | Buffers::LentView => panic!("a loan needs `Case::run`"),
            _ => call.start_on_views(comm, send, recv),
        }
    }
}

/// Evaluates `$call` with the case's operator, each of which has its own type.
macro_rules! reducing {
    ($case:expr, |$op:ident| $call:expr) => {
        match $case.operator {
            Operator::Sum => {
                let $op = op::Sum;
                $call
            }
            Operator::Closure => {
                let $op = op::commutative(u64::wrapping_add);
                $call
            }
            Operator::Ordered => {
                let $op = op::ordered(compose);
                $call
            }
        }
    };
}

impl Call {
    /// With the first contents of the send buffer's memory and the receive buffer's.
    fn new(case: Case, comm: &Comm) -> (Self, Vec<u64>, Vec<u64>) {
        assert_eq!(case.ranks, comm.size() as usize);
        let (rank, collective) = (comm.rank() as usize, case.collective);
        let (input, mut first) = (case.input(rank), vec![FILLER; case.result(rank).len()]);
        let in_place = collective.has_one_buffer()
            || case.in_place && (rank == case.root || !collective.has_root());
        let scatters = matches!(collective, Scatter | Scatterv);
        match collective {
            _ if !in_place || scatters => {}
            Gather | Gatherv | Allgather | Allgatherv => {
                first[span(&case.counts(), rank)].copy_from_slice(&input);
            }
            _ => first.clone_from(&input),
        }
        let buffers = case.buffers.on(rank);
        let [send, recv] = if collective == Alltoallw {
            [case.send_counts(rank), case.recv_counts(rank)]
                .map(|counts| Arrangement::with_parts(buffers, &counts))
        } else {
            [input.len(), first.len()].map(|len| Arrangement::new(buffers, len))
        };
        let (sent, received) = (send.memory(&input), recv.memory(&first));
        let has_send = collective != Barrier && (!in_place || scatters);
        let has_recv = collective != Barrier && !(in_place && scatters);
        (Self { case, rank, send, recv, has_send, has_recv }, sent, received)
    }

    fn start_on_views<'a, S, R>(self, comm: &Comm, send: S, recv: R) -> Running<'a>
    where
        View<S>: Buffer<u64> + Memory + 'a,
        View<R>: BufferMut<u64> + Memory + 'a,
    {
        let send = View::new(send, self.send.view.clone());
        let recv = View::new(recv, self.recv.view.clone());
        self.start(comm, send, recv)
    }

    fn start<'a, S, R>(self, comm: &Comm, send: S, recv: R) -> Running<'a>
    where
        S: Buffer<u64> + Memory + 'a,
        R: BufferMut<u64> + Memory + 'a,
    {
        let (case, root) = (self.case, self.case.root as Rank);
        let comm = case.algorithm.map_or(comm.clone(), |forced| comm.with_algorithm(forced.name()));
        let op: Box<dyn AnyOp> = match case.collective {
            Barrier => Box::new(comm.barrier()),
            Broadcast => Box::new(comm.broadcast(root, recv)),
            Reduce => Box::new(reducing!(case, |op| comm.reduce(root, recv, op))),
            Allreduce => Box::new(reducing!(case, |op| comm.allreduce(recv, op))),
            Scan => Box::new(reducing!(case, |op| comm.scan(recv, op))),
            Exscan => Box::new(reducing!(case, |op| comm.exscan(recv, op))),
            Scatter if !self.has_recv => Box::new(comm.scatter(root, send, InPlace)),
            Scatterv if !self.has_recv => {
                Box::new(comm.scatterv(root, send, InPlace, &case.counts()))
            }
            _ if !self.has_send => Box::new(self.start_pair(&comm, InPlace, recv)),
            _ => Box::new(self.start_pair(&comm, send, recv)),
        };
        Running { op, call: self }
    }

    fn start_pair<S: Buffer<u64>, R: BufferMut<u64>>(
        &self,
        comm: &Comm,
        send: S,
        recv: R,
    ) -> Op<(S, R)> {
        let (case, root, counts) = (self.case, self.case.root as Rank, self.case.counts());
        let roots_counts = if self.rank == case.root { &counts[..] } else { &[] };
        match case.collective {
            Gather => comm.gather(root, send, recv),
            Gatherv => comm.gatherv(root, send, recv, roots_counts),
            Scatter => comm.scatter(root, send, recv),
            Scatterv => comm.scatterv(root, send, recv, roots_counts),
            Allgather => comm.allgather(send, recv),
            Allgatherv => comm.allgatherv(send, recv, &counts),
            Alltoall => comm.alltoall(send, recv),
            Alltoallv => comm.alltoallv(
                send,
                recv,
                &case.send_counts(self.rank),
                &case.recv_counts(self.rank),
            ),
            Alltoallw => comm.alltoallw(send, recv, &self.send.parts, &self.recv.parts),
            ReduceScatter => reducing!(case, |op| comm.reduce_scatter(send, recv, &counts, op)),
            ReduceScatterBlock => reducing!(case, |op| comm.reduce_scatter_block(send, recv, op)),
            other => panic!("the driver has no {other}"),
        }
    }

    fn check(&self, memories: Vec<Vec<u64>>) {
        let Self { case, rank, .. } = *self;
        let send = self.has_send.then(|| ("send", &self.send, case.input(rank)));
        let recv = self.has_recv.then(|| ("receive", &self.recv, case.result(rank)));
        assert_eq!(memories.len(), send.iter().chain(&recv).count());
        for ((name, arrangement, expected), memory) in send.into_iter().chain(recv).zip(memories) {
            if let Some(difference) = arrangement.difference(&memory, &expected) {
                panic!("rank {rank}'s {name} buffer is wrong: {difference}, in {case:?}");
            }
        }
    }
}

impl Running<'_> {
    pub fn is_done(&self) -> bool {
        self.op.is_done()
    }

    pub fn wait(self) -> Result<(), Error> {
        self.op.wait().map(|memories| self.call.check(memories))
    }
}

impl Future for Running<'_> {
    type Output = Result<(), Error>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.op.poll(context).map_ok(|memories| self.call.check(memories))
    }
}

/// An `Op` of any buffers, which gives the memory of each.
trait AnyOp: Send {
    fn is_done(&self) -> bool;
    fn wait(self: Box<Self>) -> Result<Vec<Vec<u64>>, Error>;
    fn poll(&mut self, context: &mut Context<'_>) -> Poll<Result<Vec<Vec<u64>>, Error>>;
}

impl<B: Memory + Send> AnyOp for Op<B> {
    fn is_done(&self) -> bool {
        Op::is_done(self)
    }

    fn wait(self: Box<Self>) -> Result<Vec<Vec<u64>>, Error> {
        Op::wait(*self).map(|buffers| buffers.memories())
    }

    fn poll(&mut self, context: &mut Context<'_>) -> Poll<Result<Vec<Vec<u64>>, Error>> {
        Future::poll(Pin::new(self), context).map_ok(|buffers| buffers.memories())
    }
}

trait Memory {
    fn memories(&self) -> Vec<Vec<u64>> {
        Vec::new()
    }
}

macro_rules! slices {
    ($($buffer:ty),*) => {$(
        impl Memory for $buffer {
            fn memories(&self) -> Vec<Vec<u64>> {
                vec![self.to_vec()]
            }
        }
    )*};
}

slices!(Vec<u64>, Box<[u64]>, Arc<[u64]>, Loan<'_, u64>, SharedLoan<'_, u64>);

impl Memory for () {}
impl Memory for InPlace {}

impl<B: Memory> Memory for View<B> {
    fn memories(&self) -> Vec<Vec<u64>> {
        self.get_ref().memories()
    }
}

impl<S: Memory, R: Memory> Memory for (S, R) {
    fn memories(&self) -> Vec<Vec<u64>> {
        [self.0.memories(), self.1.memories()].concat()
    }
}
