#![allow(clippy::reversed_empty_ranges, clippy::single_range_in_vec_init)]

mod cases;
mod copies;
mod costs;

use std::hash::BuildHasher;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::{Index, select};
use rustc_hash::FxBuildHasher;

use super::*;
use cases::case;

fn listing(indices: &[usize]) -> Layout {
    Layout::indexed(indices.iter().map(|&i| i..i + 1))
}

fn range_of(indices: &[usize]) -> Option<Range<usize>> {
    let range = *indices.first()?..indices[0] + indices.len();
    range.clone().eq(indices.iter().copied()).then_some(range)
}

/// Counts and strides at which some sum or product overflows.
fn extreme_axes() -> impl Strategy<Value = Vec<(usize, isize)>> {
    let count = select(&[0, 1, 2, 2, 3, 4, 1 << 32, 1 << 62, usize::MAX][..]);
    let length = select(&[0, 1, 2, 3, 1 << 31, 1 << 61, 1 << 62, isize::MAX][..]);
    vec(
        (count, length, any::<bool>()).prop_map(|(c, l, back)| (c, if back { -l } else { l })),
        0..4,
    )
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(2000))]

    #[test]
    fn sizes_and_checks_match_the_index_list((layout, indices) in case()) {
        let extent = indices.iter().max().map_or(0, |last| last + 1);
        prop_assert_eq!(layout.check(extent, false), Ok(()));
        prop_assert!(extent == 0 || layout.check(extent - 1, false).is_err());
        prop_assert_eq!((layout.len(), layout.extent()), (indices.len(), extent));
        prop_assert_eq!(layout.is_empty(), indices.is_empty());
        prop_assert_eq!(&layout.blocks().flatten().collect::<Vec<_>>(), &indices);
        prop_assert_eq!(layout.as_range(), range_of(&indices));

        let mut sorted = indices;
        sorted.sort_unstable();
        let mut repeats = sorted.windows(2).filter(|pair| pair[0] == pair[1]);
        match layout.check(extent, true) {
            Ok(()) => prop_assert_eq!(repeats.next(), None),
            Err(cause) => {
                let is_named = |pair: &[usize]| cause.contains(&format!("element {} ", pair[0]));
                prop_assert!(repeats.any(is_named), "{}", cause);
            }
        }
    }

    #[test]
    fn ranges_match_the_index_list((layout, indices) in case(), start: Index, len in 0..7usize) {
        let start = start.index(indices.len() + 1);
        let expected = match indices.get(start..start + len) {
            Some([]) => Some(0..0),
            part => part.and_then(range_of),
        };
        prop_assert_eq!(layout.range_of(start..start + len), expected);
        prop_assert_eq!(layout.range_of(start + 1..start), None);
    }

    #[test]
    fn equality_is_that_of_the_index_lists((layout, mut indices) in case(), changed: Index) {
        prop_assert_eq!(&layout, &listing(&indices));
        prop_assert_eq!(FxBuildHasher.hash_one(&layout), FxBuildHasher.hash_one(listing(&indices)));
        prop_assert!(layout.is_same(&layout.clone()) && !layout.is_same(&listing(&indices)));
        if !indices.is_empty() {
            *changed.get_mut(&mut indices) += 1;
            prop_assert_ne!(layout, listing(&indices));
        }
    }

    #[test]
    fn strides_that_select_the_same_are_equal(axes in vec((1..4usize, -4..5isize), 0..4)) {
        let split = axes.iter().flat_map(|&(count, stride)| [(count, 2 * stride), (2, stride)]);
        let whole = axes.iter().map(|&(count, stride)| (2 * count, stride));
        let layout = |axes: Vec<_>| cases::from_strides(0, &axes).0;
        prop_assert_eq!(layout(split.collect()), layout(whole.collect()));
    }

    #[test]
    fn disjointness_is_that_of_the_index_lists(
        a in case(), b in case(), view in proptest::option::of(case()), spread in 0..9usize,
    ) {
        let b = cases::within(b, (Layout::contiguous(spread..spread + 1), vec![spread]), true);
        let [(a, in_a), (b, in_b)] = [a, b].map(|case| match &view {
            Some(view) => cases::within(case, view.clone(), true),
            None => case,
        });
        let in_b: std::collections::HashSet<_> = in_b.into_iter().collect();
        let expected = !in_a.iter().any(|index| in_b.contains(index));
        prop_assert_eq!((a.is_disjoint_from(&b), b.is_disjoint_from(&a)), (expected, expected));
    }

    #[test]
    fn a_subarray_of_a_subarray_is_one_run(
        dimensions in vec([0..2usize, 0..2, 1..4, 0..2, 0..2], 1..5),
    ) {
        let subarray = |dimension: fn([usize; 5]) -> (usize, usize, usize)| {
            let (shape, ranges): (Vec<_>, Vec<_>) = (dimensions.iter().map(|&d| dimension(d)))
                .map(|(before, len, after)| (before + len + after, before..before + len))
                .unzip();
            Layout::subarray(&shape, &ranges)
        };
        let outer = subarray(|[a, b, len, c, d]| (a, b + len + c, d));
        let inner = subarray(|[_, b, len, c, _]| (b, len, c)).within(&outer);
        prop_assert!(inner.as_run().is_some());
        prop_assert_eq!(inner, subarray(|[a, b, len, c, d]| (a + b, len, c + d)));
    }

    #[test]
    fn extreme_strides_are_refused_or_right(
        offset in select(&[0, 7, 1 << 62, 1 << 63, usize::MAX - 1, usize::MAX][..]),
        axes in extreme_axes(),
        picks in extreme_axes(),
        position: usize,
        first: usize,
    ) {
        let view = extreme(offset, &axes, position)?;
        let picks = extreme(first % view.len().max(1), &picks, position)?;
        let layout = picks.within(&view);
        let fits = view.0.fault.is_none() && picks.check(view.len(), false).is_ok();
        prop_assert_eq!(layout.0.fault.is_none(), fits);
        if let Some(position) = position.checked_rem(layout.len()) {
            let expected = view.block_at(picks.block_at(position).start).start;
            prop_assert_eq!(layout.block_at(position).start, expected);
        }
        if view.len() < 100 && view.0.fault.is_none() {
            let distinct: std::collections::HashSet<_> = view.blocks().flatten().collect();
            prop_assert_eq!(view.check(usize::MAX, true).is_ok(), distinct.len() == view.len());
        }
    }
}

/// Builds the layout, and holds it to arithmetic that is too wide to wrap.
fn extreme(offset: usize, axes: &[(usize, isize)], at: usize) -> Result<Layout, TestCaseError> {
    let (shape, strides): (Vec<_>, Vec<_>) = axes.iter().copied().unzip();
    let layout = Layout::from_strides(offset, &shape, &strides);
    let len = shape.iter().fold(1u128, |len, &count| len.saturating_mul(count as u128));
    let reaches = axes.iter().map(|&(count, stride)| (count as i128 - 1) * stride as i128);
    let low = reaches.clone().filter(|&r| r < 0).fold(offset as i128, i128::saturating_add);
    let end = reaches.filter(|&r| r > 0).fold(offset as i128 + 1, i128::saturating_add);
    let fits = len <= usize::MAX as u128 && low >= 0 && end <= usize::MAX as i128;
    prop_assert_eq!(layout.check(usize::MAX, false).is_ok(), fits || len == 0);
    if fits && len > 0 {
        prop_assert_eq!((layout.len() as u128, layout.extent() as i128), (len, end));
        let (mut rest, mut element) = (at % layout.len(), offset as i128);
        for &(count, stride) in axes.iter().rev() {
            element += (rest % count) as i128 * stride as i128;
            rest /= count;
        }
        prop_assert_eq!(layout.block_at(at % layout.len()).start as i128, element);
    }
    Ok(layout)
}

#[test]
fn nonsense_is_remembered_with_its_cause() {
    const MAX: usize = usize::MAX;
    let (everything, reversed) = (Layout::contiguous(0..MAX), Layout::contiguous(5..2));
    for (layout, cause) in [
        (reversed.clone(), "5..2 ends before it starts"),
        (Layout::indexed([0..1, 4..3]), "4..3 ends before it starts"),
        (Layout::strided(MAX, 1, 1, 1), "last block overflows"),
        (Layout::strided(0, 3, 1, MAX), "last block overflows"),
        (Layout::strided(0, MAX, 2, 0), "number of elements overflows"),
        (Layout::strided(0, 2, 1, MAX - 1), "overflows isize"),
        (Layout::from_strides(MAX - 1, &[2], &[isize::MIN]), "overflows isize"),
        (Layout::from_strides(0, &[2, 2], &[1]), "one stride for each dimension"),
        (Layout::from_strides(5, &[3, 3], &[-1, -2]), "below element 0"),
        (Layout::from_strides(0, &[MAX, 2], &[0, 0]), "number of elements overflows"),
        (Layout::from_strides(0, &[4], &[isize::MAX]), "last block overflows"),
        (reversed.within(&everything), "5..2 ends before it starts"),
        (Layout::contiguous(0..0).within(&reversed), "5..2 ends before it starts"),
        (Layout::contiguous(0..4).within(&Layout::contiguous(0..3)), "reaches element 3"),
        (Layout::subarray(&[4, 4], &[0..1]), "one range for each dimension"),
        (Layout::subarray(&[4, 4], &[0..0, 2..5]), "2..5 lies outside dimension 1"),
        (Layout::subarray(&[4], &[3..1]), "3..1 ends before it starts"),
        (Layout::subarray(&[MAX, 2], &[0..1, 0..1]), "shape [18446744073709551615, 2] overflows"),
        (Layout::concat([&everything, &everything]), "number of elements overflows"),
        (Layout::concat([&everything, &reversed]), "5..2 ends before it starts"),
    ] {
        let error = layout.check(MAX, false).unwrap_err();
        assert!(error.contains(cause), "{error}");
        assert_eq!((layout.len(), layout.extent()), (0, 0));
    }
}
