//! The files in `/dev/shm` that hold the queues: one for each process, with the queues into it.
//!
//! An MPI window cannot fail cleanly, and must be freed collectively. A file's room is reserved at
//! once, so a full file system is an error and no crash. Its name is random, so a process that can
//! open it shares memory with its maker.

use std::ffi::{CString, c_int};
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};

/// Memory that stays mapped until this is dropped.
pub(crate) struct Mapping {
    start: *mut u8,
    len: usize,
}

// SAFETY: it only unmaps; the queues order all accesses to the memory.
unsafe impl Send for Mapping {}
// SAFETY: as for `Send`.
unsafe impl Sync for Mapping {}

impl Mapping {
    /// Zeroed memory of this process alone.
    pub fn private(len: usize) -> io::Result<Self> {
        Self::of(-1, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS, 0, len)
    }

    fn of(file: c_int, kind: c_int, offset: usize, len: usize) -> io::Result<Self> {
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the kernel picks the address, so no memory in use is replaced.
        let start = unsafe {
            libc::mmap(std::ptr::null_mut(), len, access, kind, file, offset as libc::off_t)
        };
        if start == libc::MAP_FAILED {
            Err(io::Error::last_os_error())
        } else {
            Ok(Self { start: start.cast(), len })
        }
    }

    pub(super) fn start(&self) -> *mut u8 {
        self.start
    }

    pub(super) fn len(&self) -> usize {
        self.len
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        // SAFETY: this is the whole mapping, and whoever uses it keeps this value.
        unsafe { libc::munmap(self.start.cast(), self.len) };
    }
}

/// This process's file. Dropping it removes the name, and the memory goes with the last mapping.
pub(crate) struct Segment {
    name: CString,
}

fn name_of(token: u64) -> CString {
    CString::new(format!("/collecta-{token:016x}")).unwrap_or_default()
}

fn open(name: &CString, flags: c_int) -> io::Result<OwnedFd> {
    // SAFETY: the name ends in NUL, and a descriptor that comes back has no other owner.
    unsafe {
        match libc::shm_open(name.as_ptr(), libc::O_RDWR | flags, 0o600) {
            -1 => Err(io::Error::last_os_error()),
            file => Ok(OwnedFd::from_raw_fd(file)),
        }
    }
}

impl Segment {
    /// A file of `len` zeroed bytes.
    pub fn create(token: u64, len: usize) -> io::Result<Self> {
        let name = name_of(token);
        let (file, segment) = (open(&name, libc::O_CREAT | libc::O_EXCL)?, Self { name });
        // SAFETY: the descriptor is open.
        match unsafe { libc::posix_fallocate(file.as_raw_fd(), 0, len as libc::off_t) } {
            0 => Ok(segment),
            code => Err(io::Error::from_raw_os_error(code)),
        }
    }

    /// Maps the queue at this place of any process's file.
    pub fn map_queue(token: u64, place: usize, queue_len: usize) -> io::Result<Mapping> {
        Mapping::of(
            open(&name_of(token), 0)?.as_raw_fd(),
            libc::MAP_SHARED,
            place * queue_len,
            queue_len,
        )
    }
}

impl Drop for Segment {
    fn drop(&mut self) {
        // SAFETY: the name ends in NUL.
        unsafe { libc::shm_unlink(self.name.as_ptr()) };
    }
}
