//! Rules that pick an algorithm for each call.
//!
//! A [`Selector`] holds a set of [`Rules`] and any algorithms that are forced. It looks only at what
//! every rank knows alike, so all ranks make the same [`Choice`].
//!
//! ```
//! use collecta::algorithms::{Collective, Problem};
//! use collecta::select::{Rules, Selector};
//!
//! let problem = Problem::new(Collective::Broadcast, 9).count(1 << 20);
//! let choice = Selector::new(Rules::mpich()).choose(&problem, None)?;
//! assert_eq!(choice.algorithm().name(), "scatter-ring-allgather");
//! println!("{choice}");
//! # Ok::<(), collecta::select::SelectError>(())
//! ```

mod choice;
mod condition;
mod error;
mod file;
mod rule;
mod rules;
mod selector;

pub use choice::Choice;
pub use error::SelectError;
pub use rule::Rule;
pub use rules::Rules;
pub use selector::Selector;
