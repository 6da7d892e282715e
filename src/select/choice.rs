//! An algorithm, and why it was chosen.

use std::fmt;

use super::Rules;
use crate::algorithms::{Algorithm, Collective, PlanError};

/// The algorithm for a call. It displays as its name and the rule or override that chose it.
#[derive(Clone, Debug)]
pub struct Choice {
    pub(super) algorithm: &'static Algorithm,
    pub(super) reason: Reason,
}

#[derive(Clone, Debug)]
pub(super) enum Reason {
    Forced(Override),
    Rule {
        rules: Rules,
        index: usize,
        /// The user's set, if it did not cover the call.
        uncovered: Option<Rules>,
        passed_over: Vec<PassedOver>,
    },
}

/// What forced an algorithm.
#[derive(Clone, Copy, Debug)]
pub(super) enum Override {
    Call,
    Code,
    Environment(Collective),
}

/// A rule that matched, but whose algorithm cannot do the call.
#[derive(Clone, Debug)]
pub(super) struct PassedOver {
    pub(super) rules: Rules,
    pub(super) line: usize,
    pub(super) cause: PlanError,
}

impl Choice {
    /// The algorithm.
    pub fn algorithm(&self) -> &'static Algorithm {
        self.algorithm
    }
}

/// The environment variable that forces an algorithm for `collective`.
pub(super) fn variable(collective: Collective) -> String {
    format!("COLLECTA_{}", collective.name().to_uppercase())
}

impl fmt::Display for Override {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Call => f.write_str("for this call"),
            Self::Code => f.write_str("in the selector"),
            Self::Environment(collective) => write!(f, "by {}", variable(collective)),
        }
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}, ", self.algorithm.name())?;
        match &self.reason {
            Reason::Forced(by) => write!(f, "forced {by}"),
            Reason::Rule { rules, index, uncovered, passed_over } => {
                let rule = &rules.of(self.algorithm.collective())[*index];
                write!(f, "by the rule at {}:{}", rules.name(), rule.line)?;
                match rule.written_conditions().as_slice() {
                    [] => f.write_str(" (no conditions)")?,
                    conditions => write!(f, " ({})", conditions.join(", "))?,
                }
                if let Some(uncovered) = uncovered {
                    write!(f, "; no rule in {} covers this call", uncovered.name())?;
                }
                for PassedOver { rules, line, cause } in passed_over {
                    write!(f, "; passed over {}:{line} because {cause}", rules.name())?;
                }
                Ok(())
            }
        }
    }
}
