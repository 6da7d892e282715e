//! Every function of the library for which no other file stands in, as `build.rs` lists them.
//!
//! They are passed on as they are, but [watched](crate::standby), and with their handlers
//! [deferred](crate::deferral).

use crate::library::{real, stand_in};
use crate::standby::{advance, watched};

/// Each argument is an integer or a pointer, which both travel as one word.
macro_rules! others {
    ($($name:literal($($word:ident),*) polls: $polls:literal;)*) => {stand_in! {$(
        fn $name($($word: usize),*) {
            if $polls {
                advance();
            }
            watched(|| real!($name($($word),*)))
        }
    )*}};
}

include!(concat!(env!("OUT_DIR"), "/others.rs"));
