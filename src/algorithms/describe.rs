//! A problem in words.

use std::fmt;

use bytesize::ByteSize;

use super::{Collective, Counts, LinkClass, Problem};

/// The most counts that are written out.
const MAX_LISTED: usize = 16;

/// As in `broadcast of 1 MiB on 6 ranks, root 0`.
impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { collective, element_size, .. } = *self;
        write!(f, "{collective}")?;
        match &self.counts {
            _ if collective == Collective::Barrier => {}
            Counts::Uniform(count) | Counts::Own(count) => {
                let size = ExactSize(count.saturating_mul(element_size) as u64);
                let each = if collective.has_one_buffer() { "" } else { " per block" };
                write!(f, " of {size}{each}")?;
            }
            Counts::PerRank(counts) | Counts::Matrix(counts) if counts.len() <= MAX_LISTED => {
                write!(f, " of {counts:?} elements")?;
            }
            _ => f.write_str(" of listed counts")?,
        }
        match (self.ranks(), self.topology.nodes()) {
            (1, _) => f.write_str(" on 1 rank")?,
            (ranks, 1) => write!(f, " on {ranks} ranks")?,
            (ranks, nodes) => write!(f, " on {ranks} ranks of {nodes} nodes")?,
        }
        let link = self.topology.link();
        let details = [
            (link != LinkClass::default()).then(|| format!("{link} link")),
            collective.has_root().then(|| format!("root {}", self.root)),
            (element_size != 1).then(|| format!("{element_size}-byte elements")),
            (collective.reduces() && !self.commutative).then(|| "ordered operator".into()),
            self.in_place.then(|| "in place".into()),
        ];
        details.into_iter().flatten().try_for_each(|detail| write!(f, ", {detail}"))
    }
}

/// A number of bytes, which displays with a unit only if that does not round it.
pub(crate) struct ExactSize(pub u64);

impl fmt::Display for ExactSize {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let short = format!("{:.0}", ByteSize(self.0));
        if short.parse() == Ok(ByteSize(self.0)) {
            f.write_str(&short)
        } else {
            write!(f, "{} B", self.0)
        }
    }
}
