//! From a problem to the schedule that the engine runs, as a call or as a stage of a program.

use std::hash::Hash;

use super::communicator::{Comm, Forced};
use super::engine::Engine;
use crate::Error;
use crate::algorithms::{Collective, Problem, Topology};
use crate::engine::{Agreement, Blueprint, Stage};
use crate::schedule::Builder;

/// What a program needs of its communicator. Unlike a `Comm`, it does not keep that open.
pub(crate) struct Planner {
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
        let Blueprint { schedule, agreement, .. } =
            plan(&self.engine, problem, self.rank, None, facts)?;
        // The size of a stage is not the caller's, so an error should not name it.
        Ok(Stage { agreement: Agreement { size: None, ..agreement }, ..Stage::new(schedule) })
    }
}

/// The schedule of `rank`, by the `forced` algorithm or else the one that the rules pick.
fn plan(
    engine: &Engine,
    problem: &Problem,
    rank: usize,
    forced: Option<&str>,
    facts: impl Hash,
) -> Result<Blueprint, Error> {
    let algorithm = engine.selector().choose(problem, forced).map_err(Error::argument)?.algorithm();
    Ok(Blueprint {
        schedule: algorithm.build(problem, rank).map_err(Error::argument)?,
        agreement: Agreement {
            algorithm: Some(algorithm.name()),
            size: problem.agreed_size(),
            ..Agreement::on((algorithm, problem.root, problem.element_size, facts))
        },
        lone_operand: match problem.collective {
            Collective::Scan => rank == 0,
            Collective::Exscan => rank == 1,
            _ => problem.ranks() == 1,
        },
    })
}

impl Comm {
    /// This rank's schedule for a call of the catalogue. All ranks must have equal `facts`.
    pub(super) fn plan(&self, problem: &Problem, facts: impl Hash) -> Result<Blueprint, Error> {
        plan(self.engine(), problem, self.group().rank, self.forced().map(Forced::name), facts)
    }

    /// Checks a call that is not in the catalogue.
    pub(crate) fn check_unforced(&self) -> Result<(), Error> {
        self.forced().map_or(Ok(()), |forced| {
            Err(Error::argument(format_args!(
                "the algorithm {:?} cannot be forced, because this call has no algorithms",
                forced.name()
            )))
        })
    }
}

#[inline]
pub(crate) fn check_element<T>() -> Result<(), Error> {
    if size_of::<T>() == 0 { Err(Error::argument("the element type has no size")) } else { Ok(()) }
}
