//! From the arguments of a call to a problem, an algorithm and a schedule.

use bytemuck::Pod;
use mpi::Rank;

use super::communicator::Forced;
use super::launch::{Lengths, Part, Request};
use super::{Comm, Op};
use crate::Error;
use crate::algorithms::{Collective, Counts, Problem};
use crate::buffer::{Buffer, BufferMut};
use crate::engine::{Blueprint, Call, Kind};
use crate::op::Kernel;

/// A call of a collective of the catalogue, without its buffers.
#[derive(Clone, Copy)]
pub(super) struct Arguments<'a> {
    collective: Collective,
    root: Option<Rank>,
    /// The counts of the blocks, or for an alltoall those sent and those received.
    counts: [&'a [usize]; 2],
    commutative: bool,
    in_place: bool,
    element_size: usize,
}

impl<'a> Arguments<'a> {
    #[inline]
    pub fn of(collective: Collective) -> Self {
        Self {
            collective,
            root: None,
            counts: [&[], &[]],
            commutative: true,
            in_place: false,
            element_size: 1,
        }
    }

    pub fn elements<T>(self) -> Self {
        Self { element_size: size_of::<T>(), ..self }
    }

    #[inline]
    pub fn root(self, root: Rank) -> Self {
        Self { root: Some(root), ..self }
    }

    #[inline]
    pub fn counts(self, counts: &'a [usize]) -> Self {
        self.peer_counts(counts, &[])
    }

    #[inline]
    pub fn peer_counts(self, send: &'a [usize], recv: &'a [usize]) -> Self {
        Self { counts: [send, recv], ..self }
    }
}

impl Comm {
    /// Starts a collective that works on one buffer.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn call_on_one<T: Pod, B: BufferMut<T>>(
        &self,
        mut arguments: Arguments<'_>,
        buffer: B,
        kernel: Option<Kernel>,
    ) -> Op<B> {
        let mut request = self.request::<T>(&mut arguments, kernel);
        request.keeps_output =
            arguments.collective != Collective::Broadcast || arguments.root == Some(self.rank());
        request.refusal =
            B::IS_IN_PLACE.then(|| Error::argument("the only buffer cannot be `InPlace`"));
        self.start_one(request, buffer, |lengths| self.draw(&arguments, lengths))
    }

    /// Starts a collective that has a send buffer and a receive buffer.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn call_on_pair<T: Pod, S: Buffer<T>, R: BufferMut<T>>(
        &self,
        arguments: Arguments<'_>,
        send: S,
        recv: R,
        kernel: Option<Kernel>,
    ) -> Op<(S, R)> {
        self.call_on_parts(arguments, (send, Part::All), (recv, Part::All), kernel)
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn call_on_parts<T: Pod, S: Buffer<T>, R: BufferMut<T>>(
        &self,
        mut arguments: Arguments<'_>,
        (send, sends): (S, Part),
        (recv, receives): (R, Part),
        kernel: Option<Kernel>,
    ) -> Op<(S, R)> {
        let scatters = matches!(arguments.collective, Collective::Scatter | Collective::Scatterv);
        let off_root = arguments.root.is_some_and(|root| root != self.rank());
        // Off the root, a scatter sends nothing and a gather receives nothing.
        let (has_input, has_output) = (!(off_root && scatters), !off_root || scatters);
        let (send_in_place, recv_in_place) =
            (S::IS_IN_PLACE && has_input, R::IS_IN_PLACE && has_output);
        arguments.in_place = send_in_place || recv_in_place;
        let mut request = self.request::<T>(&mut arguments, kernel);
        request.sends = if has_input && !S::IS_IN_PLACE { sends } else { Part::Nothing };
        request.receives = if has_output { receives } else { Part::Nothing };
        request.keeps_output = arguments.in_place;
        if arguments.in_place && (off_root || if scatters { send_in_place } else { recv_in_place })
        {
            request.refusal = Some(Error::argument(match arguments.root {
                None => "`InPlace` can stand only for the send buffer",
                Some(_) if scatters => "`InPlace` can stand only for the root's receive buffer",
                Some(_) => "`InPlace` can stand only for the root's send buffer",
            }));
        }
        self.start_pair(request, send, recv, |lengths| self.draw(&arguments, lengths))
    }

    #[inline]
    pub(super) fn call_bare(&self, mut arguments: Arguments<'_>) -> Op<()> {
        self.start_bare(self.request::<u8>(&mut arguments, None), |lengths| {
            self.draw(&arguments, lengths)
        })
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn request<'a, T>(&self, arguments: &mut Arguments<'a>, kernel: Option<Kernel>) -> Request<'a> {
        arguments.element_size = size_of::<T>();
        arguments.commutative = kernel.as_ref().is_none_or(Kernel::is_commutative);
        let algorithm = match self.algorithm {
            None => 0,
            // It is an error, and those are not cached.
            Some(Forced::Unknown(_)) => 1,
            Some(Forced::Listed(place)) => 2 + place,
        };
        let operator = kernel.as_ref().map(Kernel::facts);
        Request {
            kernel,
            variant: algorithm << 2
                | usize::from(arguments.commutative) << 1
                | usize::from(arguments.in_place),
            lists: arguments.counts,
            ..Request::new(Call {
                root: arguments.root,
                operator,
                ..Call::new::<T>(Kind::of(arguments.collective))
            })
        }
    }

    #[cold]
    pub(super) fn draw(
        &self,
        arguments: &Arguments<'_>,
        lengths: Lengths,
    ) -> Result<Blueprint, Error> {
        let (rank, problem) = (self.group().rank, self.problem(arguments, lengths)?);
        for (name, has, needs) in [
            ("send", lengths.send, problem.input_len(rank)),
            ("receive", lengths.recv, problem.output_len(rank)),
        ] {
            let needs = needs / arguments.element_size;
            if has != needs {
                return Err(Error::argument(format_args!(
                    "the {name} buffer has {has} elements, but on {} ranks this call needs {needs}",
                    self.size()
                )));
            }
        }
        let counts = problem.agreed_size().map(|_| arguments.counts[0]);
        self.engine().plan(&problem, rank, self.algorithm.as_ref().map(Forced::name), counts)
    }

    fn problem(
        &self,
        arguments: &Arguments<'_>,
        Lengths { send, recv }: Lengths,
    ) -> Result<Problem, Error> {
        use Collective::*;
        let &Arguments { collective, counts: [first, second], in_place, .. } = arguments;
        let (root, ranks) = (arguments.root.unwrap_or(0), self.group().size);
        if !(0..self.size()).contains(&root) {
            return Err(Error::argument(format_args!(
                "root {root} is not one of the {ranks} ranks"
            )));
        }
        let is_root = root == self.rank();
        let share_of = |name, len: usize| match len % ranks {
            0 => Ok(Counts::Uniform(len / ranks)),
            _ => Err(Error::argument(format_args!(
                "the {name} buffer's {len} elements do not divide into {ranks} equal blocks"
            ))),
        };
        let counts = match collective {
            Alltoall => share_of("receive", recv)?,
            Gather | Allgather | ReduceScatterBlock if in_place => share_of("receive", recv)?,
            Scatter if is_root => share_of("send", send)?,
            Gather | Allgather => Counts::Uniform(send),
            Gatherv if !is_root => Counts::Own(send),
            Scatterv if !is_root => Counts::Own(recv),
            Gatherv | Scatterv | Allgatherv | ReduceScatter => Counts::PerRank(first.into()),
            Alltoallv | Alltoallw => Counts::PerPeer {
                send: if in_place { second } else { first }.into(),
                recv: second.into(),
            },
            Barrier | Broadcast | Reduce | Allreduce | Scan | Exscan | Scatter
            | ReduceScatterBlock => Counts::Uniform(recv),
        };
        let problem = Problem::new(collective, ranks)
            .topology(self.topology().clone())
            .root(root as usize)
            .element_size(arguments.element_size)
            .counts(counts)
            .commutative(arguments.commutative)
            .in_place(in_place);
        problem.validate().map_err(Error::argument)?;
        Ok(problem)
    }
}
