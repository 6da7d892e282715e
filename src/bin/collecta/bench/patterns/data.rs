//! The lengths and the values of each call, which any rank can work out for any pair.

use std::fmt::Debug;
use std::ops::Range;

use collecta::Rank;

/// The elements in 1 KiB.
pub const LONGEST: usize = 128;

/// A number that looks random, and leaves room to count on from it.
#[inline]
pub fn stamp(call: usize, from: Rank, to: Rank) -> u64 {
    let key = (call as u64) << 32 ^ (from as u64) << 16 ^ to as u64;
    let mix = |x: u64| (x ^ x >> 31).wrapping_mul(0x9E37_79B9_7F4A_7C15);
    mix(mix(key + 1)) >> 16
}

/// From 1 to [`LONGEST`]: never that of the call before, and in no cycle that a cache could learn.
#[inline]
pub fn length(call: usize, from: Rank, to: Rank) -> usize {
    1 + 2 * (stamp(call, from, to) as usize % (LONGEST / 2)) + call % 2
}

/// What one rank has for another: [`length`] values.
#[inline]
pub fn message(call: usize, from: Rank, to: Rank) -> Range<u64> {
    let first = stamp(call, from, to);
    first..first + length(call, from, to) as u64
}

/// Names the first difference.
pub fn compare<T: PartialEq + Debug>(
    found: impl IntoIterator<Item = T>,
    expected: impl IntoIterator<Item = T>,
) -> Result<(), String> {
    let (mut found, mut expected, mut at) = (found.into_iter(), expected.into_iter(), 0);
    loop {
        match (found.next(), expected.next()) {
            (None, None) => return Ok(()),
            (Some(found), Some(expected)) if found == expected => at += 1,
            (Some(found), Some(expected)) => {
                return Err(format!("element {at} is {found:?}, not {expected:?}"));
            }
            (Some(_), None) => return Err(format!("there are more than {at} elements")),
            (None, Some(_)) => return Err(format!("there are only {at} elements")),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn a_length_changes_at_every_call_and_takes_every_value() {
        let lengths = Vec::from_iter((0..5000).map(|call| length(call, 0, 1)));
        assert!(lengths.windows(2).all(|pair| pair[0] != pair[1]));
        assert!((1..2000).all(|period| lengths[..100] != lengths[period..][..100]));
        assert_eq!(BTreeSet::from_iter(lengths), BTreeSet::from_iter(1..=LONGEST));
    }

    #[test]
    fn a_wrong_value_and_a_wrong_length_are_differences() {
        assert_eq!(compare([1, 2], [1, 2]), Ok(()));
        assert_eq!(compare([1, 2], [1, 3]).unwrap_err(), "element 1 is 2, not 3");
        assert!(compare([1], [1, 2]).is_err() && compare([1, 2], [1]).is_err());
    }
}
