//! The list of all algorithms.

use super::Collective::*;
use super::*;

/// Every algorithm, grouped by collective.
pub fn catalogue() -> &'static [Algorithm] {
    CATALOGUE
}

static CATALOGUE: &[Algorithm] = &[
    Algorithm::new(Barrier, &barrier::dissemination::RECIPE),
    Algorithm::new(Broadcast, &broadcast::binomial::RECIPE),
    Algorithm::new(Alltoall, &alltoall::shuffle::RECIPE),
    Algorithm::new(Allreduce, &allreduce::recursive_doubling::RECIPE),
    Algorithm::new(Allreduce, &allreduce::recursive_exchange::RECIPE),
];
