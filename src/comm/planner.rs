//! The catalogue's schedules as stages of a program.

use std::hash::Hash;

use super::{Comm, Engine};
use crate::Error;
use crate::algorithms::{Collective, Problem, Topology};
use crate::engine::{Agreement, Stage};
use crate::schedule::Builder;

/// What a program needs of its communicator. Unlike a `Comm`, it does not keep that open.
pub(super) struct Planner {
    pub engine: Engine,
    pub rank: usize,
    topology: Topology,
}

impl Planner {
    pub fn new(comm: &Comm) -> Self {
        let (engine, topology) = (comm.engine().clone(), comm.topology().clone());
        Self { engine, rank: comm.group().rank, topology }
    }

    pub fn ranks(&self) -> usize {
        self.topology.ranks()
    }

    pub fn builder(&self) -> Builder {
        Builder::new(self.rank, self.ranks())
    }

    /// A problem of no elements yet.
    pub fn problem<T>(&self, collective: Collective) -> Problem {
        Problem::new(collective, self.ranks())
            .topology(self.topology.clone())
            .element_size(size_of::<T>())
    }

    /// A stage, with no buffers yet, by the algorithm that the rules pick. All ranks must have equal
    /// `facts`.
    pub fn stage(&self, problem: &Problem, facts: impl Hash) -> Result<Stage<'static>, Error> {
        let choice = self.engine.selector().choose(problem, None);
        let algorithm = choice.map_err(Error::argument)?.algorithm();
        Ok(Stage {
            agreement: Agreement {
                algorithm: Some(algorithm.name()),
                ..Agreement::on((algorithm, facts))
            },
            ..Stage::new(algorithm.build(problem, self.rank).map_err(Error::argument)?)
        })
    }
}

impl Comm {
    /// Checks a call on elements of type `T` that is not in the catalogue.
    pub(super) fn check_uncatalogued<T>(&self) -> Result<(), Error> {
        match &self.algorithm {
            Some(forced) => Err(Error::argument(format_args!(
                "the algorithm {:?} is forced, but this call has no algorithms",
                forced.name()
            ))),
            None if size_of::<T>() == 0 => Err(Error::argument("the element type has no size")),
            None => Ok(()),
        }
    }
}
