//! What must be right about a job before its engine starts: the launcher, and the ranks' settings.
#![allow(unsafe_code)]

use mpi::ffi;

use super::builder::Configuration;
use crate::Error;
use crate::transport::ProcessId;
use crate::transport::mpi::{RawComm, call};

/// Another library's launcher starts many jobs of one rank, each of which would seem to work.
pub(super) fn check_launcher(size: usize) -> Result<(), Error> {
    let launchers = [("OMPI_COMM_WORLD_SIZE", "Open MPI"), ("PMI_SIZE", "MPICH")];
    let claims = launchers.into_iter().filter_map(|(variable, launcher)| {
        Some((std::env::var(variable).ok()?.parse::<usize>().ok()?, launcher))
    });
    // The least, because a true job of one rank may inherit the variable of an enclosing job.
    let Some((launched, launcher)) = claims.min().filter(|&(ranks, _)| size == 1 && ranks > 1)
    else {
        return Ok(());
    };
    let version = mpi::environment::library_version().unwrap_or_default();
    let first_phrase = version.split(['\n', ',']).next().unwrap_or_default();
    let library = first_phrase.split_whitespace().collect::<Vec<_>>().join(" ");
    Err(Error::setting(format_args!(
        "wrong launcher: a launcher for {launcher} started {launched} ranks, but this program is linked to {library} and sees only itself; \
         start it with that library's mpirun"
    )))
}

/// A setting as a number that is not negative.
type Digest = fn(&Configuration) -> i64;

/// The settings that must be alike on all ranks, and what to say if they are not.
const ALIKE: [(Digest, &str); 3] = [
    (
        |own| own.settings.check.into(),
        "checking (COLLECTA_CHECK) is on for some ranks and off for others",
    ),
    (
        |own| (own.selector.fingerprint() >> 1) as i64,
        "the ranks have different rules or forced algorithms (COLLECTA_RULES, COLLECTA_<COLLECTIVE>)",
    ),
    (|own| own.exchange_mode as i64, "the ranks have different exchange modes (COLLECTA_EXCHANGE)"),
];

/// Fails on every rank unless all have valid settings, equal where that matters.
///
/// # Safety
/// This thread must be allowed to call MPI.
pub(super) unsafe fn agree(
    me: ProcessId,
    configuration: Result<Configuration, Error>,
) -> Result<Configuration, Error> {
    const NOBODY: i64 = i64::MAX;
    let (invalid, values) = match &configuration {
        Ok(own) => (NOBODY, ALIKE.map(|(value_in, _)| value_in(own))),
        Err(_) => (me.0.into(), ALIKE.map(|_| 0)),
    };
    // One minimum gives the first invalid rank, and the least and the greatest of each value.
    let own = Vec::from_iter(values.iter().flat_map(|value| [*value, -value]).chain([invalid]));
    let mut least = vec![0_i64; own.len()];
    // SAFETY: the caller's promise; both buffers hold as many `i64`.
    unsafe {
        let world = RawComm::duplicate_world()?;
        call!(MPI_Allreduce(
            own.as_ptr().cast(),
            least.as_mut_ptr().cast(),
            own.len() as i32,
            ffi::RSMPI_INT64_T,
            ffi::RSMPI_MIN,
            world.0
        ))?;
        world.free();
    }
    let configuration = configuration?;
    if let Some(rank) = least.pop().filter(|&rank| rank != NOBODY) {
        return Err(Error::setting(format_args!(
            "rank {rank} has an invalid setting, which its own error names"
        )));
    }
    match least.chunks(2).zip(ALIKE).find(|(bounds, _)| bounds[0] != -bounds[1]) {
        Some((_, (_, complaint))) => Err(Error::setting(complaint)),
        None => Ok(configuration),
    }
}
