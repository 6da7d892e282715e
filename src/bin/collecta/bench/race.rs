//! Contenders on one case: the same memory for all, and every result checked.

use std::ops::Range;

use super::buffers::Buffers;
use super::contender::{Caller, Contender, root_of};
use super::library::Library;
use super::ours::Ours;
use super::timing::{Entrants, medians};
use super::{Case, Job};
use crate::Result;

pub struct Race<'a> {
    job: &'a Job,
    case: Case,
    contenders: &'a [Contender],
    buffers: Buffers,
    ours: Ours,
    library: Library,
}

impl<'a> Race<'a> {
    /// Each contender's seconds per call.
    pub fn times(
        job: &Job,
        case: Case,
        contenders: &[Contender],
        batches: usize,
    ) -> Result<Vec<f64>> {
        Race::checked(job, case, contenders, |race| medians(job, race, contenders.len(), batches))
    }

    /// Checks each contender before `measure`, which warms it up, and with the other root after.
    pub fn checked<T>(
        job: &'a Job,
        case: Case,
        contenders: &'a [Contender],
        measure: impl FnOnce(&mut Self) -> T,
    ) -> Result<T> {
        let buffers = job.agree(Buffers::new(case, job.rank()))?;
        let (ours, library) = (Ours::new(case), Library::new(case, job.rank()));
        let mut race = Self { job, case, contenders, buffers, ours, library };
        race.check(0)?;
        let measured = measure(&mut race);
        race.check(1)?;
        Ok(measured)
    }

    fn check(&mut self, call: usize) -> Result {
        let (case, rank, root) = (self.case, self.job.rank(), root_of(call) as usize);
        for contender @ Contender { caller, form, .. } in self.contenders {
            self.buffers.prepare(*form, root);
            self.call(contender, call..call + 1);
            self.job.agree(self.buffers.check(*form, root).map_err(|difference| {
                format!("{case} ({caller}, {form}) is wrong on rank {rank}: {difference}")
            }))?;
        }
        Ok(())
    }

    fn call(&mut self, contender: &Contender, calls: Range<usize>) {
        let buffers = &mut self.buffers;
        match &contender.caller {
            Caller::Library(completion) => self.library.run(*completion, contender, buffers, calls),
            Caller::Ours(comm) | Caller::Awaited(comm) => {
                let result = self.ours.run(comm, contender, buffers, calls);
                result.unwrap_or_else(|error| self.job.abort(error));
            }
        }
    }
}

impl Entrants for Race<'_> {
    fn prepare(&mut self) {
        self.buffers.reset();
    }

    /// A long batch of sums resets its buffers every few hundred calls, for every contender alike.
    fn run(&mut self, entrant: usize, calls: usize) {
        let stretch = self.buffers.calls_per_reset();
        for first in (0..calls).step_by(stretch) {
            if first > 0 {
                self.buffers.reset();
            }
            self.call(&self.contenders[entrant], first..calls.min(first.saturating_add(stretch)));
        }
    }
}
