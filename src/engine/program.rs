//! Operations that decide their later steps from the data of their earlier ones.

use std::any::Any;
use std::mem::MaybeUninit;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use super::call::{Call, identity};
use super::group::Group;
use super::mail::Mail;
use super::plan::{Blueprint, Extent, Lengths, Plan, PlanCache, PlanKey, PlanRequest};
use super::settings::Limits;
use crate::Error;
use crate::op::Kernel;
use crate::schedule::{Packing, Schedule, StepId};

/// An operation that runs as one schedule after another, over memory that it owns.
///
/// Two ranks that talk must do so in stages of the same number. The engine calls this outside its
/// lock, and keeps the program untouched while a stage borrows from it.
pub(crate) trait Program: Any + Send {
    /// The next stage, once the last has completed; `None` completes the operation, and an error
    /// fails it on every rank.
    fn next_stage(&mut self, stager: &mut Stager<'_>) -> Result<Option<Stage<'_>>, Error>;

    /// Runs a [`Callback::User`](crate::schedule::Callback::User) step. Only a stage on the caller's
    /// buffers may have one, since any other borrows from the program.
    fn call_back(&mut self, _context: &mut CallbackContext<'_>) -> Result<(), Error> {
        Err(Error::argument("the schedule needs a callback"))
    }
}

/// One schedule of a [`Program`], and its buffers. A [`Stager`] makes it with none.
pub(crate) struct Stage<'a> {
    pub plan: StagePlan,
    pub input: &'a [u8],
    pub output: &'a mut [u8],
    /// In place of `output`, for a schedule that writes all of it before it reads any.
    pub fresh_output: &'a mut [MaybeUninit<u8>],
    pub operator: Option<Kernel>,
    /// Whether it runs on the buffers and the operator of the call, in place of all the above.
    pub on_callers_buffers: bool,
}

pub(crate) struct StagePlan(pub(super) Arc<Plan>);

/// The plans of all communicators' recent stages. Programs use it outside the engine's lock.
pub(super) struct StagePlans {
    cache: Mutex<PlanCache>,
    limits: Limits,
}

impl StagePlans {
    pub fn new(limits: Limits) -> Self {
        Self { cache: Mutex::default(), limits }
    }

    fn cache(&self) -> MutexGuard<'_, PlanCache> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Turns a program's schedules into stages.
pub(crate) struct Stager<'a> {
    pub(super) plans: &'a StagePlans,
    pub(super) context: u64,
    pub(super) call: &'a Call,
    pub(super) packing: Packing,
    pub(super) group: &'a Group,
    pub(super) mail: Option<&'a mut Mail>,
}

impl Stager<'_> {
    /// The mail that the operation was started with.
    pub fn mail(&mut self) -> Result<&mut Mail, Error> {
        self.mail.as_deref_mut().ok_or_else(|| Error::argument("the operation has no mail"))
    }

    /// A stage that is not worth keeping.
    pub fn once(&self, blueprint: Blueprint) -> Result<Stage<'static>, Error> {
        Ok(stage(Arc::new(Plan::compile(blueprint, self.call, self.packing, self.group)?)))
    }

    /// A stage whose plan is kept. With the call and the extent, `facts` must decide what `draw` gives.
    pub fn kept(
        &self,
        facts: impl std::hash::Hash,
        extent: Extent<'_>,
        draw: impl Fn(&Extent<'_>) -> Result<Blueprint, Error>,
    ) -> Result<Stage<'static>, Error> {
        let mail = self.mail.as_deref().filter(|_| extent.lengths == Lengths::OfMail);
        let lists = mail.map_or(extent.lists, |mail| mail.peers());
        let extent = Extent { lists, ..extent };
        let Call { kind, root, element, operator, .. } = *self.call;
        let variant = (identity((self.context, extent.element_size, facts)), extent.lists);
        let key = PlanKey::new((kind, root, element, operator), self.packing, extent.lens, variant);
        let request = PlanRequest { key, extent, outgoing: mail.map_or(&[], Mail::outgoing) };
        let mut cache = self.plans.cache();
        if let Some(plan) = cache.fit(&request).and_then(|way| cache.get(way)) {
            return Ok(stage(plan.clone()));
        }
        drop(cache);
        let setting = (self.call, self.packing, self.group);
        let plan = Arc::new(Plan::for_request((draw(&extent)?, &draw), &request, setting)?);
        self.plans.cache().insert(&request, plan.clone(), &self.plans.limits);
        Ok(stage(plan))
    }
}

fn stage(plan: Arc<Plan>) -> Stage<'static> {
    Stage {
        plan: StagePlan(plan),
        input: &[],
        output: &mut [],
        fresh_output: &mut [],
        operator: None,
        on_callers_buffers: false,
    }
}

/// What each completed receive brought, by its place in the schedule as given. A callback reads it
/// outside the engine's lock.
pub(super) type ReceivedLengths = Arc<[OnceLock<usize>]>;

pub(super) enum CallbackData<'a> {
    Shared(&'a [u8]),
    Exclusive(&'a mut [u8]),
}

/// What a user's callback can see and do.
pub struct CallbackContext<'a> {
    pub(super) id: usize,
    pub(super) data: CallbackData<'a>,
    pub(super) received: &'a [OnceLock<usize>],
    pub(crate) appended: Vec<Schedule>,
}

impl std::fmt::Debug for CallbackContext<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("CallbackContext").field("id", &self.id).finish_non_exhaustive()
    }
}

impl CallbackContext<'_> {
    /// The number that the step gave this callback.
    pub fn id(&self) -> usize {
        self.id
    }

    /// The region that the step names.
    pub fn data(&self) -> &[u8] {
        match &self.data {
            CallbackData::Shared(data) => data,
            CallbackData::Exclusive(data) => data,
        }
    }

    /// The same region, unless it lies in the send buffer.
    pub fn data_mut(&mut self) -> Option<&mut [u8]> {
        match &mut self.data {
            CallbackData::Shared(_) => None,
            CallbackData::Exclusive(data) => Some(data),
        }
    }

    /// The bytes that a receive step brought, if it has completed.
    pub fn received(&self, step: StepId) -> Option<usize> {
        self.received.get(step.0)?.get().copied()
    }

    /// Adds steps to the operation. They run after all the present ones, on the same send and
    /// receive buffers and fresh scratch. Their messages meet those of the schedule that the peer
    /// appended in the same place, counting from its first.
    pub fn append(&mut self, schedule: Schedule) {
        self.appended.push(schedule);
    }
}
