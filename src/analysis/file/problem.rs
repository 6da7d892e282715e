//! The stored form of a problem. Its ranks and element size are the file's.

use serde::{Deserialize, Serialize};

use super::error::Cause;
use super::is_default;
use super::text::Text;
use crate::algorithms::{Collective, Counts, Problem, Topology};
use crate::schedule::Shape;

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object with a collective and its count")]
pub(super) struct StoredProblem {
    collective: Text<Collective>,
    #[serde(skip_serializing_if = "Option::is_none")]
    count: Option<usize>,
    #[serde(skip_serializing_if = "Option::is_none")]
    counts: Option<Vec<usize>>,
    #[serde(default, skip_serializing_if = "is_default")]
    root: usize,
    #[serde(skip_serializing_if = "Option::is_none")]
    commutative: Option<bool>,
    #[serde(default, skip_serializing_if = "is_default")]
    in_place: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    nodes: Option<Vec<usize>>,
}

fn invalid(complaint: impl std::fmt::Display) -> Cause {
    Cause::Invalid(format!("in the problem: {complaint}"))
}

pub(super) fn check_storable(problem: &Problem, shape: &Shape) -> Result<(), Cause> {
    for (what, stated, actual) in [
        ("number of ranks", problem.ranks(), shape.ranks),
        ("element size", problem.element_size, shape.element_size),
    ] {
        if stated != actual {
            return Err(invalid(format!("the {what} is {stated}, but the schedules' is {actual}")));
        }
    }
    problem.validate().map_err(invalid)?;
    match problem.counts {
        Counts::Own(_) | Counts::PerPeer { .. } => Err(invalid("it needs the counts of all ranks")),
        _ => Ok(()),
    }
}

impl StoredProblem {
    pub fn of(problem: &Problem) -> Self {
        let Problem { collective, topology, root, commutative, in_place, .. } = problem;
        let (count, counts) = match &problem.counts {
            Counts::PerRank(counts) | Counts::Matrix(counts) => (None, Some(counts.to_vec())),
            Counts::Uniform(count) => (Some(*count), None),
            Counts::Own(_) | Counts::PerPeer { .. } => unreachable!("refused by check_storable"),
        };
        let nodes = || (0..topology.ranks()).map(|rank| topology.node_of(rank)).collect();
        Self {
            collective: Text(*collective),
            count,
            counts,
            root: *root,
            commutative: (collective.reduces() || !commutative).then_some(*commutative),
            in_place: *in_place,
            nodes: (topology.nodes() > 1).then(nodes),
        }
    }

    pub fn restore(self, ranks: usize, element_size: usize) -> Result<Problem, Cause> {
        use Collective::*;
        let Text(collective) = self.collective;
        let counts = match (self.count, self.counts, collective) {
            (None, None, Barrier) => Counts::Uniform(0),
            (Some(count), None, _) => Counts::Uniform(count),
            (None, Some(counts), Alltoallv | Alltoallw) => Counts::Matrix(counts.into()),
            (None, Some(counts), _) => Counts::PerRank(counts.into()),
            _ => return Err(invalid("there must be either `count` or `counts`")),
        };
        let topology = match self.nodes {
            Some(nodes) if nodes.len() == ranks => Topology::from_labels(nodes),
            Some(_) => return Err(invalid(format!("`nodes` must list {ranks} ranks' nodes"))),
            None => Topology::one_node(ranks),
        };
        Ok(Problem::new(collective, ranks)
            .topology(topology)
            .root(self.root)
            .element_size(element_size)
            .counts(counts)
            .commutative(self.commutative.unwrap_or(true))
            .in_place(self.in_place))
    }
}
