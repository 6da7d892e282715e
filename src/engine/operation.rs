//! The run state of one operation, and the slab of them.

use std::collections::VecDeque;
use std::ops::{Index, IndexMut};
use std::sync::Arc;
use std::task::Waker;

use super::arrivals::ArrivalKey;
use super::context::ContextKey;
use super::identity::{Call, Kind};
use super::plan::Plan;
use super::program::{CallbackFn, Inbox, Program, ReceivedLengths};
use super::watchdog::Watch;
use crate::Error;
use crate::buffer::{Binding, Pinned, RawBytes};
use crate::op::Kernel;
use crate::schedule::{BufferId, Packing, Region, Schedule};
use crate::transport::{FrameKind, Header, Token};

/// Names an operation. A slot is reused, but never with a serial that is still remembered.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct OpKey {
    pub(super) slot: u32,
    pub(super) serial: u32,
}

impl OpKey {
    pub(super) fn token(self, step: u32) -> Token {
        Token { slot: self.slot, serial: self.serial, step }
    }

    pub(super) fn of(token: Token) -> Self {
        Self { slot: token.slot, serial: token.serial }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lifecycle {
    /// Waits for room in its communicator's window.
    Queued,
    /// Compares its call with the other ranks'.
    Checking {
        round: u32,
    },
    /// Waits for its next schedule, from its program or a callback.
    BetweenStages,
    Running,
    /// Has failed or run its last step, and waits for its holds to end.
    Ending,
    /// Holds only its outcome.
    Ended,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    Blocked,
    /// A receive that no message has met yet.
    Posted,
    /// A send that the receiver knows of, and whose data has not begun to leave.
    Offered,
    /// Under way.
    Active,
    /// A send whose frames are all copied, and not yet all gone.
    Leaving,
    Done,
}

#[derive(Clone, Copy)]
pub(super) struct StepRun {
    /// Dependencies that have not completed; then, for a send, frames that have not left.
    pub unmet: u32,
    pub phase: Phase,
    /// A message that came while this receive was blocked.
    pub early: Option<ArrivalKey>,
    pub received: usize,
}

impl StepRun {
    pub fn new(unmet: u32, posted: bool) -> Self {
        Self {
            unmet,
            phase: if posted { Phase::Posted } else { Phase::Blocked },
            early: None,
            received: 0,
        }
    }
}

/// The parts of an operation that few have, and whose destructors may be user code.
#[derive(Default)]
pub(super) struct Extras {
    pub callback: Option<CallbackFn>,
    pub received: Option<ReceivedLengths>,
    pub appended: VecDeque<Schedule>,
    pub program: Option<Pinned<Box<dyn Program>>>,
    pub inbox: Option<Box<dyn Inbox>>,
    pub messages: Vec<RawBytes>,
    /// The buffers of a dropped `Op`.
    pub kept: Option<Box<dyn Send>>,
    pub span: Option<Arc<tracing::Span>>,
}

pub(super) struct Operation {
    pub serial: u32,
    pub lifecycle: Lifecycle,
    pub call: Call,
    pub context: ContextKey,
    pub context_id: u64,
    pub sequence: u64,
    pub stage: u32,
    /// Stale, from the slot's last use, unless `has_plan`.
    pub plan: Option<Arc<Plan>>,
    pub has_plan: bool,
    pub steps: Vec<StepRun>,
    pub remaining: u32,
    /// Bulk transfers, notices and user code that must end before the operation does.
    pub holds: u32,
    /// Accepted messages from anyone that are still on their way.
    pub landings: u32,
    pub input: Binding,
    pub output: Binding,
    pub packing: Packing,
    pub scratch: Vec<u8>,
    pub kernel: Option<Kernel>,
    /// Steps that wait for the user's callback, and for the operator. Each runs one step at a time.
    pub waiting_for_code: [VecDeque<u32>; 2],
    pub extras: Option<Box<Extras>>,
    pub error: Option<Error>,
    pub detached: bool,
    pub waker: Option<Waker>,
    /// Changes whenever the operation moves.
    pub activity: u32,
    pub watch: Option<Watch>,
}

impl Operation {
    fn blank() -> Self {
        Self {
            serial: 0,
            lifecycle: Lifecycle::Ended,
            call: Call::new::<u8>(Kind::RUN),
            context: ContextKey(0),
            context_id: 0,
            sequence: 0,
            stage: 0,
            plan: None,
            has_plan: false,
            steps: Vec::new(),
            remaining: 0,
            holds: 0,
            landings: 0,
            input: Binding::NONE,
            output: Binding::NONE,
            packing: Packing::default(),
            scratch: Vec::new(),
            kernel: None,
            waiting_for_code: Default::default(),
            extras: None,
            error: None,
            detached: false,
            waker: None,
            activity: 0,
            watch: None,
        }
    }

    /// The plan of an operation that has steps.
    #[inline(always)]
    pub fn plan(&self) -> &Plan {
        self.plan.as_deref().expect("an operation with steps has a plan")
    }

    pub fn current_plan(&self) -> Option<&Plan> {
        self.plan.as_deref().filter(|_| self.has_plan)
    }

    pub fn extras(&mut self) -> &mut Extras {
        self.extras.get_or_insert_default()
    }

    /// As in `#17 broadcast(root 1)`.
    pub fn name(&self) -> String {
        format!("#{} {}", self.sequence, self.call)
    }

    /// The address of a region of the plan, which lies within its buffer.
    #[inline(always)]
    pub fn bytes(&mut self, region: Region) -> RawBytes {
        let start = match region.buffer {
            BufferId::Input => self.input.bytes.start,
            BufferId::Output => self.output.bytes.start,
            BufferId::Scratch => self.scratch.as_mut_ptr(),
            BufferId::Message(index) => {
                self.extras
                    .as_ref()
                    .and_then(|extras| extras.messages.get(index))
                    .unwrap_or(&RawBytes::EMPTY)
                    .start
            }
        };
        RawBytes { start: start.wrapping_add(region.offset), len: region.len }
    }

    /// A header that names this operation.
    #[inline(always)]
    pub fn header(&self, kind: FrameKind) -> Header {
        Header {
            context: self.context_id,
            sequence: self.sequence,
            stage: self.stage,
            fingerprint: self.current_plan().map_or(0, |plan| plan.agreement.fingerprint)
                ^ self.call.label_digest(),
            kind,
            collective: self.call.kind.0,
            ..Header::default()
        }
    }
}

/// The slab of operations. A vacant slot keeps its vectors, so that reusing it allocates nothing.
#[derive(Default)]
pub(super) struct Operations {
    slots: Vec<Operation>,
    vacant: Vec<u32>,
    serial: u32,
}

impl Operations {
    /// Slots past these keep nothing, and go once the slab is empty.
    const KEPT: usize = 1024;

    /// A slot, whose fields hold what its last operation left.
    #[inline(always)]
    pub fn occupy(&mut self) -> OpKey {
        let slot = self.vacant.pop().unwrap_or_else(|| self.grow());
        self.serial = self.serial.wrapping_add(1);
        self[slot].serial = self.serial;
        OpKey { slot, serial: self.serial }
    }

    pub fn uncollected_error(&self) -> Option<Error> {
        self.slots.iter().find_map(|op| op.error.clone())
    }

    #[cold]
    fn grow(&mut self) -> u32 {
        self.slots.push(Operation::blank());
        self.slots.len() as u32 - 1
    }

    #[inline(always)]
    pub fn vacate(&mut self, slot: u32) {
        self.vacant.push(slot);
        if self.slots.len() > Self::KEPT {
            self.shrink(slot);
        }
    }

    #[cold]
    fn shrink(&mut self, vacated: u32) {
        if vacated as usize >= Self::KEPT {
            self[vacated] = Operation::blank();
        }
        if self.vacant.len() == self.slots.len() {
            self.slots.truncate(Self::KEPT);
            self.slots.shrink_to_fit();
            self.vacant = (0..Self::KEPT as u32).rev().collect();
        }
    }

    #[inline(always)]
    pub fn key(&self, slot: u32) -> OpKey {
        OpKey { slot, serial: self[slot].serial }
    }

    #[inline(always)]
    pub fn get(&self, key: OpKey) -> Option<&Operation> {
        self.slots.get(key.slot as usize).filter(|op| op.serial == key.serial)
    }

    /// The operation, if its steps may run.
    #[inline(always)]
    pub fn running(&mut self, key: OpKey) -> Option<&mut Operation> {
        let op = self.slots.get_mut(key.slot as usize)?;
        (op.serial == key.serial && op.lifecycle == Lifecycle::Running).then_some(op)
    }
}

impl Index<u32> for Operations {
    type Output = Operation;

    #[inline(always)]
    fn index(&self, slot: u32) -> &Operation {
        &self.slots[slot as usize]
    }
}

impl IndexMut<u32> for Operations {
    #[inline(always)]
    fn index_mut(&mut self, slot: u32) -> &mut Operation {
        &mut self.slots[slot as usize]
    }
}
