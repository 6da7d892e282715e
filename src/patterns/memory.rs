//! Vectors whose length a peer may choose: an error where `vec!` would abort the process.

use bytemuck::Pod;

use crate::{Error, ErrorKind};

fn no_memory<T>(count: usize) -> Error {
    let cause = format!("there is no memory for {count} elements of {} bytes", size_of::<T>());
    Error::new(ErrorKind::TooLarge, cause)
}

/// Zeroed elements.
pub(super) fn allocate<T: Pod>(count: usize) -> Result<Vec<T>, Error> {
    bytemuck::try_zeroed_vec(count).map_err(|()| no_memory::<T>(count))
}

pub(super) fn with_room<T>(count: usize) -> Result<Vec<T>, Error> {
    let mut vector = Vec::new();
    vector.try_reserve_exact(count).map_err(|_| no_memory::<T>(count))?;
    Ok(vector)
}
