//! From the arguments of a call to a problem, an algorithm and a schedule.

use std::cell::Cell;
use std::sync::Arc;

use bytemuck::Pod;
use mpi::Rank;

use super::communicator::{Comm, Forced};
use super::launch::Part;
use super::op::Op;
use super::planner::{lengths_of, lists_of};
use crate::Error;
use crate::algorithms::{Collective, Counts, Problem, catalogue};
use crate::buffer::{Buffer, BufferMut};
use crate::engine::{Blueprint, Gist, Kind, Launch, Lengths};
use crate::error::check_rank;
use crate::op::{Kernel, Operator, erase};

/// The bit of a launch's variant that says that a call with two buffers does without one.
const IN_PLACE: usize = 1;

/// A call of a collective of the catalogue, without its buffers.
pub(super) struct Catalogued<'a> {
    collective: Collective,
    gist: Gist<'a>,
    kernel: Option<Kernel>,
}

impl<'a> Catalogued<'a> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn new<T>(collective: Collective) -> Self {
        Self { collective, gist: Gist::new::<T>(Kind::of(collective)), kernel: None }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    #[track_caller]
    pub fn reducing<T: Pod>(collective: Collective, operator: impl Operator<T>) -> Self {
        let kernel = erase(operator);
        let gist = Gist { operator: Some(kernel.facts()), ..Gist::new::<T>(Kind::of(collective)) };
        Self { collective, gist, kernel: Some(kernel) }
    }

    #[inline(always)]
    pub fn root(self, root: Rank) -> Self {
        Self { gist: Gist { root: Some(root), ..self.gist }, ..self }
    }

    #[inline(always)]
    pub fn counts(self, counts: &'a [usize]) -> Self {
        self.peer_counts(counts, &[])
    }

    #[inline(always)]
    pub fn peer_counts(self, send: &'a [usize], recv: &'a [usize]) -> Self {
        Self { gist: Gist { lists: [send, recv], ..self.gist }, ..self }
    }
}

/// A sprint needs a cached plan, so only a call that has been found right can be one.
impl Comm {
    /// Starts a collective that works on one buffer.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn call_on_one<T: Pod, B: BufferMut<T>>(
        &self,
        Catalogued { collective, mut gist, kernel }: Catalogued<'_>,
        buffer: B,
    ) -> Op<B> {
        gist.variant = self.variant(B::IS_IN_PLACE);
        gist.keeps_output = collective != Collective::Broadcast || gist.root == Some(self.rank());
        self.sprint_one(gist, buffer)
            .unwrap_or_else(|buffer| self.launch_on_one(collective, gist, kernel, buffer))
    }

    #[inline(never)]
    fn launch_on_one<T: Pod, B: BufferMut<T>>(
        &self,
        collective: Collective,
        gist: Gist<'_>,
        kernel: Option<Kernel>,
        buffer: B,
    ) -> Op<B> {
        let refusal =
            B::IS_IN_PLACE.then(|| Error::argument("the only buffer cannot be `InPlace`"));
        let launch = Launch { kernel, refusal, ..gist.into() };
        self.start_within(launch, buffer, None, |launch| self.draw(collective, launch))
    }

    /// Starts a collective that has a send buffer and a receive buffer.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn call_on_pair<T: Pod, S: Buffer<T>, R: BufferMut<T>>(
        &self,
        call: Catalogued<'_>,
        send: S,
        recv: R,
    ) -> Op<(S, R)> {
        self.call_on_parts(call, (send, Part::All), (recv, Part::All))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn call_on_parts<T: Pod, S: Buffer<T>, R: BufferMut<T>>(
        &self,
        Catalogued { collective, mut gist, kernel }: Catalogued<'_>,
        (send, sends): (S, Part<'_>),
        (recv, receives): (R, Part<'_>),
    ) -> Op<(S, R)> {
        let scatters = matches!(collective, Collective::Scatter | Collective::Scatterv);
        let off_root = gist.root.is_some_and(|root| root != self.rank());
        // Off the root, a scatter sends nothing and a gather receives nothing.
        let (has_input, has_output) = (!(off_root && scatters), !off_root || scatters);
        let (send_in_place, recv_in_place) =
            (S::IS_IN_PLACE && has_input, R::IS_IN_PLACE && has_output);
        let in_place = send_in_place || recv_in_place;
        (gist.variant, gist.keeps_output) = (self.variant(in_place), in_place);
        gist.lists = if off_root { [&[]; 2] } else { lists_of(collective, gist.lists, in_place) };
        if collective == Collective::Allgatherv && self.forced().is_none() {
            gist.variant |= self.pick_for_allgatherv(gist.lists[1], size_of::<T>(), in_place) << 1;
        }
        let is_misplaced =
            in_place && (off_root || if scatters { send_in_place } else { recv_in_place });
        let refusal = is_misplaced.then_some(match gist.root {
            None => "`InPlace` can stand only for the send buffer",
            Some(_) if scatters => "`InPlace` can stand only for the root's receive buffer",
            Some(_) => "`InPlace` can stand only for the root's send buffer",
        });
        let uses = [has_input && !S::IS_IN_PLACE, has_output];
        let buffers = match (sends, receives, refusal) {
            (Part::All, Part::All, None) if lengths_of(collective) == Lengths::Fixed => {
                self.sprint_pair(gist, (send, recv), uses)
            }
            _ => Err((send, recv)),
        };
        let parts = [
            if uses[0] { sends } else { Part::Nothing },
            if uses[1] { receives } else { Part::Nothing },
        ];
        buffers.unwrap_or_else(|buffers| {
            self.launch_on_pair(Catalogued { collective, gist, kernel }, refusal, buffers, parts)
        })
    }

    #[inline(never)]
    fn launch_on_pair<T: Pod, S: Buffer<T>, R: BufferMut<T>>(
        &self,
        Catalogued { collective, gist, kernel }: Catalogued<'_>,
        refusal: Option<&str>,
        (send, recv): (S, R),
        [sends, receives]: [Part<'_>; 2],
    ) -> Op<(S, R)> {
        let (refusal, lengths) = (refusal.map(Error::argument), lengths_of(collective));
        let launch = Launch { kernel, refusal, lengths, ..gist.into() };
        self.start_pair(launch, (send, sends), (recv, receives), |launch| {
            self.draw(collective, launch)
        })
    }

    pub(super) fn call_bare(
        &self,
        Catalogued { collective, mut gist, .. }: Catalogued<'_>,
    ) -> Op<()> {
        gist.variant = self.variant(false);
        self.sprint_bare(gist).unwrap_or_else(|()| {
            self.start_bare(gist.into(), |launch| self.draw(collective, launch))
        })
    }

    #[inline(always)]
    fn variant(&self, in_place: bool) -> usize {
        let algorithm = match self.forced() {
            None => 0,
            // It is an error, and those are not cached.
            Some(Forced::Unknown(_)) => 1,
            Some(Forced::Listed(place)) => 2 + place,
        };
        algorithm << 1 | if in_place { IN_PLACE } else { 0 }
    }

    /// The rules may go by an allgatherv's total, so its plan's key says which algorithm they pick.
    /// After an error that is none, and drawing the plan tells why.
    fn pick_for_allgatherv(&self, counts: &[usize], element_size: usize, in_place: bool) -> usize {
        thread_local!(static COUNTS: Cell<Option<Arc<[usize]>>> = const { Cell::new(None) });
        let mut own = COUNTS.try_with(Cell::take).ok().flatten();
        match own.as_mut().and_then(Arc::get_mut).filter(|own| own.len() == counts.len()) {
            Some(own) => own.copy_from_slice(counts),
            None => own = Some(counts.into()),
        }
        let problem = Problem::new(Collective::Allgatherv, 1).topology(self.topology().clone());
        let problem = problem
            .element_size(element_size)
            .in_place(in_place)
            .counts(Counts::PerRank(own.clone().unwrap_or_default()));
        let chosen =
            self.engine().selector().choose(&problem, None).map(|choice| choice.algorithm());
        _ = COUNTS.try_with(|cell| cell.set(own));
        let place = chosen
            .ok()
            .and_then(|chosen| catalogue().iter().position(|it| std::ptr::eq(it, chosen)));
        place.map_or(1, |place| 2 + catalogue().len() + place)
    }

    #[cold]
    fn draw(&self, collective: Collective, launch: &Launch<'_>) -> Result<Blueprint, Error> {
        let (rank, problem, [send, recv]) =
            (self.group().rank, self.problem(collective, launch)?, launch.counts());
        for (name, has, needs) in
            [("send", send, problem.input_len(rank)), ("receive", recv, problem.output_len(rank))]
        {
            let needs = needs / problem.element_size;
            if has != needs {
                return Err(Error::argument(format_args!(
                    "the {name} buffer has {has} elements, but on {} ranks this call needs {needs}",
                    self.size()
                )));
            }
        }
        let mut blueprint = self.plan(&problem, launch.algorithm)?;
        if let (Counts::PerRank(counts), Some(_)) = (&problem.counts, problem.agreed_size()) {
            blueprint.agreement = blueprint.agreement.and_counts(counts);
        }
        if let Some(operator) = launch.call.operator {
            let operands = match collective {
                Collective::Reduce if rank != problem.root => 0,
                Collective::Scan => rank + 1,
                Collective::Exscan => rank,
                _ => problem.ranks(),
            };
            blueprint.schedule =
                blueprint.schedule.completed_for(operator, operands, launch.keeps_output);
            // Errors name the size of the caller's elements.
            let narrowed = |size| size / problem.element_size * launch.call.element.size;
            blueprint.agreement.size = blueprint.agreement.size.map(narrowed);
        }
        Ok(blueprint)
    }

    fn problem(&self, collective: Collective, launch: &Launch<'_>) -> Result<Problem, Error> {
        use Collective::*;
        let ([first, second], [send, recv]) = (launch.lists, launch.counts());
        let (root, ranks) = (launch.call.root.unwrap_or(0), self.group().size);
        let in_place = launch.variant & IN_PLACE != 0;
        check_rank("root", root, self.size())?;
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
            Scatterv | ReduceScatter => Counts::PerRank(first.into()),
            Gatherv | Allgatherv => Counts::PerRank(second.into()),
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
            .element_size(
                launch.kernel.as_ref().map_or(launch.call.element.size, Kernel::element_size),
            )
            .counts(counts)
            .commutative(launch.kernel.as_ref().is_none_or(Kernel::is_commutative))
            .in_place(in_place);
        problem.validate().map_err(Error::argument)?;
        Ok(problem)
    }
}
