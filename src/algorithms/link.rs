//! How fast the links between nodes are.

use std::fmt;

/// The kind of link between nodes. The classes are ordered from the fastest to the slowest.
///
/// The class decides how long transfers are cut, and rules may test it to choose among algorithms
/// that only move data. It never changes the order of a reduction, so a result has the same bits
/// under every class.
///
/// ```
/// use collecta::algorithms::{LinkClass, Topology};
///
/// let topology = Topology::blocked(8, 2).with_link("Slow".parse()?);
/// assert_eq!(topology.link(), LinkClass::Slow);
/// # Ok::<(), collecta::algorithms::PlanError>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum LinkClass {
    /// About 1 µs and 100 Gbit/s, as InfiniBand has.
    #[default]
    Fabric,
    /// Fast TCP: tens of microseconds and a system call for each message, and 1 GB/s or more.
    Ethernet,
    /// Under about 2 Gbit/s.
    Slow,
}

impl LinkClass {
    /// Every class, the fastest first.
    pub const ALL: &[Self] = &[Self::Fabric, Self::Ethernet, Self::Slow];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Fabric => "fabric",
            Self::Ethernet => "ethernet",
            Self::Slow => "slow",
        }
    }
}

impl fmt::Display for LinkClass {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
