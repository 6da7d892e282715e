//! Handing buffers and programs to the engine: the one place where an `Op` is made.
#![allow(unsafe_code)]

use std::any::Any;
use std::sync::Arc;

use bytemuck::Pod;

use super::op::Held;
use super::planner::check_element;
use super::{Comm, Op};
use crate::Error;
use crate::buffer::{Binding, Buffer, BufferMut, Layout, Pinned};
use crate::engine::{Blueprint, Call, CallbackFn, Launch, OpKey, PlanKey, Program, Steps};
use crate::op::Kernel;
use crate::schedule::Packing;

/// Which elements of a buffer an operation uses.
pub(crate) enum Part {
    All,
    Nothing,
    /// Counted within the buffer's own view, if it is one.
    Only(Layout),
}

/// A call with one cached schedule.
pub(crate) struct Request<'a> {
    pub call: Call,
    pub sends: Part,
    pub receives: Part,
    /// Whether the receive buffer's first contents are read, or not all overwritten.
    pub keeps_output: bool,
    pub kernel: Option<Kernel>,
    pub callback: Option<CallbackFn>,
    /// With `lists`, whatever decides the schedule beyond the call and the buffers' lengths.
    pub variant: usize,
    pub lists: [&'a [usize]; 2],
    /// A bad argument that the caller has found.
    pub refusal: Option<Error>,
}

impl Request<'_> {
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn new(call: Call) -> Self {
        Self {
            call,
            sends: Part::All,
            receives: Part::All,
            keeps_output: true,
            kernel: None,
            callback: None,
            variant: 0,
            lists: [&[], &[]],
            refusal: None,
        }
    }
}

/// The elements that take part in each buffer.
#[derive(Clone, Copy)]
pub(crate) struct Lengths {
    pub send: usize,
    pub recv: usize,
}

impl Part {
    /// Narrows a binding to this part, and checks that it lies within the buffer.
    #[cfg_attr(not(debug_assertions), inline(always))]
    fn select(
        &self,
        binding: &mut Binding,
        element_size: usize,
        written: bool,
    ) -> Result<(), Error> {
        match self {
            Self::Nothing => *binding = Binding::NONE,
            Self::All if binding.layout.is_none() => {}
            Self::All => Self::narrow(None, binding, element_size, written)?,
            Self::Only(part) => Self::narrow(Some(part), binding, element_size, written)?,
        }
        Ok(())
    }

    fn narrow(
        part: Option<&Layout>,
        binding: &mut Binding,
        element_size: usize,
        written: bool,
    ) -> Result<(), Error> {
        let name = if written { "receive" } else { "send" };
        let check = |layout: &Layout, len| {
            layout.check(len, written).map_err(|cause| {
                Error::argument(format_args!("the {name} buffer's layout: {cause}"))
            })
        };
        if let Some(part) = part {
            if let Some(view) = &binding.layout {
                check(view, binding.bytes.len / element_size)?;
                check(part, view.len())?;
            }
            binding.layout = Some(
                binding.layout.as_ref().map_or_else(|| part.clone(), |view| part.within(view)),
            );
        }
        binding
            .layout
            .iter()
            .try_for_each(|layout| check(layout, binding.bytes.len / element_size))?;
        if binding.len(element_size) > isize::MAX as usize {
            return Err(Error::argument(format_args!(
                "the {name} buffer's layout selects more bytes than can be addressed"
            )));
        }
        Ok(())
    }
}

impl Comm {
    /// Starts an operation on a send buffer and a receive buffer. `draw` runs on a cache miss.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn start_pair<T: Pod, S: Buffer<T>, R: BufferMut<T>>(
        &self,
        request: Request<'_>,
        send: S,
        recv: R,
        draw: impl FnOnce(Lengths) -> Result<Blueprint, Error>,
    ) -> Op<(S, R)> {
        let mut buffers = Pinned::new((send, recv));
        let (send, recv) = buffers.get_mut();
        // SAFETY: the `Op` owns both buffers until the operation ends, or surrenders them.
        let key = unsafe { self.start::<T>(request, send.bind(), recv.bind(), draw) };
        self.op(
            key,
            Held::Buffers(buffers, |(send, recv)| Box::new((send.surrender(), recv.surrender()))),
        )
    }

    /// Starts an operation on one buffer, which is the output. If the request has a layout for
    /// each side it is the input as well, packed before anything is written.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn start_one<T: Pod, B: BufferMut<T>>(
        &self,
        request: Request<'_>,
        buffer: B,
        draw: impl FnOnce(Lengths) -> Result<Blueprint, Error>,
    ) -> Op<B> {
        let mut buffer = Pinned::new(buffer);
        let output = buffer.get_mut().bind();
        let input = if let (Part::Only(_), Part::Only(_)) = (&request.sends, &request.receives) {
            output.clone()
        } else {
            Binding::NONE
        };
        // SAFETY: the `Op` owns the buffer until the operation ends, or surrenders it. Where it is
        // both input and output, a fence separates packing from unpacking and nothing else uses it.
        let key = unsafe { self.start::<T>(request, input, output, draw) };
        self.op(key, Held::Buffers(buffer, B::surrender))
    }

    /// Starts an operation with no buffers.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub(crate) fn start_bare(
        &self,
        request: Request<'_>,
        draw: impl FnOnce(Lengths) -> Result<Blueprint, Error>,
    ) -> Op<()> {
        // SAFETY: there is no memory to keep.
        let key = unsafe { self.start::<u8>(request, Binding::NONE, Binding::NONE, draw) };
        self.op(key, Held::Buffers(Pinned::new(()), |()| Box::new(())))
    }

    /// Starts an operation that runs in stages. `conclude` makes its result, also after a failure;
    /// it gets no program if the call or the wait was refused outright.
    pub(crate) fn start_program<P: Program, B>(
        &self,
        call: Call,
        program: P,
        conclude: impl FnOnce(Option<P>) -> (B, Result<(), Error>) + Send + 'static,
    ) -> Op<B> {
        let mut launch = Launch { program: Some(Box::new(program)), ..Launch::new(call) };
        // SAFETY: the launch has no bindings; the engine owns the program that its stages borrow.
        let key = unsafe { self.submit(&mut launch, Steps::<fn() -> _>::Staged) };
        let own_type = |program: Box<dyn Program>| {
            (program as Box<dyn Any>).downcast().ok().map(|program| *program)
        };
        self.op(key, Held::Program(Box::new(move |program| conclude(program.and_then(own_type)))))
    }

    #[cfg_attr(not(debug_assertions), inline(always))]
    fn op<B>(&self, key: Result<OpKey, Error>, held: Held<B>) -> Op<B> {
        Op::new(self.engine().shared().clone(), key, held)
    }

    /// # Safety
    /// The bindings' memory must stay alive, and be used by nothing else, until the operation ends.
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn start<T>(
        &self,
        request: Request<'_>,
        send: Binding,
        recv: Binding,
        draw: impl FnOnce(Lengths) -> Result<Blueprint, Error>,
    ) -> Result<OpKey, Error> {
        let Request {
            call,
            sends,
            receives,
            keeps_output,
            kernel,
            callback,
            variant,
            lists,
            refusal,
        } = request;
        let (size, kind, root) = (size_of::<T>(), call.kind, call.root.unwrap_or(0));
        let element = std::ptr::from_ref(call.element).addr();
        let operator = call.operator.map_or(0, |operator| std::ptr::from_ref(operator).addr());
        let mut launch = Launch {
            call,
            input: send,
            output: recv,
            keeps_output,
            kernel,
            callback,
            program: None,
            span: None,
        };
        let refusal = if let Err(error) = check_element::<T>() {
            Some(error)
        } else if refusal.is_some() {
            refusal
        } else if let Err(error) = sends.select(&mut launch.input, size, false) {
            Some(error)
        } else {
            receives.select(&mut launch.output, size, true).err()
        };
        let steps = match refusal {
            None => {
                // Where one buffer is on both sides, packing is what keeps the two apart.
                if launch.input.bytes.start != launch.output.bytes.start {
                    launch.input.flatten(size);
                    launch.output.flatten(size);
                }
                let lengths = Lengths {
                    send: launch.input.len(size) / size,
                    recv: launch.output.len(size) / size,
                };
                let Packing { input, output, keeps_output } = launch.packing();
                let flags = usize::from(kind.0) << 3
                    | usize::from(input) << 2
                    | usize::from(output) << 1
                    | usize::from(keeps_output);
                let words =
                    [flags, root as usize, element, operator, lengths.send, lengths.recv, variant];
                Steps::Cached(PlanKey { words, lists }, move || draw(lengths))
            }
            Some(error) => Steps::Refused(error),
        };
        // SAFETY: the caller keeps the memory, the layouts are checked, and the key has the packing.
        unsafe { self.submit(&mut launch, steps) }
    }

    /// # Safety
    /// As for the engine's `start`.
    #[cfg_attr(not(debug_assertions), inline(always))]
    unsafe fn submit(
        &self,
        launch: &mut Launch,
        steps: Steps<'_, impl FnOnce() -> Result<Blueprint, Error>>,
    ) -> Result<OpKey, Error> {
        launch.call.label.clone_from(&self.label);
        if tracing::span_enabled!(target: "collecta", tracing::Level::DEBUG) {
            launch.span = Some(self.span(&launch.call));
        }
        // SAFETY: the caller's promise.
        unsafe { self.engine().shared().start(self.context(), launch, steps) }
    }

    #[cold]
    fn span(&self, call: &Call) -> Arc<tracing::Span> {
        let (collective, label) = (call.kind.name(), call.label());
        let sequence = self.engine().shared().next_sequence(self.context());
        Arc::new(
            tracing::debug_span!(target: "collecta", "operation", collective, sequence, rank = self.rank(), root = call.root, label),
        )
    }
}
