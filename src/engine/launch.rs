//! A call on its way into the engine.

use std::sync::Arc;

use super::call::{Call, Element, Kind, Site};
use super::mail::Mail;
use super::plan::{Extent, Lengths, PlanKey, PlanRequest};
use super::program::Program;
use crate::Error;
use crate::buffer::{Binding, RawBytes};
use crate::op::{Kernel, OperatorFacts};
use crate::schedule::Packing;

/// The part of a launch that needs no destructor, and so can stay in registers. With the buffers'
/// lengths it decides the first plan, and it is all that a sprint needs.
#[derive(Clone, Copy)]
pub(crate) struct Gist<'a> {
    pub kind: Kind,
    pub root: Option<i32>,
    pub element: &'static Element,
    pub operator: Option<&'static OperatorFacts>,
    pub keeps_output: bool,
    pub variant: usize,
    pub lists: [&'a [usize]; 2],
    pub site: Site,
    /// A message's.
    pub tag: i32,
}

impl<'a> Gist<'a> {
    #[inline(always)]
    #[track_caller]
    pub fn new<T>(kind: Kind) -> Self {
        let Call { root, element, operator, site, .. } = Call::new::<T>(kind);
        Self {
            kind,
            root,
            element,
            operator,
            keeps_output: true,
            variant: 0,
            lists: [&[]; 2],
            site,
            tag: 0,
        }
    }

    /// The key of the plan for buffers with so many bytes, and these ones with a layout.
    #[inline(always)]
    pub(super) fn plan_key(&self, lens: [usize; 2], layouts: [bool; 2]) -> PlanKey<'a> {
        let packing =
            Packing { input: layouts[0], output: layouts[1], keeps_output: self.keeps_output };
        let call = (self.kind, self.root, self.element, self.operator);
        PlanKey::new(call, packing, lens, (self.variant, self.lists))
    }
}

impl Binding {
    /// The scope that lent it.
    #[inline(always)]
    pub(super) fn scope(&self) -> Option<usize> {
        self.loan?.scope
    }
}

impl<'a> From<Gist<'a>> for Launch<'a> {
    #[inline(always)]
    fn from(
        Gist { kind, root, element, operator, keeps_output, variant, lists, site, tag }: Gist<'a>,
    ) -> Self {
        Self {
            keeps_output,
            variant,
            lists,
            tag,
            ..Self::new(Call { kind, root, element, operator, label: None, site })
        }
    }
}

/// All that there is to say about an operation that is to start.
pub(crate) struct Launch<'a> {
    pub call: Call,
    pub input: Binding,
    pub output: Binding,
    /// Further arrays, which follow those in the input and in the output.
    pub more: &'a [[Binding; 2]],
    pub mail: Option<Box<Mail>>,
    /// Whether the output's first contents are read, or not all overwritten.
    pub keeps_output: bool,
    /// With `lists`, whatever decides the first plan beyond the call and the buffers' lengths.
    pub variant: usize,
    pub lists: [&'a [usize]; 2],
    pub lengths: Lengths,
    /// As in an [`Extent`].
    pub algorithm: Option<&'static str>,
    /// A message's.
    pub tag: i32,
    pub kernel: Option<Kernel>,
    /// Gives the stages after the first plan, or all of them.
    pub program: Option<Box<dyn Program>>,
    pub span: Option<Arc<tracing::Span>>,
    /// Why the call is wrong. It still takes its place, to fail the ranks that would wait for it.
    pub refusal: Option<Error>,
}

impl<'a> Launch<'a> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn new(call: Call) -> Self {
        Self {
            call,
            input: Binding::NONE,
            output: Binding::NONE,
            keeps_output: true,
            variant: 0,
            lists: [&[], &[]],
            more: &[],
            mail: None,
            lengths: Lengths::Fixed,
            algorithm: None,
            tag: 0,
            kernel: None,
            program: None,
            span: None,
            refusal: None,
        }
    }

    #[inline(always)]
    pub(super) fn gist(&self) -> Gist<'a> {
        let (
            &Self { keeps_output, variant, lists, .. },
            &Call { kind, root, element, operator, site, .. },
        ) = (self, &self.call);
        Gist { kind, root, element, operator, keeps_output, variant, lists, site, tag: self.tag }
    }

    /// The arrays of the input, or those of the output.
    #[inline(always)]
    pub(super) fn arrays(&self, side: usize) -> impl Iterator<Item = &Binding> {
        let first = [&self.input, &self.output][side];
        std::iter::once(first).chain(self.more.iter().map(move |pair| &pair[side]))
    }

    /// The bytes that take part in the input and in the output.
    #[inline(always)]
    pub(super) fn lens(&self) -> [usize; 2] {
        let size = self.call.element.size;
        let first = [self.input.len(size), self.output.len(size)];
        self.more.iter().fold(first, |lens, pair| {
            [0, 1].map(|side| lens[side].saturating_add(pair[side].len(size)))
        })
    }

    /// The same in elements.
    #[inline(always)]
    pub fn counts(&self) -> [usize; 2] {
        self.lens().map(|len| len / self.call.element.size)
    }

    #[inline(always)]
    pub(super) fn packing(&self) -> Packing {
        let has_layout = |side| self.arrays(side).any(|array| array.layout.is_some());
        Packing { input: has_layout(0), output: has_layout(1), keeps_output: self.keeps_output }
    }

    #[inline(always)]
    pub(super) fn plan_request(&self) -> PlanRequest<'_> {
        let (mut gist, lens, packing) = (self.gist(), self.lens(), self.packing());
        let mail = self.mail.as_deref().filter(|_| self.lengths == Lengths::OfMail);
        gist.lists = mail.map_or(gist.lists, |mail| mail.peers());
        PlanRequest {
            key: gist.plan_key(lens, [packing.input, packing.output]),
            extent: Extent::new(self.lengths, gist.lists, lens, gist.element.size),
            outgoing: mail.map_or(&[], Mail::outgoing),
        }
    }

    /// The same call with other counts and no memory, to draw a schedule for.
    pub(super) fn resized<'b>(&self, extent: &Extent<'b>) -> Launch<'b> {
        let [input, output] =
            extent.lens.map(|len| Binding::of(RawBytes { len, ..RawBytes::EMPTY }));
        let (keeps_output, variant, lists) = (self.keeps_output, self.variant, extent.lists);
        let algorithm = extent.algorithm;
        Launch {
            input,
            output,
            keeps_output,
            variant,
            lists,
            algorithm,
            ..Launch::new(self.call.clone())
        }
    }
}
