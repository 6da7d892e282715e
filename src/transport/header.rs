//! What every frame starts with.
//!
//! MPI's tags are too narrow to name a message, so the name travels here and the engine matches
//! messages itself. A receiver thus knows a message's length before any byte reaches its buffer.

use bytemuck::{Pod, Zeroable};

/// The name of a message, and what its receiver needs to check it.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[repr(C)]
pub(crate) struct Header {
    /// The communicator.
    pub context: u64,
    /// The operation's place in the communicator's sequence.
    pub sequence: u64,
    /// The message's length, unless the kind says otherwise.
    pub value: u64,
    /// The size that both sides must agree on: the operation's, or else the pair's total.
    pub total: u64,
    /// The message's number between this pair of ranks, unless a flag says otherwise.
    pub index: u32,
    /// Which of the operation's schedules it belongs to.
    pub stage: u32,
    /// A hash of the algorithm, the root and the other things that both sides must agree on.
    pub fingerprint: u32,
    pub kind: FrameKind,
    pub flags: Flags,
    /// The sender's collective.
    pub collective: u16,
}

/// What all the frames of one message have in common, and those of no other from that sender.
pub(crate) type MessageName = (u64, u64, u32, u32, bool);

impl Header {
    #[inline(always)]
    pub fn message_name(&self) -> MessageName {
        (self.context, self.sequence, self.stage, self.index, self.flags.has(Flags::ACCEPTED))
    }
}

/// What a frame is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct FrameKind(u8);

impl FrameKind {
    /// The first bytes of a message, or all of them.
    pub const DATA: Self = Self(0);
    /// The next bytes of the sender's latest message.
    pub const MORE: Self = Self(1);
    /// A message waits at its sender until the receive has started. On a node, the payload says where.
    pub const OFFER: Self = Self(2);
    /// The receive has started; `value` is the key to send the message under.
    pub const ACCEPT: Self = Self(3);
    /// The receiver has taken `value` bytes off the link.
    pub const CREDIT: Self = Self(4);
    /// The operation has failed; the payload says why.
    pub const FAILURE: Self = Self(5);
    /// As `FAILURE`, and the offered message will not be sent.
    pub const WITHDRAW: Self = Self(6);
    /// Asks what has become of the operation.
    pub const QUERY: Self = Self(7);
    /// The reply to a query, with the sender's standing in `value`.
    pub const ANSWER: Self = Self(8);
    /// The sender's call in full, for round `index` of the comparison.
    pub const CHECK: Self = Self(9);
}

/// Modifiers of a frame.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Pod, Zeroable)]
#[repr(transparent)]
pub(crate) struct Flags(u8);

impl Flags {
    pub const NONE: Self = Self(0);
    /// The message meets a receive from anyone; `index` is the sender's step.
    pub const UNANNOUNCED: Self = Self(1);
    /// The data answers an accept; `index` is its key.
    pub const ACCEPTED: Self = Self(2);
    /// The accepted message travels as one transfer, straight between the buffers.
    pub const BULK: Self = Self(4);
    /// The sender of this frame holds too many early messages, and wants offers for now.
    pub const CONGESTED: Self = Self(8);
    /// The failure is a disagreement between ranks.
    pub const MISMATCH: Self = Self(16);
    /// The offered data is the caller's own, and its sender is busy receiving as well.
    pub const SWAP: Self = Self(32);
    /// The accept says that the receiver has read the message from the sender's memory.
    pub const PULLED: Self = Self(64);
    /// The sender of this data asks for credit.
    pub const ASKS_CREDIT: Self = Self(128);
    /// The sender of this credit polls only now and then. No credit asks for one, so the bit is free.
    pub const POLLS_SELDOM: Self = Self::ASKS_CREDIT;

    pub fn has(self, flag: Self) -> bool {
        self.0 & flag.0 != 0
    }

    pub fn with(self, flag: Self, on: bool) -> Self {
        Self(if on { self.0 | flag.0 } else { self.0 & !flag.0 })
    }
}
