//! Wraps a schedule in the copies that pack and unpack a non-contiguous buffer, where its steps
//! cannot work on that as it is.

use super::{Action, BufferId, Callback, Region, Schedule, Source, Step, StepId, Target};

/// Which buffers are not contiguous.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Packing {
    pub input: bool,
    pub output: bool,
    /// Whether the output's first contents matter: they are read, or not all overwritten.
    pub keeps_output: bool,
}

impl Step {
    /// The same step on other regions, with `shift` more steps before it.
    pub(crate) fn relocated(&self, place: impl Fn(Region) -> Region, shift: usize) -> Self {
        let after = self.after.iter().map(|earlier| StepId(earlier.0 + shift)).collect();
        Self { action: self.action.relocated(place, shift), after }
    }
}

impl Action {
    /// The same action on other regions, with its references to steps moved on by `shift`.
    pub(crate) fn relocated(&self, place: impl Fn(Region) -> Region, shift: usize) -> Self {
        let mut action = self.clone();
        match &mut action {
            Self::Send { data, .. } | Self::Callback(Callback::User { data, .. }) => {
                *data = place(*data)
            }
            Self::Recv { from, into } => {
                if let Source::AnyoneUntil(step) = from {
                    step.0 += shift;
                }
                if let Target::Exact(region) | Target::AtMost(region) = into {
                    *region = place(*region);
                }
            }
            Self::Copy { from, to } | Self::Callback(Callback::Routine { from, into: to, .. }) => {
                (*from, *to) = (place(*from), place(*to))
            }
            Self::Reduce { left, right, into } => {
                (*left, *right, *into) = (place(*left), place(*right), place(*into))
            }
            Self::Callback(Callback::CheckLength { receives, .. }) => {
                receives.iter_mut().for_each(|step| step.0 += shift)
            }
            Self::Barrier => {}
        }
        action
    }
}

impl Schedule {
    /// Whether sends, receives and copies alone touch a buffer, and each byte at most twice on average.
    /// A tree's root would otherwise pack its data again for each child.
    fn only_moves(&self, buffer: BufferId) -> bool {
        let mut moved = 0_usize;
        for Step { action, .. } in self.steps() {
            for region in action.reads().chain(action.writes()).filter(|it| it.buffer == buffer) {
                if !matches!(
                    action,
                    Action::Send { .. } | Action::Recv { .. } | Action::Copy { .. }
                ) {
                    return false;
                }
                moved = moved.saturating_add(region.len);
            }
        }
        moved / 2 <= self.shape().len_of(buffer)
    }

    /// This schedule with only sends, receives and copies on a non-contiguous buffer: other steps
    /// work on a packed copy in scratch. Also returns how many steps were put before the first.
    pub(crate) fn packed(&self, mut packing: Packing) -> (Self, usize) {
        packing.input = packing.input && !self.only_moves(BufferId::Input);
        packing.output = packing.output && !self.only_moves(BufferId::Output);
        if !packing.input && !packing.output {
            return (self.clone(), 0);
        }
        let mut shape = self.shape().clone();
        let mut stand_in = |buffer, wanted: bool| {
            let whole = Region::new(buffer, shape.len_of(buffer));
            let packed =
                Region { buffer: BufferId::Scratch, offset: shape.scratch_len, len: whole.len };
            wanted.then(|| shape.scratch_len = packed.end()).map(|()| (whole, packed))
        };
        let (input, output) =
            (stand_in(BufferId::Input, packing.input), stand_in(BufferId::Output, packing.output));
        let place = |region: Region| match [input, output]
            .into_iter()
            .flatten()
            .find(|(whole, _)| whole.buffer == region.buffer)
        {
            Some((_, packed)) => packed.slice(region.offset..region.end()),
            None => region,
        };
        let alone = |action| Step { action, after: Vec::new() };

        let before = [input, output.filter(|_| packing.keeps_output)];
        let mut steps: Vec<_> = before
            .into_iter()
            .flatten()
            .map(|(from, to)| alone(Action::Copy { from, to }))
            .collect();
        if !steps.is_empty() {
            steps.push(alone(Action::Barrier));
        }
        let shift = steps.len();
        steps.extend(self.steps().iter().map(|step| step.relocated(place, shift)));
        let mut written = self.steps().iter().filter_map(|step| step.action.writes());
        if let Some((to, from)) =
            output.filter(|_| written.any(|region| region.buffer == BufferId::Output))
        {
            steps.extend([alone(Action::Barrier), alone(Action::Copy { from, to })]);
        }
        (Self::from_steps(shape, steps), shift)
    }

    /// Tells this schedule and its clones from every other that is alive.
    pub(crate) fn address(&self) -> usize {
        std::sync::Arc::as_ptr(&self.0).addr()
    }
}
