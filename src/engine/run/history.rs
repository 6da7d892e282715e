//! The latest operations that succeeded, so that an error which shows only later can name them.

use std::collections::VecDeque;

use super::operation::Operation;
use crate::engine::call::Call;
use crate::transport::{FrameKind, OperationName, Terms};

/// Like calls that followed each other on one communicator.
struct Streak {
    context: u64,
    sequences: std::ops::Range<u64>,
    likeness: (u8, u32, Terms),
    call: Call,
    size_and_algorithm: (Option<usize>, Option<&'static str>),
}

pub(super) struct History {
    streaks: VecDeque<Streak>,
    most: usize,
}

impl History {
    pub fn new(most: usize) -> Self {
        Self { streaks: VecDeque::with_capacity(most), most }
    }

    #[inline(always)]
    pub fn record(&mut self, op: &Operation) {
        let header = op.header(FrameKind::DATA);
        let likeness = (header.method, header.fingerprint, header.terms);
        match self.streaks.back_mut() {
            Some(last)
                if (last.context, last.sequences.end) == op.name && last.likeness == likeness =>
            {
                last.sequences.end += 1
            }
            _ => self.begin_streak(op, likeness),
        }
    }

    fn begin_streak(&mut self, op: &Operation, likeness: (u8, u32, Terms)) {
        if self.streaks.len() == self.most {
            self.streaks.pop_front();
        }
        self.streaks.push_back(Streak {
            context: op.name.0,
            sequences: op.name.1..op.name.1 + 1,
            likeness,
            call: op.call.clone(),
            size_and_algorithm: op.size_and_algorithm(),
        });
    }

    pub fn in_full(&self, (context, sequence): OperationName) -> Option<String> {
        let has_it =
            |streak: &&Streak| streak.context == context && streak.sequences.contains(&sequence);
        let Streak { call, size_and_algorithm: (size, algorithm), .. } =
            self.streaks.iter().rfind(has_it)?;
        Some(call.in_full(sequence, *size, *algorithm))
    }
}
