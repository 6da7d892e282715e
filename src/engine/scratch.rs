//! Working memory, kept between operations.

use crate::{Error, ErrorKind};

/// An operation's slot keeps scratch up to this length; longer goes back to the pool.
const KEPT_IN_SLOT: usize = 16 << 10;
/// The pool drops its oldest buffers past this, but always keeps the latest.
const POOL_BYTES: usize = 256 << 20;
const POOL_BUFFERS: usize = 64;

#[derive(Default)]
pub(super) struct ScratchPool {
    spare: Vec<Vec<u8>>,
}

impl ScratchPool {
    /// Makes `scratch` at least `len` long.
    #[inline]
    pub fn provide(&mut self, scratch: &mut Vec<u8>, len: usize) -> Result<(), Error> {
        if scratch.len() >= len { Ok(()) } else { self.replace(scratch, len) }
    }

    fn replace(&mut self, scratch: &mut Vec<u8>, len: usize) -> Result<(), Error> {
        self.reclaim(scratch);
        let fitting = self
            .spare
            .iter()
            .enumerate()
            .rev()
            .filter(|(_, spare)| spare.len() >= len && len > KEPT_IN_SLOT);
        *scratch = match fitting.min_by_key(|(_, spare)| spare.len()) {
            Some((position, _)) => self.spare.remove(position),
            // Zeroed pages cost nothing until touched, and a fused reduction never touches them.
            None => bytemuck::try_zeroed_vec(len).map_err(|()| {
                Error::new(
                    ErrorKind::TooLarge,
                    format_args!("could not allocate {len} bytes of scratch"),
                )
            })?,
        };
        Ok(())
    }

    #[inline]
    pub fn reclaim(&mut self, scratch: &mut Vec<u8>) {
        if scratch.len() > KEPT_IN_SLOT {
            self.keep(std::mem::take(scratch));
        }
    }

    fn keep(&mut self, scratch: Vec<u8>) {
        self.spare.push(scratch);
        while self.spare.len() > POOL_BUFFERS
            || self.spare.len() > 1 && self.spare.iter().map(Vec::len).sum::<usize>() > POOL_BYTES
        {
            self.spare.remove(0);
        }
    }
}
