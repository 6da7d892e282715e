//! The checks that a rank can make alone.

use mpi::Rank;

use super::Sources;
use super::options::Options;
use crate::{Comm, Error};

pub(super) fn check(comm: &Comm, options: &Options, destinations: Vec<Rank>) -> Result<(), Error> {
    if options.max_pending == 0 {
        return Err(Error::argument("max_pending must be at least 1"));
    }
    let (me, to_itself) = (comm.rank(), destinations.contains(&comm.rank()));
    check_ranks("destination", destinations, comm.size())?;
    let Sources::Given(sources) = &options.sources else { return Ok(()) };
    check_ranks("source", sources.clone(), comm.size())?;
    Err(Error::argument(match (to_itself, sources.contains(&me)) {
        (true, false) => format!("rank {me} sends to itself, but is not among its own sources"),
        (false, true) => format!("rank {me} is among its own sources, but does not send to itself"),
        _ => return Ok(()),
    }))
}

fn check_ranks(role: &str, mut ranks: Vec<Rank>, size: Rank) -> Result<(), Error> {
    if let Some(rank) = ranks.iter().find(|rank| !(0..size).contains(rank)) {
        return Err(Error::argument(format_args!("{role} {rank} is not one of the {size} ranks")));
    }
    ranks.sort_unstable();
    match ranks.windows(2).find(|pair| pair[0] == pair[1]) {
        Some(pair) => Err(Error::argument(format_args!("{role} {} is named twice", pair[0]))),
        None => Ok(()),
    }
}

/// Checks the sources that were given against the other ranks that turn out to send.
pub(super) fn check_sources(given: &[usize], found: &[usize]) -> Result<(), Error> {
    let first_outside = |these: &[usize], those: &[usize]| {
        these.iter().copied().find(|rank| those.binary_search(rank).is_err())
    };
    Err(Error::mismatch(match (first_outside(found, given), first_outside(given, found)) {
        (Some(rank), _) => format!("rank {rank} sends to this rank, but is not among its sources"),
        (_, Some(rank)) => format!("rank {rank} is a source of this rank, but sends it nothing"),
        (None, None) => return Ok(()),
    }))
}
