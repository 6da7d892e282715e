//! Why no algorithm was chosen.

use crate::algorithms::PlanError;

/// Why rules could not be read, or an algorithm could not be chosen.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum SelectError {
    /// The name is neither a built-in set nor a file.
    #[error("no rules are named {name:?}; give default, mpich or the path of a file that exists")]
    UnknownRules {
        /// The name as given.
        name: String,
    },
    /// A rules file cannot be read as text.
    #[error("cannot read the rules in {file}: {cause}")]
    Unreadable {
        /// Its path.
        file: String,
        /// What went wrong.
        cause: String,
    },
    /// A rules file has a mistake.
    #[error("{file}:{line}: {cause}")]
    File {
        /// Its path or name.
        file: String,
        /// The line, counted from 1.
        line: usize,
        /// The mistake.
        cause: String,
    },
    /// A condition cannot be read, or tests what the ranks do not all know.
    #[error("bad condition {condition:?}: {cause}")]
    Condition {
        /// The condition as written.
        condition: String,
        /// The mistake.
        cause: String,
    },
    /// An environment variable has a bad value.
    #[error("{variable}: {cause}")]
    Environment {
        /// Its name.
        variable: String,
        /// What is wrong with the value.
        cause: Box<SelectError>,
    },
    /// The call is outside the restrictions of the algorithm that was forced.
    #[error("{cause} (forced {by})")]
    Forced {
        /// What forced it.
        by: String,
        /// The restriction.
        cause: PlanError,
    },
    /// The problem makes no sense, or its collective has no algorithm of the name given.
    #[error(transparent)]
    Plan(#[from] PlanError),
}
