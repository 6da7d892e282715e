//! The buffers of the collective mode.

use bytemuck::{Pod, cast_slice, cast_slice_mut};

use super::mailbox::{Mailbox, allocate};
use crate::Error;
use crate::algorithms::Counts;

/// Not the same as an empty message.
const NO_MESSAGE: u64 = u64::MAX;

/// The elements of the message for each rank, and of the one from it.
pub(super) struct Sizes {
    sent: Vec<u64>,
    received: Vec<u64>,
}

impl Sizes {
    pub fn new<T>(ranks: usize, outgoing: &[(usize, Vec<T>)]) -> Self {
        let mut sent = vec![NO_MESSAGE; ranks];
        outgoing.iter().for_each(|(to, message)| sent[*to] = message.len() as u64);
        Self { sent, received: vec![NO_MESSAGE; ranks] }
    }

    pub fn buffers(&mut self) -> (&[u8], &mut [u8]) {
        (cast_slice(&self.sent), cast_slice_mut(&mut self.received))
    }

    /// The source and the elements of each message for this rank.
    pub fn incoming(&self) -> impl Iterator<Item = (usize, usize)> {
        let sizes = self.received.iter().enumerate();
        sizes.filter(|&(_, &size)| size != NO_MESSAGE).map(|(from, &size)| (from, size as usize))
    }

    pub fn counts(&self) -> Counts {
        let count = |&size: &u64| if size == NO_MESSAGE { 0 } else { size as usize };
        let [send, recv] = [&self.sent, &self.received].map(|all| all.iter().map(count).collect());
        Counts::PerPeer { send, recv }
    }
}

/// All messages back to back, in rank order.
pub(super) struct PackedMessages<T> {
    sent: Vec<T>,
    received: Vec<T>,
    incoming: Vec<(usize, usize)>,
}

impl<T: Pod> PackedMessages<T> {
    pub fn pack(
        outgoing: Vec<(usize, Vec<T>)>,
        sizes: &Sizes,
        mailbox: &Mailbox<T>,
    ) -> Result<Self, Error> {
        let incoming: Vec<_> = sizes.incoming().collect();
        for &(from, count) in &incoming {
            mailbox.admit(from, count * size_of::<T>())?;
        }
        let mut sent = allocate(outgoing.iter().map(|(_, message)| message.len()).sum())?;
        let mut start = 0;
        for (_, message) in outgoing {
            sent[start..][..message.len()].copy_from_slice(&message);
            start += message.len();
        }
        let total = incoming.iter().map(|&(_, count)| count).fold(0, usize::saturating_add);
        Ok(Self { sent, received: allocate(total)?, incoming })
    }

    pub fn buffers(&mut self) -> (&[u8], &mut [u8]) {
        (cast_slice(&self.sent), cast_slice_mut(&mut self.received))
    }

    /// Cuts the messages off from the end, so that the first keeps the buffer and is not copied.
    pub fn unpack(self, mailbox: &Mailbox<T>) -> Result<(), Error> {
        let Self { sent, mut received, incoming } = self;
        drop(sent);
        let Some((&(first, _), others)) = incoming.split_first() else { return Ok(()) };
        for &(from, count) in others.iter().rev() {
            let (start, mut message) = (received.len() - count, allocate(count)?);
            message.copy_from_slice(&received[start..]);
            received.truncate(start);
            mailbox.put(from, message);
        }
        received.shrink_to_fit();
        mailbox.put(first, received);
        Ok(())
    }
}
