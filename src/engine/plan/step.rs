//! A step as the engine runs it, with all that does not change between calls worked out.

use crate::engine::call::Kind;
use crate::schedule::{BufferId, Region};
use crate::transport::{Flags, FrameKind, Header, OperationName, ProcessId, Terms};

/// A region whose buffer is a number: the input, the output, the scratch, and then the messages.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Span {
    pub buffer: u32,
    pub offset: usize,
    pub len: usize,
}

impl Span {
    pub const INPUT: u32 = 0;
    pub const OUTPUT: u32 = 1;
    pub const SCRATCH: u32 = 2;
    pub const FIRST_MESSAGE: u32 = 3;
}

impl From<Region> for Span {
    fn from(Region { buffer, offset, len }: Region) -> Self {
        let buffer = match buffer {
            BufferId::Input => Self::INPUT,
            BufferId::Output => Self::OUTPUT,
            BufferId::Scratch => Self::SCRATCH,
            BufferId::Message(index) => Self::FIRST_MESSAGE + index as u32,
        };
        Self { buffer, offset, len }
    }
}

#[derive(Clone)]
pub(crate) struct PlannedStep {
    pub task: Task,
    pub dependencies: u32,
    /// Whether it is a receive that needs nothing done at its start, and starts with the plan.
    pub starts_posted: bool,
    pub successors: Vec<u32>,
}

#[derive(Clone, Copy)]
pub(crate) enum Task {
    Send(Sending),
    Receive(Receiving),
    /// An exchange's receive of any number of messages, until a step completes.
    Listen,
    Copy {
        from: Span,
        to: Span,
    },
    Reduce {
        left: Span,
        right: Span,
        into: Span,
    },
    /// Its code, which touches `moved` bytes, is in the schedule.
    Routine {
        from: Span,
        into: Span,
        moved: usize,
    },
    /// Its receives and their total are in the schedule.
    CheckLength,
    Callback {
        id: usize,
        data: Span,
        writable: bool,
    },
    Barrier,
}

impl Task {
    /// The bytes that it sends, or has room to receive.
    #[inline(always)]
    pub fn message_len(&self) -> usize {
        match self {
            Self::Send(Sending { data: span, .. })
            | Self::Receive(Receiving { room: Room::Exact(span) | Room::AtMost(span), .. }) => {
                span.len
            }
            _ => 0,
        }
    }

    #[inline(always)]
    pub(super) fn envelope(&mut self) -> Option<&mut Envelope> {
        match self {
            Self::Send(Sending { envelope, .. }) | Self::Receive(Receiving { envelope, .. }) => {
                Some(envelope)
            }
            _ => None,
        }
    }
}

/// The parts of a header that a plan fixes for one message.
#[derive(Clone, Copy)]
pub(crate) struct Envelope {
    pub peer: ProcessId,
    pub terms: Terms,
    pub index: u32,
    pub fingerprint: u32,
    pub flags: Flags,
}

impl Envelope {
    /// The header of a message of `len` bytes, in a call of this kind and with this label's digest.
    #[inline(always)]
    pub fn header(
        &self,
        (context, sequence): OperationName,
        stage: u32,
        (kind, label): (Kind, u32),
        len: usize,
    ) -> Header {
        let &Self { terms, index, fingerprint, flags, .. } = self;
        let (value, fingerprint, method) = (len as u64, fingerprint ^ label, kind.0);
        Header {
            context,
            sequence,
            value,
            terms,
            index,
            stage,
            fingerprint,
            kind: FrameKind::DATA,
            method,
            flags,
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Sending {
    pub envelope: Envelope,
    pub data: Span,
    pub synchronous: bool,
    /// Whether it sends the caller's data as it is, at the start of a plan that receives too.
    pub swaps: bool,
    /// From this length on, scattered data is packed first, so that it can go in bulk.
    pub stages_from: usize,
}

#[derive(Clone, Copy)]
pub(crate) struct Receiving {
    pub envelope: Envelope,
    pub room: Room,
    /// The reduce step that alone reads it, and so can read the frames instead.
    pub fused: Option<Fused>,
    /// From this length on, its sender should be invited when it starts.
    pub invites_from: usize,
    /// From this length on, a message for a scattered place comes in bulk, and is unpacked then.
    pub stages_from: usize,
}

#[derive(Clone, Copy)]
pub(crate) enum Room {
    Exact(Span),
    AtMost(Span),
    Inbox,
}

#[derive(Clone, Copy)]
pub(crate) struct Fused {
    pub step: u32,
    /// Whether the message is the left operand.
    pub is_left: bool,
    pub other: Span,
    pub into: Span,
}
