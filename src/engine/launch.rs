//! A call on its way into the engine.

use std::sync::Arc;

use super::call::Call;
use super::program::Program;
use crate::Error;
use crate::buffer::Binding;
use crate::op::Kernel;
use crate::schedule::Packing;

/// All that there is to say about an operation that is to start.
pub(crate) struct Launch<'a> {
    pub call: Call,
    pub input: Binding,
    pub output: Binding,
    /// Whether the output's first contents are read, or not all overwritten.
    pub keeps_output: bool,
    /// With `lists`, whatever decides the first plan beyond the call and the buffers' lengths.
    pub variant: usize,
    pub lists: [&'a [usize]; 2],
    pub kernel: Option<Kernel>,
    /// Gives the stages after the first plan, or all of them.
    pub program: Option<Box<dyn Program>>,
    pub span: Option<Arc<tracing::Span>>,
    /// Why the call is wrong. It still takes its place, to fail the ranks that would wait for it.
    pub refusal: Option<Error>,
}

impl Launch<'_> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn new(call: Call) -> Self {
        Self {
            call,
            input: Binding::NONE,
            output: Binding::NONE,
            keeps_output: true,
            variant: 0,
            lists: [&[], &[]],
            kernel: None,
            program: None,
            span: None,
            refusal: None,
        }
    }

    /// Refuses the call if `checked` is its first error.
    #[inline(always)]
    pub fn require(&mut self, checked: Result<(), Error>) {
        if let Err(error) = checked {
            self.refusal.get_or_insert(error);
        }
    }

    /// The elements that take part in the input and in the output.
    #[inline(always)]
    pub fn counts(&self) -> [usize; 2] {
        let size = self.call.element.size;
        [&self.input, &self.output].map(|binding| binding.len(size) / size)
    }

    #[inline(always)]
    pub(super) fn packing(&self) -> Packing {
        Packing {
            input: self.input.layout.is_some(),
            output: self.output.layout.is_some(),
            keeps_output: self.keeps_output,
        }
    }
}
