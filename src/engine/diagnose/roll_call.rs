//! Finds a rank that has shut down without joining an attach, for which MPI would wait for ever.
//!
//! A rank that has waited a while asks the next member, which answers only if it leaves, and then
//! tells the others. Attaches are named by their members, and counted.

use rustc_hash::FxHashMap;

use crate::engine::group::Group;
use crate::engine::run::Around;
use crate::transport::{FrameKind, Header, ProcessId};

/// What is known of the attaches of one list of members.
#[derive(Default)]
struct Roll {
    completed: u64,
    /// The previous member's latest question.
    asked: Option<(ProcessId, Header)>,
    /// The answer that says which attach is the first that a rank will miss.
    absence: Option<Header>,
}

#[derive(Default)]
pub(crate) struct RollCall(FxHashMap<u64, Roll>);

impl RollCall {
    pub fn count_attach(&mut self, members: u64) {
        self.0.entry(members).or_default().completed += 1;
    }

    /// Asks the next member of `group` about the attach that is under way.
    pub fn ask(&mut self, around: &mut Around<'_>, members: u64, group: &Group) {
        let (sequence, next) =
            (self.0.entry(members).or_default().completed, (group.rank + 1) % group.size);
        let header = Header {
            context: members,
            sequence,
            index: next as u32,
            ..Header::of(FrameKind::ROLL_CALL)
        };
        around.protocol.tell(group.process(next), header, None, None);
    }

    /// The rank that will never join the attach that is under way, if one is known.
    pub fn absentee(
        &mut self,
        around: &mut Around<'_>,
        members: u64,
        group: &Group,
    ) -> Option<usize> {
        let roll = self.0.get(&members)?;
        let absence = roll.absence.filter(|absence| absence.sequence <= roll.completed)?;
        if absence.index as usize == (group.rank + 1) % group.size {
            let others = group.processes().filter(|&member| member != group.process(group.rank));
            others.for_each(|member| around.protocol.tell(member, absence, None, None));
        }
        Some(absence.index as usize)
    }

    pub(super) fn on_note(&mut self, around: &mut Around<'_>, from: ProcessId, header: &Header) {
        let roll = self.0.entry(header.context).or_default();
        match header.kind {
            FrameKind::ROLL_CALL => roll.asked = Some((from, *header)),
            _ => roll.absence = Some(*header),
        }
        if around.order.is_leaving() {
            self.answer_all(around);
        }
    }

    /// For a rank that is leaving.
    pub fn answer_all(&mut self, around: &mut Around<'_>) {
        for roll in self.0.values_mut() {
            if let Some((asker, question)) =
                roll.asked.take().filter(|(_, it)| it.sequence >= roll.completed)
            {
                around.protocol.tell(
                    asker,
                    Header { kind: FrameKind::ABSENT, ..question },
                    None,
                    None,
                );
            }
        }
    }
}
