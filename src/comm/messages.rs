//! Sends and receives between two ranks.

use bytemuck::Pod;
use mpi::{Rank, Tag};

use super::communicator::Comm;
use super::op::{Ended, Op};
use super::planner::check_element;
use crate::Error;
use crate::buffer::{Buffer, BufferMut};
use crate::engine::{Agreement, Blueprint, Gist, Kind, Launch, Lengths, Mail, Remains};
use crate::error::check_rank;
use crate::schedule::{Action, Builder, Source, Target};

/// The bits of a launch's variant. No plan is kept for a call that is refused, so one that is
/// `InPlace` or has a forced algorithm finds none.
const IN_PLACE: usize = 1;
const FORCED: usize = 2;
/// It has no buffer, which its key would not tell from an empty one.
const ANY_LENGTH: usize = 4;

/// Messages. They take no place in the sequence of collectives, and no collective holds them up.
///
/// Those from one rank with one tag meet the receives in order. Any `i32` is a tag. The two ranks
/// must name the same element type. A message that no receive ever takes fails the job.
/// A send with a bad argument sends nothing, and its receiver is not told.
impl Comm {
    /// Sends `buffer` to a rank, which may be this one. It completes once the buffer is free again,
    /// which for a long message is not before its receive has started.
    ///
    /// ```
    /// # collecta::sim::Simulator::new(3).run_async(async |comm| {
    /// let (me, p) = (comm.rank(), comm.size());
    /// let sent = comm.send((me + 1) % p, 7, vec![me; 2]);
    /// let (from, values) = comm.recv_any::<i32>(7).await.unwrap();
    /// assert_eq!((from, values), ((me + p - 1) % p, vec![from; 2]));
    /// sent.await.unwrap();
    /// # }).unwrap();
    /// ```
    #[track_caller]
    pub fn send<T: Pod, B: Buffer<T>>(&self, to: Rank, tag: Tag, buffer: B) -> Op<B> {
        let gist = self.gist::<T>(Kind::SEND, Some(to), tag, B::IS_IN_PLACE);
        self.sprint_from(gist, buffer).unwrap_or_else(|buffer| {
            self.start_from(self.message(gist, Lengths::Dense([1, 0])), buffer, |launch| {
                self.one_step(|builder| {
                    let data = builder.input(launch.counts()[0] * size_of::<T>());
                    builder.send(to as usize, data);
                })
            })
        })
    }

    /// Receives a message that has just the length of `buffer`.
    ///
    /// Dropping the `Op` withdraws the receive. If a message has met it by then, that is lost, which
    /// is an error of the next [`Engine::drain`](super::Engine::drain) or else of the job.
    #[track_caller]
    pub fn recv<T: Pod, B: BufferMut<T>>(&self, from: Rank, tag: Tag, buffer: B) -> Op<B> {
        let gist = self.gist::<T>(Kind::RECV, Some(from), tag, B::IS_IN_PLACE);
        self.sprint_one(gist, buffer).unwrap_or_else(|buffer| {
            self.start_within(self.message(gist, Lengths::Dense([0, 1])), buffer, None, |launch| {
                self.one_step(|builder| {
                    let into = builder.output(launch.counts()[1] * size_of::<T>());
                    builder.recv(from as usize, into);
                })
            })
        })
    }

    /// Receives a message of any length up to the [size limit](Self::with_size_limit).
    ///
    /// Dropping the `Op` withdraws the receive, so it is safe in a `select!`. If a message has met it
    /// by then, that goes to the next `recv_vec` or `recv_any` for it. Where that would be out of
    /// order, because a later receive has already been started, its loss is an error as for
    /// [`recv`](Self::recv).
    #[track_caller]
    pub fn recv_vec<T: Pod + Send>(&self, from: Rank, tag: Tag) -> Op<Vec<T>> {
        self.receive_any_length::<T, _>(Some(from), tag, |remains| (Some(open(remains).1), Ok(())))
    }

    /// As [`recv_vec`](Self::recv_vec), from any rank, which it gives too. After an error
    /// [`Op::finish`] gives rank −1.
    #[track_caller]
    pub fn recv_any<T: Pod + Send>(&self, tag: Tag) -> Op<(Rank, Vec<T>)> {
        self.receive_any_length::<T, _>(None, tag, |remains| (Some(open(remains)), Ok(())))
    }

    #[inline]
    #[track_caller]
    fn receive_any_length<T: Pod, B>(
        &self,
        from: Option<Rank>,
        tag: Tag,
        conclude: fn(Remains) -> Ended<B>,
    ) -> Op<B> {
        let mut launch = self.message(self.gist::<T>(Kind::RECV, from, tag, false), Lengths::Fixed);
        launch.variant |= ANY_LENGTH;
        launch.refusal = launch.refusal.take().or(check_element::<T>().err());
        launch.mail = Some(Mail::new::<T>(launch.call.clone(), self.size_limit()));
        let from = from.map_or(Source::Anyone, |from| Source::Rank(from as usize));
        let draw = |_: &Launch<'_>| {
            self.one_step(|builder| _ = builder.push(Action::Recv { from, into: Target::Inbox }))
        };
        self.start_mail(launch, Some(draw), conclude)
    }

    #[inline(always)]
    #[track_caller]
    fn gist<T>(
        &self,
        kind: Kind,
        peer: Option<Rank>,
        tag: Tag,
        is_in_place: bool,
    ) -> Gist<'static> {
        let forced = if self.forced().is_some() { FORCED } else { 0 };
        let variant = forced | if is_in_place { IN_PLACE } else { 0 };
        Gist { root: peer, tag, variant, ..Gist::new::<T>(kind) }
    }

    #[inline]
    fn message(&self, gist: Gist<'static>, lengths: Lengths) -> Launch<'static> {
        let refusal = match gist.root.map(|peer| check_rank("rank", peer, self.size())) {
            Some(Err(outside)) => Some(outside),
            _ if gist.variant & IN_PLACE != 0 => {
                Some(Error::argument("a message cannot be `InPlace`"))
            }
            _ => self.check_unforced().err(),
        };
        Launch { lengths, refusal, ..gist.into() }
    }

    fn one_step(&self, add: impl FnOnce(&mut Builder)) -> Result<Blueprint, Error> {
        let mut builder = Builder::new(self.group().rank, self.group().size);
        add(&mut builder);
        Ok(Blueprint::new(builder.finish(), Agreement::default()))
    }
}

#[inline]
fn open<T: Pod>(Remains { mail, .. }: Remains) -> (Rank, Vec<T>) {
    let Some(mut mail) = mail else { return (-1, Vec::new()) };
    let message = mail.take();
    mail.recycle();
    message.map_or((-1, Vec::new()), |(from, elements)| (from as Rank, elements))
}
