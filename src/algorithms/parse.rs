//! Collectives and link classes from their names.

use std::str::FromStr;

use super::{Collective, LinkClass, PlanError, is_spelling_of};

/// Accepts any letter case, and `-` for `_`.
impl FromStr for Collective {
    type Err = PlanError;

    fn from_str(name: &str) -> Result<Self, PlanError> {
        let found = Self::ALL.iter().find(|known| is_spelling_of(name, known.name()));
        found.copied().ok_or_else(|| PlanError::UnknownCollective(name.to_owned()))
    }
}

/// Accepts any letter case.
impl FromStr for LinkClass {
    type Err = PlanError;

    fn from_str(name: &str) -> Result<Self, PlanError> {
        let found = Self::ALL.iter().find(|known| is_spelling_of(name, known.name()));
        found.copied().ok_or_else(|| PlanError::UnknownLinkClass(name.to_owned()))
    }
}
