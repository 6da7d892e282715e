//! The shape of a grid that is as near to a cube as its number of ranks allows.

use super::lattice::check_axes;
use crate::{Error, Rank};

/// Sizes in descending order: the first as small as it can be, then the second, and so on.
pub(crate) fn balanced_shape(ranks: Rank, axes: usize) -> Result<Vec<usize>, Error> {
    check_axes(axes)?;
    if ranks < 1 {
        return Err(Error::argument(format_args!("a grid cannot have {ranks} ranks")));
    }
    let ranks = ranks as usize;
    let small = (1..=ranks.isqrt()).filter(|&size| ranks.is_multiple_of(size));
    let mut divisors: Vec<_> = small.flat_map(|size| [size, ranks / size]).collect();
    divisors.sort_unstable();
    divisors.dedup();
    Ok(factor(ranks, axes as u32, &divisors).expect("one axis can hold all the ranks"))
}

/// Writes `ranks` as a product of `axes` of the ascending `sizes`.
fn factor(ranks: usize, axes: u32, sizes: &[usize]) -> Option<Vec<usize>> {
    if axes == 0 {
        return (ranks == 1).then(Vec::new);
    }
    let sizes: Vec<_> = sizes.iter().copied().filter(|&size| ranks.is_multiple_of(size)).collect();
    let mut candidates =
        sizes.iter().enumerate().skip_while(|(_, size)| size.saturating_pow(axes) < ranks);
    candidates.find_map(|(place, &longest)| {
        let mut shape = factor(ranks / longest, axes - 1, &sizes[..=place])?;
        shape.insert(0, longest);
        Some(shape)
    })
}
