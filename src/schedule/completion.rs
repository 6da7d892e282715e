//! The steps that an operator needs before and after its reduction.

use super::{Action, BufferId, Region, Routine, RoutineSize, Schedule, Shape, Step};
use crate::op::{OperatorFacts, Widening};

/// A step that makes all of `into`, from `from` or in place.
fn conversion(
    name: &'static str,
    [from, into]: [Region; 2],
    code: impl Fn(&[u8], &mut [u8]) + Send + Sync + 'static,
) -> Step {
    let size = RoutineSize { moved: from.len.max(into.len), held: 0 };
    let action = Action::routine(
        [from, into],
        Routine::new(name, size, move |from, into, _| code(from, into)),
    );
    Step { action, after: Vec::new() }
}

fn barrier() -> Step {
    Step { action: Action::Barrier, after: Vec::new() }
}

impl Schedule {
    /// This reduction of partial results, with what its operator needs before and after: widening,
    /// a division and narrowing. Its output combines so many `operands`, or with none is to stay as
    /// it is.
    pub(crate) fn completed_for(
        self,
        operator: &OperatorFacts,
        operands: usize,
        keeps_output: bool,
    ) -> Self {
        let divided = match operator.division.filter(|_| operands > 1) {
            Some(divide) => {
                let regions =
                    [0, self.shape().output_len].map(|len| Region::new(BufferId::Output, len));
                let division = conversion("divide", regions, move |_, sums| divide(sums, operands));
                let steps = self.steps().iter().cloned().chain([barrier(), division]);
                Self::from_steps(self.shape().clone(), steps.collect())
            }
            None => self,
        };
        match operator.widening {
            Some(widening) => divided.widened(widening, keeps_output, operands > 0),
            None => divided,
        }
    }

    /// This schedule run on wide copies, in scratch, of buffers that are half as long.
    fn widened(&self, widening: Widening, reads_output: bool, writes_output: bool) -> Self {
        let wide = self.shape();
        let mut shape = Shape {
            input_len: wide.input_len / 2,
            output_len: wide.output_len / 2,
            ..wide.clone()
        };
        let [input, output] = [BufferId::Input, BufferId::Output].map(|buffer| {
            let offset = shape.scratch_len.next_multiple_of(shape.element_size);
            let copy = Region { buffer: BufferId::Scratch, offset, len: wide.len_of(buffer) };
            shape.scratch_len = copy.end();
            [Region::new(buffer, shape.len_of(buffer)), copy]
        });
        let place = |region: Region| match region.buffer {
            BufferId::Input => input[1].slice(region.offset..region.end()),
            BufferId::Output => output[1].slice(region.offset..region.end()),
            _ => region,
        };
        let read = [(input, wide.input_len > 0), (output, reads_output)];
        let mut steps = Vec::from_iter(
            read.iter().filter(|it| it.1).map(|it| conversion("widen", it.0, widening.widen)),
        );
        steps.push(barrier());
        let shift = steps.len();
        steps.extend(self.steps().iter().map(|step| step.relocated(place, shift)));
        if writes_output {
            steps
                .extend([barrier(), conversion("narrow", [output[1], output[0]], widening.narrow)]);
        }
        Self::from_steps(shape, steps)
    }
}
