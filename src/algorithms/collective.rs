//! The kinds of collective.

use std::fmt;

use serde::{Deserialize, Serialize};

macro_rules! collectives {
    ($($(#[$doc:meta])* $variant:ident = $name:literal,)*) => {
        /// A collective of the catalogue, named as in MPI.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        #[non_exhaustive]
        pub enum Collective {
            $($(#[$doc])* #[serde(rename = $name)] $variant,)*
        }

        impl Collective {
            /// Every collective.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name of its method on `Comm`.
            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)*
                }
            }
        }
    };
}

collectives! {
    /// No rank finishes before all have started.
    Barrier = "barrier",
    /// The root's buffer goes to every rank.
    Broadcast = "broadcast",
    /// One block from each rank goes to the root.
    Gather = "gather",
    /// A gather of blocks whose counts only the root knows.
    Gatherv = "gatherv",
    /// One block of the root's goes to each rank.
    Scatter = "scatter",
    /// A scatter of blocks whose counts only the root knows.
    Scatterv = "scatterv",
    /// One block from each rank goes to every rank.
    Allgather = "allgather",
    /// An allgather with a count for each rank.
    Allgatherv = "allgatherv",
    /// Each rank has a block for each rank.
    Alltoall = "alltoall",
    /// An alltoall with a count for each pair.
    Alltoallv = "alltoallv",
    /// An alltoall with a layout for each pair.
    Alltoallw = "alltoallw",
    /// All ranks' buffers are combined at the root.
    Reduce = "reduce",
    /// All ranks' buffers are combined on every rank.
    Allreduce = "allreduce",
    /// All ranks' buffers are combined, and each rank gets a block with its own count.
    ReduceScatter = "reduce_scatter",
    /// A reduce-scatter of equal blocks.
    ReduceScatterBlock = "reduce_scatter_block",
    /// Each rank gets the combination of the ranks up to and including itself.
    Scan = "scan",
    /// Each rank gets the combination of the ranks before itself.
    Exscan = "exscan",
}

impl Collective {
    /// Whether one rank has a special part.
    pub fn has_root(self) -> bool {
        use Collective::*;
        matches!(self, Broadcast | Gather | Gatherv | Scatter | Scatterv | Reduce)
    }

    /// Whether it applies an operator.
    pub fn reduces(self) -> bool {
        use Collective::*;
        matches!(self, Reduce | Allreduce | ReduceScatter | ReduceScatterBlock | Scan | Exscan)
    }

    /// Whether it works on one buffer, which holds the input first and the result afterwards.
    pub fn has_one_buffer(self) -> bool {
        use Collective::*;
        matches!(self, Broadcast | Reduce | Allreduce | Scan | Exscan)
    }
}

impl fmt::Display for Collective {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}
