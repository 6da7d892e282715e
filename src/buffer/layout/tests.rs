#![allow(unsafe_code)]
#![allow(clippy::reversed_empty_ranges, clippy::single_range_in_vec_init)]

use proptest::collection::vec;
use proptest::prelude::*;

use super::*;

/// A layout, and the elements that it should select.
type Case = (Layout, Vec<usize>);

fn range(starts: Range<usize>, lens: Range<usize>) -> impl Strategy<Value = Range<usize>> {
    (starts, lens).prop_map(|(start, len)| start..start + len)
}

fn simple_case() -> impl Strategy<Value = Case> {
    let contiguous = range(0..90, 0..9).prop_map(|r| (Layout::contiguous(r.clone()), r.collect()));
    let strided =
        (0..40usize, 0..6usize, 0..5usize, 0..12usize).prop_map(|(start, blocks, len, stride)| {
            let indices = (0..blocks).flat_map(|b| (0..len).map(move |i| start + b * stride + i));
            (Layout::strided(start, blocks, len, stride), indices.collect())
        });
    let indexed = vec(range(0..40, 0..5), 0..6).prop_map(|ranges| {
        (Layout::indexed(ranges.clone()), ranges.into_iter().flatten().collect())
    });
    let subarray = vec((range(0..2, 0..4), 0..2usize), 0..5).prop_map(|dimensions| {
        let (shape, ranges): (Vec<_>, Vec<_>) =
            dimensions.into_iter().map(|(range, margin)| (range.end + margin, range)).unzip();
        let indices = shape.iter().zip(&ranges).fold(vec![0], |outer, (size, range)| {
            outer.iter().flat_map(|row| range.clone().map(move |i| row * size + i)).collect()
        });
        (Layout::subarray(&shape, &ranges), indices)
    });
    prop_oneof![contiguous, strided, indexed, subarray]
}

fn case() -> impl Strategy<Value = Case> {
    let concat = vec(simple_case(), 0..4).prop_map(|cases| {
        let (layouts, indices): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
        (Layout::concat(&layouts), indices.concat())
    });
    prop_oneof![simple_case(), concat]
}

fn noise(len: usize, seed: u64) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(2000))]

    #[test]
    fn sizes_and_checks_match_the_index_list((layout, mut indices) in case()) {
        indices.sort_unstable();
        let extent = indices.last().map_or(0, |last| last + 1);
        prop_assert_eq!((layout.len(), layout.extent()), (indices.len(), extent));
        prop_assert_eq!(layout.is_empty(), indices.is_empty());
        prop_assert_eq!(layout.check(extent, false), Ok(()));
        prop_assert!(extent == 0 || layout.check(extent - 1, false).is_err());
        match indices.windows(2).find(|pair| pair[0] == pair[1]) {
            Some(pair) => {
                let cause = layout.check(extent, true).unwrap_err();
                prop_assert!(cause.contains(&format!("element {} ", pair[0])), "{}", cause);
            }
            None => prop_assert_eq!(layout.check(extent, true), Ok(())),
        }
    }

    #[test]
    fn copies_match_the_index_list((layout, indices) in case(), size in 0..10usize) {
        let element = |index: usize| index * size..(index + 1) * size;
        let buffer = noise((layout.extent() + 1) * size, 1);
        let packed = noise((layout.len() + 1) * size, 2);
        let (mut expected_buffer, mut expected_packed) = (buffer.clone(), packed.clone());
        for (position, &index) in indices.iter().enumerate() {
            expected_packed[element(position)].copy_from_slice(&buffer[element(index)]);
            expected_buffer[element(index)].copy_from_slice(&packed[element(position)]);
        }

        let (mut actual_buffer, mut actual_packed) = (buffer.clone(), packed.clone());
        // SAFETY: separate vectors, each an element longer than the layout needs.
        unsafe {
            layout.pack(size, buffer.as_ptr(), actual_packed.as_mut_ptr());
            layout.unpack(size, packed.as_ptr(), actual_buffer.as_mut_ptr());
        }
        prop_assert_eq!(actual_packed, expected_packed);
        prop_assert_eq!(actual_buffer, expected_buffer);
    }

    #[test]
    fn equality_is_that_of_the_index_lists((layout, indices) in case()) {
        let reversed: Vec<_> = indices.iter().rev().copied().collect();
        let listing = |indices: &[usize]| Layout::indexed(indices.iter().map(|&i| i..i + 1));
        prop_assert_eq!(&layout, &listing(&indices));
        prop_assert_eq!(layout == listing(&reversed), indices == reversed);
    }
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

#[test]
fn regular_layouts_of_any_size_are_built_and_checked_without_listing_their_blocks() {
    let side = 1 << 20;
    let interior = Layout::subarray(&[side; 3], &[1..side - 1, 1..side - 1, 1..side - 1]);
    assert_eq!(interior.len(), (side - 2).pow(3));
    assert_eq!(interior.check(side.pow(3), true), Ok(()));
    assert_eq!(Layout::strided(0, 1 << 60, 1, 2).check(1 << 61, true), Ok(()));
}

#[test]
fn a_view_of_too_many_blocks_is_refused_before_it_is_listed() {
    let repeated = Layout::strided(0, 1 << 40, 1, 0);
    let cause = Layout::contiguous(0..1).within(&repeated).check(1, false).unwrap_err();
    assert!(cause.contains("at most 67108864 blocks"), "{cause}");
}
