//! A plain sequential model of every collective, and a driver that holds a `Comm` to it. A test
//! binary includes it with `#[path = "../support/model/mod.rs"] mod model;`.
//!
//! ```ignore
//! let case = Case { count: 5, root: 1, ..Case::new(Collective::Gather, comm.size() as usize) };
//! case.run(&comm).unwrap();        // A wrong result panics; an error is returned.
//! let running = case.start(&comm); // To await, test, drop or forget.
//! ```

#![allow(dead_code, unused_imports, reason = "each test binary uses a part")]

mod arrangement;
mod driver;
mod sequential;

use collecta::algorithms::{Algorithm, Collective};

pub use driver::Running;
pub use sequential::compose;

/// One call of a collective on `u64` elements, the same on every rank.
#[derive(Clone, Copy, Debug)]
pub struct Case {
    pub collective: Collective,
    /// `None` leaves it to the rules.
    pub algorithm: Option<&'static Algorithm>,
    pub ranks: usize,
    pub root: usize,
    /// The elements of the only buffer, or of one block.
    pub count: usize,
    /// Whether the blocks differ, and some are empty, where the collective allows that.
    pub uneven: bool,
    /// Ignored where the collective has one buffer.
    pub in_place: bool,
    pub operator: Operator,
    pub buffers: Buffers,
    /// Varies the data, so that one call's cannot pass for another's.
    pub salt: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    Sum,
    /// The sum again, as a user's commutative closure.
    Closure,
    /// [`compose`], which does not commute.
    Ordered,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Buffers {
    Vec,
    Box,
    /// It sends from an `Arc` and receives into a `Vec`.
    Arc,
    Strided,
    Indexed,
    Subarray,
    /// Each rank has another of the above.
    Mixed,
    Loan,
    /// A strided view of a loan.
    LentView,
}

impl Operator {
    pub const ALL: &[Self] = &[Self::Sum, Self::Closure, Self::Ordered];
}

impl Buffers {
    pub const ALL: &[Self] = &[
        Self::Vec,
        Self::Box,
        Self::Arc,
        Self::Strided,
        Self::Indexed,
        Self::Subarray,
        Self::Mixed,
        Self::Loan,
        Self::LentView,
    ];
    /// Those that need no scope, as [`Case::start`] requires.
    pub const OWNED: &[Self] = Self::ALL.split_at(7).0;

    fn on(self, rank: usize) -> Self {
        if self == Self::Mixed { Self::ALL[rank % 6] } else { self }
    }
}

impl Case {
    /// Three elements in a `Vec`, with root 0 and a sum.
    pub fn new(collective: Collective, ranks: usize) -> Self {
        Self {
            collective,
            algorithm: None,
            ranks,
            root: 0,
            count: 3,
            uneven: false,
            in_place: false,
            operator: Operator::Sum,
            buffers: Buffers::Vec,
            salt: 0,
        }
    }

    /// As [`Case::new`] with this algorithm, unless it cannot run on so many ranks.
    pub fn of(algorithm: &'static Algorithm, ranks: usize) -> Option<Self> {
        let fits = !algorithm.restrictions().power_of_two || ranks.is_power_of_two();
        fits.then(|| Self {
            algorithm: Some(algorithm),
            ..Self::new(algorithm.collective(), ranks)
        })
    }

    /// Any algorithm that fits or none, with any root and options, and at most `most` elements.
    pub fn random(random: &mut fastrand::Rng, ranks: usize, most: usize) -> Self {
        let collective = *random.choice(Collective::ALL).unwrap();
        let forced = Algorithm::of(collective).filter_map(|algorithm| Self::of(algorithm, ranks));
        let choices = Vec::from_iter(forced.chain([Self::new(collective, ranks)]));
        let (root, longest) =
            (random.usize(..ranks), if random.bool() { most } else { most.min(4) });
        Self { root, count: random.usize(..=longest), ..random.choice(choices).unwrap() }
            .shuffled(random)
    }

    /// The same algorithm, root and count, with any owned buffers and whatever else it allows.
    pub fn shuffled(self, random: &mut fastrand::Rng) -> Self {
        let restrictions = self.algorithm.map(Algorithm::restrictions);
        let operators = if restrictions.is_some_and(|needs| needs.commutative) { 2 } else { 3 };
        Self {
            uneven: random.bool() && !restrictions.is_some_and(|needs| needs.equal_blocks),
            in_place: random.bool(),
            operator: Operator::ALL[random.usize(..operators)],
            buffers: *random.choice(Buffers::OWNED).unwrap(),
            salt: random.u64(..),
            ..self
        }
    }

    /// This case at every root that its collective has.
    pub fn at_every_root(self) -> impl Iterator<Item = Self> {
        let roots = if self.collective.has_root() { self.ranks } else { 1 };
        (0..roots).map(move |root| Self { root, ..self })
    }
}
