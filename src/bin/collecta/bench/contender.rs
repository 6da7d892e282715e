//! The ways to make a call.

use std::fmt;

use collecta::algorithms::Collective::{self, *};
use collecta::{Comm, Rank};
use serde::Serialize;

use super::work::Work;

#[derive(Clone)]
pub struct Contender {
    pub caller: Caller,
    pub form: Form,
    /// What is done between the start of each call and its wait.
    pub work: Option<Work>,
}

#[derive(Clone)]
pub enum Caller {
    Ours(Comm),
    /// Ours, ended by `block_on` in place of `wait`.
    Awaited(Comm),
    Library(Completion),
}

/// How a call of the library ends.
#[derive(Clone, Copy, PartialEq)]
pub enum Completion {
    Blocking,
    Wait,
    /// `MPI_Wait` may spin, which starves the peers when ranks outnumber cores.
    TestAndYield,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Form {
    OutOfPlace,
    InPlace,
}

/// The root alternates, so that no rank can run ahead of the others.
#[inline]
pub fn root_of(call: usize) -> Rank {
    (call % 2) as Rank
}

impl Caller {
    /// One contender for each form that this caller has of `collective`, the plainest first.
    pub fn forms(self, collective: Collective) -> impl Iterator<Item = Contender> {
        let forms: &[Form] = match (collective, &self) {
            (Barrier | Broadcast, _) => &[Form::InPlace],
            (_, Self::Ours(_) | Self::Awaited(_)) if collective.has_one_buffer() => {
                &[Form::InPlace]
            }
            _ => &[Form::OutOfPlace, Form::InPlace],
        };
        forms.iter().map(move |&form| Contender { caller: self.clone(), form, work: None })
    }
}

impl fmt::Display for Form {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if *self == Self::InPlace { "in place" } else { "out of place" })
    }
}

impl fmt::Display for Caller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ours(_) => "collecta",
            Self::Awaited(_) => "collecta, awaited",
            Self::Library(Completion::Blocking) => "MPI blocking",
            Self::Library(Completion::Wait) => "MPI nonblocking, waited for",
            Self::Library(Completion::TestAndYield) => "MPI nonblocking, tested",
        })
    }
}
