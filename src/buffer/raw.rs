//! Memory by address.

/// Memory that the engine keeps alive and untouched while a transfer uses it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct RawBytes {
    pub start: *mut u8,
    pub len: usize,
}

// SAFETY: this is an address and a length; each use of the memory has its own justification.
unsafe impl Send for RawBytes {}

impl RawBytes {
    pub const EMPTY: Self = Self { start: std::ptr::dangling_mut(), len: 0 };

    pub fn reading<T: bytemuck::Pod>(values: &[T]) -> Self {
        Self { start: values.as_ptr().cast_mut().cast(), len: size_of_val(values) }
    }

    pub fn writing<T: bytemuck::Pod>(values: &mut [T]) -> Self {
        Self { start: values.as_mut_ptr().cast(), len: size_of_val(values) }
    }

    /// The `len` bytes that start `offset` bytes in.
    pub fn part(self, offset: usize, len: usize) -> Self {
        debug_assert!(offset + len <= self.len);
        Self { start: self.start.wrapping_add(offset), len }
    }

    /// # Safety
    /// The memory must be live, and not written, for `'a`.
    pub unsafe fn as_slice<'a>(self) -> &'a [u8] {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }
    }

    /// # Safety
    /// The memory must be live and writable, and not otherwise used, for `'a`.
    pub unsafe fn as_mut_slice<'a>(self) -> &'a mut [u8] {
        // SAFETY: the caller's promise.
        unsafe { std::slice::from_raw_parts_mut(self.start, self.len) }
    }
}
