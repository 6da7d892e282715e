//! Values that are stored as the strings that they print as.

use std::fmt::{self, Display};
use std::marker::PhantomData;
use std::str::FromStr;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use crate::algorithms::Collective;
use crate::schedule::{BufferId, Region};

#[derive(Clone, Copy)]
pub(super) struct Text<T>(pub T);

pub(super) trait Parse: Sized {
    const EXPECTED: &str;

    fn parse(text: &str) -> Result<Self, String>;
}

impl Parse for Collective {
    const EXPECTED: &str = "the name of a collective";

    fn parse(text: &str) -> Result<Self, String> {
        Self::from_str(text).map_err(|error| error.to_string())
    }
}

impl Parse for Region {
    const EXPECTED: &str = "a range of bytes of input, output or scratch, such as \"output[0..8]\"";

    fn parse(text: &str) -> Result<Self, String> {
        let parts = || {
            let (name, range) = text.trim().strip_suffix(']')?.split_once('[')?;
            let buffer = [BufferId::Input, BufferId::Output, BufferId::Scratch]
                .into_iter()
                .find(|buffer| name.trim().eq_ignore_ascii_case(&buffer.to_string()))?;
            let (start, end) = range.split_once("..")?;
            Some((buffer, start.trim().parse().ok()?, end.trim().parse().ok()?))
        };
        match parts() {
            Some((buffer, offset, end)) => match usize::checked_sub(end, offset) {
                Some(len) => Ok(Self { buffer, offset, len }),
                None => Err(format!("the region {text:?} ends before it starts")),
            },
            None => Err(format!("invalid region {text:?}, expected {}", Self::EXPECTED)),
        }
    }
}

impl<T: Display> Serialize for Text<T> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&self.0)
    }
}

impl<'de, T: Parse> Deserialize<'de> for Text<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(TextVisitor(PhantomData))
    }
}

/// An error raised inside a visitor gets the string's own line and column.
struct TextVisitor<T>(PhantomData<T>);

impl<T: Parse> de::Visitor<'_> for TextVisitor<T> {
    type Value = Text<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(T::EXPECTED)
    }

    fn visit_str<E: de::Error>(self, text: &str) -> Result<Text<T>, E> {
        T::parse(text).map(Text).map_err(E::custom)
    }
}
