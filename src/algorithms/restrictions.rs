//! What an algorithm needs of a problem.

use std::fmt;

use super::Problem;

/// The conditions under which an algorithm works. All ranks judge them alike.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Restrictions {
    /// The operator must be commutative.
    pub commutative: bool,
    /// The number of ranks must be a power of two.
    pub power_of_two: bool,
    /// Every rank's block must have the same count.
    pub equal_blocks: bool,
}

impl Restrictions {
    pub(super) const NONE: Self =
        Self { commutative: false, power_of_two: false, equal_blocks: false };
    pub(super) const COMMUTATIVE: Self = Self { commutative: true, ..Self::NONE };
    pub(super) const POWER_OF_TWO: Self = Self { power_of_two: true, ..Self::NONE };

    /// Whether every problem passes.
    pub fn is_empty(self) -> bool {
        self == Self::NONE
    }

    /// Those of the restrictions that `problem` breaks.
    pub(super) fn broken_by(self, problem: &Problem) -> Self {
        Self {
            commutative: self.commutative && !problem.commutative,
            power_of_two: self.power_of_two && !problem.ranks().is_power_of_two(),
            equal_blocks: self.equal_blocks && !problem.has_equal_blocks(),
        }
    }
}

impl fmt::Display for Restrictions {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_empty() {
            return f.pad("none");
        }
        let needs = [
            self.commutative.then_some("a commutative operator"),
            self.power_of_two.then_some("a power of two ranks"),
            self.equal_blocks.then_some("equal blocks"),
        ];
        f.pad(&needs.into_iter().flatten().collect::<Vec<_>>().join(" and "))
    }
}
