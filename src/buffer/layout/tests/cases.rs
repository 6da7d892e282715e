//! Random layouts, each with the list of its elements worked out by plain loops.

use std::ops::Range;

use proptest::collection::vec;
use proptest::prelude::*;

use super::Layout;

/// A layout, and the elements that it should select.
pub type Case = (Layout, Vec<usize>);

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
    let strides = (0..9usize, vec((0..5usize, -13..14isize), 0..5))
        .prop_map(|(lowest, axes)| from_strides(lowest, &axes));
    prop_oneof![contiguous, strided, indexed, subarray, strides, permuted(vec(1..5usize, 1..5))]
}

/// The selection with these counts and strides whose lowest element is `lowest`.
pub fn from_strides(lowest: usize, axes: &[(usize, isize)]) -> Case {
    let back = |&(count, stride): &(usize, isize)| count.saturating_sub(1) as isize * stride.min(0);
    let offset = lowest as isize - axes.iter().map(back).sum::<isize>();
    let indices = axes.iter().fold(vec![offset], |outer, &(count, stride)| {
        outer.iter().flat_map(|at| (0..count as isize).map(move |i| at + i * stride)).collect()
    });
    let (shape, strides): (Vec<_>, Vec<_>) = axes.iter().copied().unzip();
    let layout = Layout::from_strides(offset as usize, &shape, &strides);
    (layout, indices.into_iter().map(|index| index as usize).collect())
}

/// A box of an array, with its axes in any order and direction.
pub fn permuted(shape: impl Strategy<Value = Vec<usize>>) -> impl Strategy<Value = Case> {
    (shape, any::<u64>()).prop_map(|(shape, seed)| {
        let (mut rng, mut stride, mut axes) = (fastrand::Rng::with_seed(seed), 1, Vec::new());
        for count in shape {
            axes.push((count, if rng.u8(..4) == 0 { -stride } else { stride }));
            stride *= count as isize + rng.isize(0..2);
        }
        rng.shuffle(&mut axes);
        from_strides(rng.usize(..9), &axes)
    })
}

fn concat(parts: impl Strategy<Value = Case>) -> impl Strategy<Value = Case> {
    vec(parts, 0..4).prop_map(|cases| {
        let (layouts, indices): (Vec<_>, Vec<_>) = cases.into_iter().unzip();
        (Layout::concat(&layouts), indices.concat())
    })
}

/// Repeats the view until it is long enough for the picks.
pub fn within((picks, positions): Case, (view, indices): Case, by_stride: bool) -> Case {
    let (view, indices) =
        if view.is_empty() { from_strides(3, &[(2, 2)]) } else { (view, indices) };
    let copies = picks.extent().div_ceil(view.len()).max(1);
    let (view, shift) = match view.as_run().filter(|_| by_stride) {
        Some(run) => {
            let mut axes: Vec<_> = run.axes.iter().map(|a| (a.count, a.stride as i128)).collect();
            axes.push((copies, view.extent() as i128));
            (Layout::from_runs([super::Run::new(run.start, run.block_len, &axes)]), view.extent())
        }
        None => (Layout::concat(vec![&view; copies]), 0),
    };
    // A verdict that is known is handed on, so some cases must know theirs.
    if positions.len() % 2 == 0 {
        let _ = (picks.repeat(), view.repeat());
    }
    let element = |at: &usize| indices[at % indices.len()] + at / indices.len() * shift;
    (picks.within(&view), positions.iter().map(element).collect())
}

pub fn case() -> impl Strategy<Value = Case> {
    simple_case().boxed().prop_recursive(3, 8, 3, |inner| {
        let nested = (inner.clone(), inner.clone(), any::<bool>());
        prop_oneof![concat(inner), nested.prop_map(|(a, b, by_stride)| within(a, b, by_stride))]
    })
}
