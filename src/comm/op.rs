//! The handle to one operation.

use std::fmt;
use std::task::{Poll, Waker};
use std::time::Duration;

use crate::Error;
use crate::buffer::Pinned;
use crate::engine::{Handle, Mail, OpKey, Outcome, Program, Remains, Status};

/// An operation that has started, and gives back its buffers `B` when it completes.
///
/// Await it on any executor, block with [`wait`](Self::wait), or test it with
/// [`is_done`](Self::is_done). Each of those advances all of the engine's operations.
///
/// Dropping it does not block and does not cancel: the engine keeps the buffers and runs the
/// operation to its end, because the other ranks depend on it. An error after that goes to stderr
/// and to the next [`Engine::drain`](super::Engine::drain), or else fails the job. Only a
/// [receive](super::Comm::recv_vec) is withdrawn.
#[must_use = "the operation runs anyway, but its result is lost"]
pub struct Op<B> {
    driver: Handle,
    /// An error here is a call that did not start, such as one on the wrong thread.
    key: Result<OpKey, Error>,
    /// `None` once the result has been taken.
    held: Option<Held<B>>,
    may_be_sprint: bool,
    /// Marks the value that is given back with an error.
    spoil: Option<fn(&mut B)>,
}

/// What an operation gave, and whether it succeeded. Only after an error may it give nothing.
pub(crate) type Ended<B> = (Option<B>, Result<(), Error>);

/// Makes an operation's result from its program, which is absent if that could not be had back.
pub(super) type Conclusion<B> = Box<dyn FnOnce(Option<Box<dyn Program>>) -> Ended<B> + Send>;

pub(super) enum Held<B> {
    /// The buffers, and how to hand their memory to the engine.
    Buffers(Pinned<B>, fn(&mut B) -> Box<dyn Send>),
    Program(Conclusion<B>),
    /// The same with nothing to capture, and so nothing allocated.
    Mail(fn(Remains) -> Ended<B>),
    Mapped(Box<dyn Mapped<B>>),
}

/// What another `Op` held, and a function of its result.
pub(super) trait Mapped<B>: Send {
    fn surrender(&mut self) -> Box<dyn Send>;
    fn conclude(self: Box<Self>, remains: Remains) -> Ended<B>;
}

impl<A: Send, B, F: FnOnce(A) -> B + Send> Mapped<B> for (Held<A>, F) {
    fn surrender(&mut self) -> Box<dyn Send> {
        self.0.surrender()
    }

    fn conclude(self: Box<Self>, remains: Remains) -> Ended<B> {
        let (value, result) = self.0.conclude(remains);
        (value.map(self.1), result)
    }
}

impl<B> Held<B> {
    fn surrender(&mut self) -> Box<dyn Send> {
        match self {
            Self::Buffers(buffers, surrender) => surrender(buffers.get_mut()),
            Self::Program(_) | Self::Mail(_) => Box::new(()),
            Self::Mapped(mapped) => mapped.surrender(),
        }
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn conclude(self, remains: Remains) -> Ended<B> {
        match self {
            Self::Buffers(buffers, _) => (Some(buffers.into_inner()), Ok(())),
            Self::Program(conclusion) => conclusion(remains.program),
            Self::Mail(conclusion) => conclusion(remains),
            Self::Mapped(mapped) => mapped.conclude(remains),
        }
    }
}

// The buffers' addresses survive a move.
impl<B> Unpin for Op<B> {}

impl<B> Op<B> {
    #[inline]
    pub(super) fn new(
        driver: Handle,
        started: Result<(OpKey, bool), Error>,
        held: Held<B>,
    ) -> Self {
        let may_be_sprint = matches!(started, Ok((_, true)));
        Self {
            driver,
            key: started.map(|(key, _)| key),
            held: Some(held),
            may_be_sprint,
            spoil: None,
        }
    }

    /// Shows `use_it` the operation's mail, if the engine has that just now.
    pub(crate) fn with_mail<R>(&self, use_it: impl FnOnce(&mut Mail) -> R) -> Option<R> {
        self.driver.with_mail(self.live_key()?, use_it)
    }

    /// The same operation with another result. After a refused wait, `convert` gets empty buffers.
    pub(crate) fn map<C>(mut self, convert: impl FnOnce(B) -> C + Send + 'static) -> Op<C>
    where
        B: Send + 'static,
    {
        let held = self.held.take().map(|held| Held::Mapped(Box::new((held, convert))));
        let (driver, key) = (self.driver.clone(), self.key.clone());
        Op { driver, key, held, may_be_sprint: self.may_be_sprint, spoil: None }
    }

    pub(crate) fn on_failure(mut self, spoil: fn(&mut B)) -> Self {
        self.spoil = Some(spoil);
        self
    }

    pub(super) fn driver(&self) -> &Handle {
        &self.driver
    }

    /// The key of an operation that the engine still knows.
    #[inline]
    pub(super) fn live_key(&self) -> Option<OpKey> {
        self.key.as_ref().ok().copied().filter(|_| self.held.is_some())
    }

    /// Advances the engine a little, and returns whether [`wait`](Self::wait) would return at once.
    pub fn is_done(&self) -> bool {
        self.live_key().is_none_or(|key| self.driver.test(key))
    }

    /// Blocks until the operation ends.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn wait(mut self) -> Result<B, Error> {
        success(self.wait_for_result())
    }

    /// Blocks for at most `timeout`, and returns whether [`wait`](Self::wait) would return at once.
    #[must_use]
    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        self.live_key().is_none_or(|key| self.driver.wait_timeout(key, timeout))
    }

    /// The operation's schedule and the state of each step, unless the call was refused outright or
    /// the result has been taken.
    pub fn status(&self) -> Option<Status> {
        self.live_key().and_then(|key| self.driver.status(key))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(super) fn wait_for_result(&mut self) -> Ended<B> {
        self.finish_sprint().unwrap_or_else(|| self.wait_in_full())
    }

    /// The result of a short call whose peers are prompt.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn finish_sprint(&mut self) -> Option<Ended<B>> {
        let &Ok(key) = &self.key else { return None };
        if !std::mem::take(&mut self.may_be_sprint) || self.held.is_none() {
            return None;
        }
        let mail = self.driver.finish_sprint(key)?;
        Some(self.held.take()?.conclude(Remains { program: None, mail }))
    }

    #[inline(never)]
    fn wait_in_full(&mut self) -> Ended<B> {
        let outcome = self.live_key().map(|key| self.driver.wait(key));
        self.conclude(outcome)
    }

    pub(crate) fn poll_result(&mut self, waker: &Waker) -> Poll<Ended<B>> {
        if let Some(result) = self.finish_sprint() {
            return Poll::Ready(result);
        }
        let outcome = match self.live_key() {
            Some(key) => {
                let ended = std::task::ready!(self.driver.poll_until(key, None, waker));
                Some(ended.map(|_| self.driver.collect(key)))
            }
            None => None,
        };
        Poll::Ready(self.conclude(outcome))
    }

    pub(super) fn deadline_after(&self, timeout: Duration) -> Duration {
        self.driver.deadline_after(timeout)
    }

    /// Whether a wait would now return, once that is so or the deadline has passed.
    pub(super) fn poll_done(&self, deadline: Duration, waker: &Waker) -> Poll<bool> {
        let Some(key) = self.live_key() else { return Poll::Ready(true) };
        self.driver.poll_until(key, Some(deadline), waker).map(|ended| ended.unwrap_or(true))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn conclude(&mut self, outcome: Option<Result<Option<Outcome>, Error>>) -> Ended<B> {
        let Outcome { result, remains } = match outcome {
            Some(Ok(Some(outcome))) => outcome,
            Some(Ok(None)) => Outcome { result: Err(already_taken()), remains: Remains::default() },
            Some(Err(refusal)) => {
                self.detach();
                Outcome { result: Err(refusal), remains: Remains::default() }
            }
            None => Outcome { result: self.key.clone().map(drop), remains: Remains::default() },
        };
        let Some(held) = self.held.take() else { return (None, Err(already_taken())) };
        let (mut value, concluded) = held.conclude(remains);
        if let (Err(_), Some(value), Some(spoil)) = (&result, &mut value, self.spoil) {
            spoil(value);
        }
        (value, result.and(concluded))
    }

    /// Leaves a live operation, and its memory, to the engine.
    #[cold]
    fn detach(&mut self) {
        let Some(key) = self.live_key() else { return };
        let kept = self.held.as_mut().map_or_else(|| Box::new(()) as _, Held::surrender);
        self.key = Err(already_taken());
        self.driver.detach(key, kept);
    }
}

#[inline(always)]
pub(super) fn success<B>((value, result): Ended<B>) -> Result<B, Error> {
    result.and_then(|()| value.ok_or_else(already_taken))
}

fn already_taken() -> Error {
    Error::argument("the operation's result has already been taken")
}

impl<B> Drop for Op<B> {
    #[inline]
    fn drop(&mut self) {
        if self.held.is_none() {
            return;
        }
        match &self.key {
            Ok(_) => self.detach(),
            Err(refusal) => self.driver.report_unreceived(refusal.clone()),
        }
    }
}

impl<B> fmt::Debug for Op<B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.status() {
            Some(status) => write!(f, "Op({status})"),
            None => f.write_str("Op(not running)"),
        }
    }
}
