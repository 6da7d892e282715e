//! The two versions of one pattern: the same memory for both, and every result checked.

use collecta::Error;
use serde::Serialize;

use super::requests::Waiting;
use crate::Result;
use crate::bench::Job;
use crate::bench::timing::{Entrants, medians};

/// The checked calls of each contender, before its batches and again after them.
const CHECKS: usize = 3;

/// One step of a program, written twice. The data and the lengths follow from the number of the
/// call, and both versions do the same work to produce them.
pub trait Pattern {
    /// The number of forms that the hand-written version has. The fastest counts.
    const FORMS: usize = 1;

    /// Names a form by its MPI calls.
    fn form_name(&self, form: usize) -> &'static str;

    /// Comes before a checked call, for input that the call does not write itself.
    fn prepare(&mut self, _call: usize) {}

    fn ours(&mut self, call: usize) -> std::result::Result<(), Error>;

    /// An error ends the job, by the world's error handler.
    fn by_hand(&mut self, call: usize, form: usize, waiting: Waiting);

    /// Says how the result differs from that of `call`, if it does.
    fn check(&self, call: usize) -> std::result::Result<(), String>;
}

#[derive(Serialize)]
pub struct Times {
    pub ours: Time,
    pub by_hand: Time,
}

#[derive(Serialize)]
pub struct Time {
    pub seconds: f64,
    call: String,
}

#[derive(Clone, Copy)]
enum Rival {
    Ours,
    ByHand(usize, Waiting),
}

struct PatternRace<'a, P> {
    job: &'a Job,
    pattern: P,
    /// Each with its next call. So all go through the same lengths, and none starts them anew.
    contenders: Vec<(Rival, usize)>,
}

/// Times ours and the fastest hand-written form.
pub fn race<P: Pattern>(job: &Job, pattern: P, batches: usize) -> Result<Times> {
    let forms = (0..P::FORMS).flat_map(|form| Waiting::ALL.map(|way| Rival::ByHand(form, way)));
    let contenders = Vec::from_iter([Rival::Ours].into_iter().chain(forms).map(|it| (it, 0)));
    let count = contenders.len();
    let mut race = PatternRace { job, pattern, contenders };
    race.check()?;
    let seconds = medians(job, &mut race, count, batches);
    race.check()?;
    let time = |at: usize| Time { seconds: seconds[at], call: race.name(race.contenders[at].0) };
    let fastest = (1..count).min_by(|&a, &b| seconds[a].total_cmp(&seconds[b]));
    Ok(Times { ours: time(0), by_hand: time(fastest.expect("a pattern has a form")) })
}

impl<P: Pattern> PatternRace<'_, P> {
    /// No checked call has the number of an earlier one, so a result that is left over cannot pass.
    fn check(&mut self) -> Result {
        let mut call = self.contenders.iter().map(|&(_, next)| next).max().unwrap_or(0);
        for (contender, _) in self.contenders.clone() {
            for _ in 0..CHECKS {
                self.pattern.prepare(call);
                self.call(contender, call);
                self.job.agree(self.pattern.check(call).map_err(|difference| {
                    let (name, rank) = (self.name(contender), self.job.rank());
                    format!("the result of {name} is wrong on rank {rank}: {difference}")
                }))?;
                call += 1;
            }
        }
        self.contenders.iter_mut().for_each(|(_, next)| *next = call);
        Ok(())
    }

    #[inline]
    fn call(&mut self, contender: Rival, call: usize) {
        match contender {
            Rival::Ours => self.pattern.ours(call).unwrap_or_else(|error| self.job.abort(error)),
            Rival::ByHand(form, waiting) => self.pattern.by_hand(call, form, waiting),
        }
    }

    fn name(&self, contender: Rival) -> String {
        match contender {
            Rival::Ours => "collecta".into(),
            Rival::ByHand(form, waiting) => {
                format!("{}, {waiting}", self.pattern.form_name(form))
            }
        }
    }
}

impl<P: Pattern> Entrants for PatternRace<'_, P> {
    fn prepare(&mut self) {}

    fn run(&mut self, entrant: usize, calls: usize) {
        let (contender, first) = self.contenders[entrant];
        (first..first + calls).for_each(|call| self.call(contender, call));
        self.contenders[entrant].1 += calls;
    }
}
