//! A flag that would change nothing is an error, or its user would trust an answer to another question.

use crate::Result;

/// A flag's name, and whether it was given.
pub type Flag = (&'static str, bool);

/// Fails on the first of `flags` that was given. `why` says why it would be ignored.
pub fn refuse(flags: &[Flag], why: &str) -> Result {
    match flags.iter().find(|&&(_, given)| given) {
        Some((name, _)) => Err(format!("{why}; leave out {name}").into()),
        None => Ok(()),
    }
}
