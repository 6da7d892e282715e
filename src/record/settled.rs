//! An operation's schedules with nothing left open, as the cost model and the formats need them.

use rustc_hash::FxHashMap;

use super::course::{Course, joined};
use crate::analysis::Site;
use crate::schedule::{
    Action, BufferId, Callback, Region, Schedule, SendMode, Shape, Source, Step, Target,
};

/// Each rank's stages as one schedule, in which each message of an exchange has a receive of its
/// own, from its sender and of its length.
pub(super) fn schedules(course: &Course) -> Vec<Schedule> {
    let mut incoming = FxHashMap::<Site, Vec<(usize, usize)>>::default();
    for &(send, receive) in &course.messages {
        let len = course.action(send).reads().map(|data| data.len).sum();
        incoming.entry(receive).or_default().push((send.rank, len));
    }
    let of_rank = |rank: usize| {
        let mut first = 0;
        let stages = Vec::from_iter(course.ranks[rank].stages.iter().map(|(_, stage)| {
            let messages = |step| incoming.get(&Site::new(rank, first + step)).map(Vec::as_slice);
            let settled = settle(stage, |step| messages(step).unwrap_or_default());
            first += stage.steps().len() + 1;
            settled
        }));
        joined(Shape::new(rank, course.ranks.len()), stages.iter())
    };
    (0..course.ranks.len()).map(of_rank).collect()
}

/// `incoming` has the sender and the length of each message that a step received.
fn settle<'a>(stage: &Schedule, incoming: impl Fn(usize) -> &'a [(usize, usize)]) -> Schedule {
    let mut shape = stage.shape().clone();
    // The outgoing messages become one send buffer.
    let starts = Vec::from_iter(std::mem::take(&mut shape.message_lens).into_iter().map(|len| {
        let start = shape.input_len;
        shape.input_len = start.saturating_add(len);
        start
    }));
    let place = |region: Region| match region.buffer {
        BufferId::Message(index) => {
            let offset = starts[index].saturating_add(region.offset);
            Region { buffer: BufferId::Input, offset, ..region }
        }
        _ => region,
    };
    let mut receive = |&(from, len): &(usize, usize)| {
        let room = Region { buffer: BufferId::Scratch, offset: shape.scratch_len, len };
        shape.scratch_len = room.end();
        Action::Recv { from: Source::Rank(from), into: Target::Exact(room) }
    };
    let listens = |step: &Step| step.action.listens();
    let unannounced = stage.steps().iter().position(listens).map(&incoming).unwrap_or_default();
    let mut steps = Vec::from_iter(
        unannounced.iter().map(|message| Step { action: receive(message), after: Vec::new() }),
    );
    for (index, step) in stage.steps().iter().enumerate() {
        let Step { action, after } = step.relocated(place, unannounced.len());
        let action = match (action, incoming(index)) {
            _ if listens(step) => Action::Barrier,
            (Action::Send { to, data, mode: SendMode::Unannounced }, _) => {
                Action::Send { to, data, mode: SendMode::Synchronous }
            }
            (Action::Recv { into: Target::Inbox, .. }, [message]) => receive(message),
            // Its code is not in the record, so whoever runs the schedule must bring some.
            (Action::Callback(Callback::Routine { into, .. }), _) => {
                Action::Callback(Callback::User { id: index, data: into })
            }
            (action, _) => action,
        };
        steps.push(Step { action, after });
    }
    Schedule::from_steps(shape, steps)
}
