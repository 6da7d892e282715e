//! Every function of the library for which no other file stands in, as `build.rs` lists them.
//!
//! They are passed on as they are, but [watched](crate::standby), and with their handlers
//! [deferred](crate::deferral).

use crate::library::{bare, stand_in};
use crate::standby::watched;

/// Each argument is an integer or a pointer, which both travel as one word.
macro_rules! others {
    ($($name:literal($($word:ident),*);)*) => {stand_in! {$(
        fn $name($($word: usize),*) {
            watched(|| bare!($name($($word),*)))
        }
    )*}};
}

include!(concat!(env!("OUT_DIR"), "/others.rs"));
