//! Plans that serve calls whose peers repeat and whose lengths change.
//!
//! Such a plan is compiled, and checked, for blocks of one element: its *cells*. A call stretches
//! each cell to its block's length. That keeps the cells in order and apart, so all that the check
//! proved of bounds and races still holds, and only the two ends of each copy must be compared.

use super::step::{Receiving, Room, Span, Task};
use super::{Agreement, Blueprint, Plan};
use crate::Error;
use crate::engine::mail::Parcel;
use crate::schedule::{Action, Region, Schedule, Step};
use crate::transport::Terms;

/// A block of this many bytes makes every algorithm show whether it cuts blocks up.
const PROBE_LEN: usize = isize::MAX as usize >> 31;

/// Which of a call's lengths may change without a new plan.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Lengths {
    Fixed,
    /// The call's lists count the blocks of the input and of the output, and a buffer with no list
    /// is one block. An empty block has no steps.
    Sparse,
    /// The same, but empty blocks travel too, and a buffer with no list has so many equal blocks.
    Dense([usize; 2]),
    /// Those of its outgoing mail, each drawn as one byte. The lists are its peers.
    OfMail,
}

/// The lengths of one call.
#[derive(Clone, Copy)]
pub(crate) struct Extent<'a> {
    pub lengths: Lengths,
    pub lists: [&'a [usize]; 2],
    /// The bytes of the input and of the output.
    pub lens: [usize; 2],
    pub element_size: usize,
    /// The algorithm to draw, where the lengths are not the ones that it was picked for.
    pub algorithm: Option<&'static str>,
}

impl<'a> Extent<'a> {
    /// That of a stage which moves its operation's mail.
    pub const OF_MAIL: Self = Self::new(Lengths::OfMail, [&[]; 2], [0; 2], 1);

    #[inline(always)]
    pub const fn new(
        lengths: Lengths,
        lists: [&'a [usize]; 2],
        lens: [usize; 2],
        element_size: usize,
    ) -> Self {
        Self { lengths, lists, lens, element_size, algorithm: None }
    }

    pub fn counts(&self) -> [usize; 2] {
        self.lens.map(|len| len / self.element_size)
    }

    /// Lists where a buffer's cells begin and end. Returns whether they fill it.
    #[inline]
    fn lay_out(&self, side: usize, bounds: &mut Vec<usize>) -> bool {
        let (list, len, mut end) = (self.lists[side], self.lens[side], 0_usize);
        bounds.truncate(1);
        let mut add = |len: usize| {
            end = end.saturating_add(len);
            bounds.push(end);
        };
        let listed = list.iter().map(|count| count.saturating_mul(self.element_size));
        match (self.lengths, list) {
            (Lengths::Sparse, []) => [len].into_iter().filter(|&len| len > 0).for_each(add),
            (Lengths::Sparse, _) => listed.filter(|&len| len > 0).for_each(add),
            (Lengths::Dense(parts), []) if parts[side] == 1 => add(len),
            (Lengths::Dense(parts), []) => {
                let each = || len / self.element_size / parts[side] * self.element_size;
                (0..parts[side]).for_each(|_| add(each()));
            }
            (Lengths::Dense(_), _) => listed.for_each(add),
            (Lengths::Fixed | Lengths::OfMail, _) => {}
        }
        end == len
    }

    /// Draws the same call with `count` elements in each cell.
    fn draw_with(&self, count: usize, draw: Draw<'_>) -> Option<Blueprint> {
        let is_cell = |count: usize| count > 0 || self.lengths != Lengths::Sparse;
        let lists = self
            .lists
            .map(|list| Vec::from_iter(list.iter().map(|&own| count * usize::from(is_cell(own)))));
        let lens = [0, 1].map(|side| {
            let mut bounds = vec![0];
            self.lay_out(side, &mut bounds);
            (bounds.len() - 1).saturating_mul(count * self.element_size)
        });
        draw(&Extent { lists: [&lists[0], &lists[1]], lens, ..*self }).ok()
    }
}

/// Draws a call's schedule for some lengths.
pub(crate) type Draw<'a> = &'a dyn Fn(&Extent<'_>) -> Result<Blueprint, Error>;

#[derive(Clone)]
pub(super) struct Elastic {
    /// The bytes of a cell, as drawn.
    cell: usize,
    /// For the input, the output and the scratch, where each cell now begins, and the last ends.
    bounds: [Vec<usize>; 3],
    /// The buffer and the cell that each cell of scratch is copied from or to, and so is as long as.
    likes: Vec<Option<(usize, usize)>>,
    /// The present length of each outgoing message.
    messages: Vec<usize>,
    /// What each step reads or receives into, and where a copy goes, in cells.
    cuts: Vec<[Span; 2]>,
}

impl Elastic {
    /// `None` unless the schedule only moves whole cells.
    fn new(schedule: &Schedule, cell: usize) -> Option<Self> {
        let in_cells = |region: Option<Region>| {
            let span = region.map_or(Span { buffer: Span::INPUT, offset: 0, len: 0 }, Span::from);
            let is_whole = span.offset.is_multiple_of(cell) && span.len.is_multiple_of(cell);
            is_whole.then(|| Span { offset: span.offset / cell, len: span.len / cell, ..span })
        };
        let shape = schedule.shape();
        let (mut likes, mut cuts) = (vec![None; shape.scratch_len.div_ceil(cell)], Vec::new());
        for step in schedule.steps() {
            let [first, second] = match step.action {
                Action::Send { data, .. } => [Some(data), None],
                Action::Recv { into, .. } => [into.region(), None],
                Action::Copy { from, to } => [Some(from), Some(to)],
                Action::Barrier => [None, None],
                _ => return None,
            };
            let cut = [in_cells(first)?, in_cells(second)?];
            for [scratch, other] in [cut, [cut[1], cut[0]]] {
                if second.is_some()
                    && scratch.buffer == Span::SCRATCH
                    && other.buffer < Span::SCRATCH
                {
                    for at in 0..scratch.len {
                        likes[scratch.offset + at] =
                            Some((other.buffer as usize, other.offset + at));
                    }
                }
            }
            cuts.push(cut);
        }
        let bounds = [shape.input_len, shape.output_len, shape.scratch_len]
            .map(|len| vec![0; 1 + len.div_ceil(cell)]);
        Some(Self { cell, bounds, likes, messages: shape.message_lens.clone(), cuts })
    }

    /// Returns whether the call has the plan's cells, and its counts fit its buffers.
    #[inline]
    fn measure(&mut self, extent: &Extent<'_>, outgoing: &[Parcel]) -> bool {
        let [input, output, scratch] = &mut self.bounds;
        let sides = if extent.lengths == Lengths::OfMail { 0 } else { 2 };
        for (side, bounds) in [&mut *input, &mut *output].into_iter().enumerate().take(sides) {
            let cells = bounds.len();
            let fits = extent.lay_out(side, bounds) && bounds.len() == cells;
            if !fits {
                bounds.resize(cells, 0);
                return false;
            }
        }
        for (at, like) in self.likes.iter().enumerate() {
            let len = like.map_or(0, |(side, cell)| {
                let bounds = [&*input, &*output][side];
                bounds[cell + 1] - bounds[cell]
            });
            scratch[at + 1] = scratch[at].saturating_add(len);
        }
        self.messages.iter_mut().zip(outgoing).for_each(|(len, parcel)| *len = parcel.bytes().len);
        self.messages.len() == outgoing.len() && self.len_of(Span::SCRATCH) <= isize::MAX as usize
    }

    #[inline(always)]
    fn len_of(&self, buffer: u32) -> usize {
        self.bounds[buffer as usize].last().map_or(0, |&end| end)
    }

    #[inline(always)]
    fn stretched(&self, cut: Span) -> Span {
        match self.bounds.get(cut.buffer as usize) {
            Some(bounds) => {
                let offset = bounds[cut.offset];
                Span { offset, len: bounds[cut.offset + cut.len] - offset, ..cut }
            }
            None => Span { len: self.messages[(cut.buffer - Span::FIRST_MESSAGE) as usize], ..cut },
        }
    }

    /// A step of the plan's schedule, with its present lengths.
    pub fn action(&self, drawn: &Action) -> Action {
        let place = |region: Region| {
            let cut = Span {
                offset: region.offset / self.cell,
                len: region.len / self.cell,
                ..region.into()
            };
            let Span { offset, len, .. } = self.stretched(cut);
            Region { offset, len, ..region }
        };
        drawn.relocated(place, 0)
    }

    /// The plan's schedule, with its present lengths.
    pub fn schedule(&self, drawn: &Schedule) -> Schedule {
        let (mut shape, mut steps) = (drawn.shape().clone(), drawn.steps().to_vec());
        [shape.input_len, shape.output_len, shape.scratch_len] =
            [0, 1, 2].map(|it| self.len_of(it));
        shape.message_lens.clone_from(&self.messages);
        steps.iter_mut().for_each(|step| step.action = self.action(&step.action));
        Schedule::from_steps(shape, steps)
    }

    pub fn lengths(&self) -> impl std::hash::Hash {
        (&self.bounds, &self.messages)
    }

    pub fn bytes(&self) -> usize {
        let bounds = self.bounds.iter().map(|bounds| size_of_val(&bounds[..])).sum::<usize>();
        bounds + size_of_val(&self.likes[..]) + size_of_val(&self.cuts[..])
    }
}

/// What a rank's peers can see of its schedule.
fn messages(schedule: &Schedule) -> impl Iterator<Item = (usize, bool, Option<usize>)> {
    schedule.steps().iter().filter_map(|Step { action, .. }| {
        let len = action.reads().chain(action.writes()).next().map(|region| region.len);
        Some((action.peer()?, matches!(action, Action::Send { .. }), len))
    })
}

impl Plan {
    /// The elastic plan for a call that has been drawn as `real`, if it has one.
    ///
    /// It must send just what the algorithm would for the real counts and for vast ones. So each rank
    /// can decide alone.
    pub(super) fn elastic(
        real: &Blueprint,
        (extent, outgoing): (&Extent<'_>, &[Parcel]),
        draw: Draw<'_>,
        compile: impl Fn(Blueprint) -> Result<Self, Error>,
    ) -> Option<Self> {
        let is_mail = extent.lengths == Lengths::OfMail;
        let extent = &Extent { algorithm: real.agreement.algorithm, ..*extent };
        let schedule =
            if is_mail { real.schedule.clone() } else { extent.draw_with(1, draw)?.schedule };
        let mut plan = compile(Blueprint { schedule, ..real.clone() }).ok()?;
        let cell = if is_mail { 1 } else { extent.element_size };
        plan.elastic = Some(Elastic::new(&plan.schedule, cell)?);
        if !is_mail {
            let count = PROBE_LEN.div_ceil(cell);
            let (vast, mut probe) = (extent.draw_with(count, draw)?, plan.elastic.clone()?);
            for bounds in &mut probe.bounds[..2] {
                (0..).zip(bounds).for_each(|(at, bound)| *bound = at * count * cell);
            }
            for (at, like) in probe.likes.iter().enumerate() {
                probe.bounds[2][at + 1] = probe.bounds[2][at] + like.map_or(0, |_| count * cell);
            }
            messages(&probe.schedule(&plan.schedule)).eq(messages(&vast.schedule)).then_some(())?;
        }
        plan.post_receives_by_step();
        let fits = plan.stretch(extent, outgoing)
            && (is_mail || messages(&plan.schedule()).eq(messages(&real.schedule)));
        fits.then_some(plan)
    }

    /// Whether a receive invites its sender depends on its length, so it must be run to start.
    fn post_receives_by_step(&mut self) {
        for (id, step) in (0..).zip(&mut self.steps) {
            if let Task::Receive(Receiving { invites_from: ..usize::MAX, .. }) = step.task
                && std::mem::take(&mut step.starts_posted)
            {
                self.roots.push(id);
            }
        }
        self.roots.sort_unstable();
    }

    /// Takes on the lengths of a call. Returns whether they are right for it; if not, it must not run.
    pub(super) fn stretch(&mut self, extent: &Extent<'_>, outgoing: &[Parcel]) -> bool {
        let Some(elastic) = &mut self.elastic else { return false };
        // No buffer fits a plan that is only half stretched.
        self.needs.input_len = usize::MAX;
        if !elastic.measure(extent, outgoing) {
            return false;
        }
        for (step, &[first, second]) in self.steps.iter_mut().zip(&elastic.cuts) {
            match &mut step.task {
                Task::Send(send) => send.data = elastic.stretched(first),
                Task::Receive(Receiving {
                    room: Room::Exact(span) | Room::AtMost(span), ..
                }) => *span = elastic.stretched(first),
                Task::Copy { from, to } => {
                    (*from, *to) = (elastic.stretched(first), elastic.stretched(second));
                    if from.len != to.len {
                        return false;
                    }
                }
                _ => {}
            }
        }
        [self.needs.input_len, self.needs.output_len] =
            [Span::INPUT, Span::OUTPUT].map(|side| elastic.len_of(side));
        self.needs.scratch_len = elastic.len_of(Span::SCRATCH);
        // Ranks that agree on a size all know the output's blocks.
        let mut recount = 0;
        if self.agreement.size.is_some() {
            let counts = Agreement::digest_of(extent.lists[1]);
            recount = std::mem::replace(&mut self.agreement.counts, counts) ^ counts;
            (self.agreement.size, self.agreement.fingerprint) =
                (Some(extent.lens[1]), self.agreement.fingerprint ^ recount);
            self.likeness = self.agreement.likeness(&self.call);
        }
        // A receive of any length compares no total.
        for channel in self.channels.iter_mut().filter(|_| extent.lengths != Lengths::OfMail) {
            let total = |steps: &[u32]| {
                let lens = steps.iter().map(|&step| self.steps[step as usize].task.message_len());
                Terms::new(
                    self.call.shared_root(),
                    self.agreement.size.unwrap_or_else(|| lens.fold(0, usize::wrapping_add)),
                )
            };
            let (terms_out, terms_in) = (total(&channel.sends), total(&channel.receives));
            channel.terms_in = channel.terms_in.map(|_| terms_in);
            channel.fingerprint ^= recount;
            for (steps, terms) in [(&channel.sends, terms_out), (&channel.receives, terms_in)] {
                for &step in steps {
                    if let Some(envelope) = self.steps[step as usize].task.envelope() {
                        (envelope.terms, envelope.fingerprint) = (terms, channel.fingerprint);
                    }
                }
            }
        }
        if let Some(tape) = &mut self.tape {
            tape.follow(&self.steps, self.needs.scratch_len);
        }
        true
    }
}
