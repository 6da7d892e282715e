//! What is measured: a collective at a size.

use std::fmt;

use bytesize::ByteSize;
use collecta::algorithms::Collective::{self, *};
use collecta::algorithms::{PlanError, Problem};
use serde::Serialize;

use super::Job;
use crate::{Result, units};

pub const ELEMENT: usize = size_of::<f64>();
/// The library's counts and displacements are `int`s.
const LARGEST_BUFFER: usize = i32::MAX as usize;

#[derive(Clone, Copy, Serialize)]
pub struct Case {
    pub collective: Collective,
    /// The bytes that were asked for.
    pub size: usize,
    /// The elements in each block, or in the only buffer.
    pub count: usize,
    #[serde(skip)]
    pub ranks: usize,
}

/// A word of the command line that names collectives.
#[derive(Clone, Copy)]
pub enum Named {
    All,
    One(Collective),
}

impl Named {
    pub fn parse(text: &str) -> std::result::Result<Self, PlanError> {
        if text.eq_ignore_ascii_case("all") { Ok(Self::All) } else { text.parse().map(Self::One) }
    }

    /// Each collective once, in the order given.
    pub fn collectives(names: &[Self]) -> Vec<Collective> {
        let mut collectives = Vec::new();
        for name in names {
            let named = match name {
                Self::All => Collective::ALL,
                Self::One(collective) => std::slice::from_ref(collective),
            };
            for collective in named {
                if !collectives.contains(collective) {
                    collectives.push(*collective);
                }
            }
        }
        collectives
    }
}

/// A size that is a whole number of elements.
pub fn parse_size(text: &str) -> std::result::Result<usize, String> {
    match units::size(text)? {
        size if size > 0 && size.is_multiple_of(ELEMENT) => Ok(size),
        _ => Err(format!("the elements are f64, so a size is a positive multiple of {ELEMENT}")),
    }
}

/// A size as the tables and the plot write it.
pub fn size_label(size: usize) -> String {
    let short = ByteSize(size as u64).to_string().replace(".0 ", " ");
    // Rounding would give two sizes one label.
    if units::size(&short) == Ok(size) { short } else { format!("{size} B") }
}

impl Case {
    /// Each collective at each size, ascending. A size is that of all blocks if `total`.
    pub fn grid(
        job: &Job,
        collectives: &[Collective],
        sizes: &[usize],
        total: bool,
    ) -> Result<Vec<Self>> {
        let mut sizes = sizes.to_vec();
        sizes.sort_unstable();
        sizes.dedup();
        let of = |&collective: &Collective| {
            let sizes = if collective == Barrier { &[0] } else { &sizes[..] };
            sizes.iter().map(move |&size| Self::new(collective, size, job.ranks(), total))
        };
        let mut cases = collectives.iter().flat_map(of).collect::<Result<Vec<_>>>()?;
        // From 128 ranks up, the default sizes include some.
        let oversized = Vec::from_iter(cases.extract_if(.., |case| case.is_oversized()));
        for case in oversized {
            let complaint =
                format!("{case} on {} ranks needs a buffer of 2 GiB or more", case.ranks);
            if cases.iter().all(|kept| kept.collective != case.collective) {
                return Err(complaint.into());
            } else if job.rank() == 0 {
                eprintln!("left out: {complaint}");
            }
        }
        Ok(cases)
    }

    fn new(collective: Collective, size: usize, ranks: usize, total: bool) -> Result<Self> {
        let mut case = Self { collective, size, count: size / ELEMENT, ranks };
        if total {
            case.count /= case.blocks();
        }
        if case.count == 0 && collective != Barrier {
            return Err(format!("{case} is less than an f64 for each of {ranks} ranks").into());
        }
        Ok(case)
    }

    fn is_oversized(self) -> bool {
        (self.count * ELEMENT).saturating_mul(self.blocks()) > LARGEST_BUFFER
    }

    /// The blocks in the larger buffer.
    fn blocks(self) -> usize {
        if self.collective.has_one_buffer() { 1 } else { self.ranks }
    }

    /// The elements in the send buffer and in the receive buffer.
    pub fn lengths(self) -> (usize, usize) {
        let all = self.count * self.blocks();
        match self.collective {
            Gather | Gatherv | Allgather | Allgatherv => (self.count, all),
            Scatter | Scatterv | ReduceScatter | ReduceScatterBlock => (all, self.count),
            _ => (all, all),
        }
    }

    pub fn problem(self, job: &Job) -> Problem {
        Problem::new(self.collective, self.ranks)
            .topology(job.comm.topology().clone())
            .element_size(ELEMENT)
            .count(self.count)
    }

    /// The seconds that links of `rate` bytes per second need, one link to each rank.
    pub fn link_limit(self, rate: f64) -> Option<f64> {
        let remote = (self.ranks - 1) as f64 / self.ranks as f64;
        let share = match self.collective {
            Barrier => return None,
            Allreduce => 2.0 * remote,
            collective if collective.has_one_buffer() => 1.0,
            _ => remote,
        };
        Some(share * (self.count * self.blocks() * ELEMENT) as f64 / rate)
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} of {}", self.collective, size_label(self.size))
    }
}
