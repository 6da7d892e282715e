//! Proves that schedules are safe to run and compute their collective.
//!
//! Once no rank has a race, every order of execution gives the same result. So it is enough to
//! find one order that needs no buffering, and to follow the data through it.

mod barrier;
mod budget;
mod flow;
mod goal;
mod local;
mod memory;
mod messages;
mod order;
mod outcome;
mod proof;
mod reach;
mod terms;

pub(crate) use local::check_local;
pub use proof::{Claim, Proof};

use self::flow::DataFlow;
use self::goal::Goal;
use self::messages::Messages;
use super::Fault;
use crate::algorithms::{Collective, Problem};
use crate::schedule::Schedule;

/// Proves, without data, that `schedules` are safe to run and solve `problem`.
///
/// `schedules` are those of all ranks, in rank order, and `problem` holds the counts of all ranks.
/// [`Claim`] lists what is proved. Time and memory do not depend on the length of the buffers.
///
/// ```
/// use collecta::algorithms::{Collective, Problem};
/// use collecta::analysis::verify;
/// use collecta::schedule::Builder;
///
/// // Each rank puts its own data on the left.
/// let schedules = [0, 1].map(|rank| {
///     let mut builder = Builder::new(rank, 2).element_size(8);
///     let (mine, theirs) = (builder.output(32), builder.scratch(32));
///     builder.send(1 - rank, mine);
///     builder.recv(1 - rank, theirs);
///     builder.reduce(mine, theirs, mine);
///     builder.finish()
/// });
/// let problem = Problem::new(Collective::Allreduce, 2).element_size(8).count(4);
/// let fault = verify(&problem.commutative(false), &schedules).unwrap_err();
/// assert!(fault.to_string().contains("combines ranks 1, 0, which is not rank order"));
/// ```
///
/// # Errors
///
/// The first [`Fault`] found.
pub fn verify(problem: &Problem, schedules: &[Schedule]) -> Result<Proof, Fault> {
    prove(Some(problem), schedules)
}

/// Proves all that [`verify`] does except the result, for schedules that solve no [`Problem`].
///
/// Each output is taken to hold data from the start, as it does in an in-place call.
///
/// # Errors
///
/// The first [`Fault`] found.
pub fn verify_safety(schedules: &[Schedule]) -> Result<Proof, Fault> {
    prove(None, schedules)
}

fn prove(problem: Option<&Problem>, schedules: &[Schedule]) -> Result<Proof, Fault> {
    schedules.iter().try_for_each(check_local)?;
    let messages = Messages::check(schedules)?;
    let goal = problem.map(|problem| Goal::new(problem, schedules)).transpose()?;
    let order = order::without_buffering(&messages)?;
    let flow = DataFlow::follow(&messages, &order, goal.as_ref())?;
    let mut proof = Proof::of_safety(&messages);
    if let Some(goal) = &goal {
        if goal.problem.collective == Collective::Barrier {
            barrier::check(&messages, &order)?;
            proof.add(Claim::Synchronizes);
        } else {
            outcome::check(goal, &flow)?.into_iter().for_each(|claim| proof.add(claim));
        }
    }
    Ok(proof)
}
