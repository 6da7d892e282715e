//! Messages that the engine owns while they travel: an exchange's, and those of unknown length.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::collections::VecDeque;
use std::mem::ManuallyDrop;

use bytemuck::Pod;

use super::call::{Call, Kind};
use crate::buffer::RawBytes;
use crate::{Error, ErrorKind};

/// A vector of plain elements whose type is forgotten.
pub(crate) struct Parcel {
    bytes: RawBytes,
    allocation: Layout,
}

impl Parcel {
    #[inline]
    fn new<T: Pod>(elements: Vec<T>) -> Self {
        let mut elements = ManuallyDrop::new(elements);
        let bytes =
            RawBytes { start: elements.as_mut_ptr().cast(), len: size_of_val(&elements[..]) };
        let capacity = elements.capacity() * size_of::<T>();
        // SAFETY: this is the layout that the vector allocated with.
        let allocation = unsafe { Layout::from_size_align_unchecked(capacity, align_of::<T>()) };
        Self { bytes, allocation }
    }

    #[inline(always)]
    pub fn bytes(&self) -> RawBytes {
        self.bytes
    }

    /// # Panics
    /// Unless it was made for elements of this size and alignment.
    #[inline]
    fn into_vec<T: Pod>(self) -> Vec<T> {
        let (RawBytes { start, len }, room, size) = (self.bytes, self.allocation, size_of::<T>());
        if room.size() == 0 {
            return Vec::new();
        }
        assert!(room.align() == align_of::<T>() && room.size() % size == 0 && len % size == 0);
        std::mem::forget(self);
        // SAFETY: the allocation has the layout of so many elements, a parcel is filled before it
        // is delivered, and any bytes are a `T`.
        unsafe { Vec::from_raw_parts(start.cast(), len / size, room.size() / size) }
    }
}

impl Drop for Parcel {
    #[inline]
    fn drop(&mut self) {
        if self.allocation.size() > 0 {
            // SAFETY: it owns the allocation, which has this layout.
            unsafe { alloc::dealloc(self.bytes.start, self.allocation) }
        }
    }
}

/// One operation's messages. Its lists are reused, so that a call allocates only what arrives.
pub(crate) struct Mail {
    /// For errors that show when the messages are opened.
    pub call: Call,
    element: Layout,
    size_limit: usize,
    /// The ranks that the outgoing messages are for, in their order.
    destinations: Vec<usize>,
    outgoing: Vec<Parcel>,
    /// The ranks that messages are known to come from.
    pub sources: Vec<usize>,
    incoming: VecDeque<(usize, Parcel)>,
    /// Whether this rank has sent itself a message.
    pub has_own: bool,
    /// If it is wanted, the source and the bytes of each message so far, taken or not.
    pub log: Option<Vec<(usize, usize)>>,
}

thread_local! {
    #[allow(clippy::vec_box, reason = "the boxes are what is reused")]
    static SPARE: Cell<Vec<Box<Mail>>> = const { Cell::new(Vec::new()) };
}

impl Mail {
    const SPARES_KEPT: usize = 16;
    /// One with longer lists is not kept.
    const PEERS_KEPT: usize = 4096;

    /// For elements of type `T`, which must have a size, in messages of at most `size_limit` bytes.
    #[inline]
    pub fn new<T>(call: Call, size_limit: usize) -> Box<Self> {
        let spare = SPARE.try_with(|cell| {
            let mut spares = cell.take();
            let spare = spares.pop();
            cell.set(spares);
            spare
        });
        let mut mail = spare.ok().flatten().unwrap_or_else(Self::fresh);
        (mail.call, mail.element, mail.size_limit) = (call, Layout::new::<T>(), size_limit);
        mail
    }

    #[cold]
    fn fresh() -> Box<Self> {
        Box::new(Self {
            call: Call::new::<u8>(Kind::RUN),
            element: Layout::new::<u8>(),
            size_limit: 0,
            destinations: Vec::new(),
            outgoing: Vec::new(),
            sources: Vec::new(),
            incoming: VecDeque::new(),
            has_own: false,
            log: None,
        })
    }

    #[inline]
    pub fn recycle(mut self: Box<Self>) {
        self.drop_outgoing();
        self.sources.clear();
        self.incoming.clear();
        (self.log, self.call.label, self.has_own) = (None, None, false);
        if self.outgoing.capacity().max(self.incoming.capacity()) <= Self::PEERS_KEPT {
            _ = SPARE.try_with(|cell| {
                let mut spares = cell.take();
                spares.extend((spares.len() < Self::SPARES_KEPT).then_some(self));
                cell.set(spares);
            });
        }
    }

    #[inline]
    pub fn post<T: Pod>(&mut self, to: usize, message: Vec<T>) {
        self.destinations.push(to);
        self.outgoing.push(Parcel::new(message));
    }

    /// Delivers a message that need not travel.
    pub fn keep<T: Pod>(&mut self, own_rank: usize, message: Vec<T>) -> Result<(), Error> {
        self.admit(own_rank, size_of_val(&message[..]))?;
        self.deliver(own_rank, Parcel::new(message));
        self.has_own = true;
        Ok(())
    }

    /// The destinations, and the sources.
    pub fn peers(&self) -> [&[usize]; 2] {
        [&self.destinations, &self.sources]
    }

    pub fn destinations(&self) -> &[usize] {
        &self.destinations
    }

    #[inline(always)]
    pub fn outgoing(&self) -> &[Parcel] {
        &self.outgoing
    }

    /// The destination and the bytes of each outgoing message.
    pub fn sent(&self) -> impl Iterator<Item = (usize, usize)> {
        self.destinations.iter().zip(&self.outgoing).map(|(&to, parcel)| (to, parcel.bytes.len))
    }

    #[inline]
    pub fn drop_outgoing(&mut self) {
        self.destinations.clear();
        self.outgoing.clear();
    }

    #[inline]
    pub(super) fn admit(&self, from: usize, len: usize) -> Result<(), Error> {
        if len <= self.size_limit {
            return Ok(());
        }
        let (amount, limit) = (self.call.amount(len as u64), self.size_limit);
        let cause = format_args!(
            "the message from rank {from} has {amount}, above the size limit of {limit}"
        );
        Err(Error::new(ErrorKind::TooLarge, cause))
    }

    /// Room for a message, with nothing written to it.
    #[inline]
    pub(super) fn reserve(&self, from: usize, len: usize) -> Result<Parcel, Error> {
        self.admit(from, len)?;
        let is_whole = len.is_multiple_of(self.element.size());
        let allocation =
            Layout::from_size_align(len, self.element.align()).ok().filter(|_| is_whole);
        let parcel = allocation.and_then(|allocation| {
            let start = match len {
                0 => RawBytes::EMPTY.start,
                // SAFETY: the size is not zero.
                _ => unsafe { alloc::alloc(allocation) },
            };
            (!start.is_null()).then(|| Parcel { bytes: RawBytes { start, len }, allocation })
        });
        parcel.ok_or_else(|| {
            let amount = self.call.amount(len as u64);
            let cause =
                format_args!("the message from rank {from}: there is no memory for {amount}");
            Error::new(ErrorKind::TooLarge, cause)
        })
    }

    /// All of the parcel's bytes must have been written.
    #[inline]
    pub(super) fn deliver(&mut self, from: usize, parcel: Parcel) {
        self.log.iter_mut().for_each(|log| log.push((from, parcel.bytes.len)));
        self.incoming.push_back((from, parcel));
    }

    /// Delivers a copy of a message. Returns whether there was room for it.
    pub(super) fn copy_in(&mut self, from: usize, message: &[u8]) -> bool {
        let Ok(parcel) = self.reserve(from, message.len()) else { return false };
        // SAFETY: the parcel is new, and as long as the message.
        unsafe { parcel.bytes.start.copy_from_nonoverlapping(message.as_ptr(), message.len()) };
        self.deliver(from, parcel);
        true
    }

    pub fn arrived(&self) -> usize {
        self.incoming.len()
    }

    /// The earliest message that has come, and its source. `T` must be the type given to `new`.
    #[inline]
    pub fn take<T: Pod>(&mut self) -> Option<(usize, Vec<T>)> {
        self.incoming.pop_front().map(|(from, parcel)| (from, parcel.into_vec()))
    }

    #[inline]
    pub fn sort_by_source(&mut self) {
        if self.incoming.len() > 1 {
            self.incoming.make_contiguous().sort_unstable_by_key(|&(from, _)| from);
        }
    }
}
