//! A bound on work, so that a small but tangled schedule cannot hang the verifier.

use crate::analysis::{Fault, FaultKind};

pub(super) struct Budget {
    allowed: usize,
    spent: usize,
    unit: &'static str,
}

impl Budget {
    /// For work that takes memory. `size` counts steps and dependencies.
    pub fn of_intervals(size: usize) -> Self {
        Self { allowed: (1 << 24) + 8 * size, spent: 0, unit: "intervals of bytes" }
    }

    /// For work that takes only time.
    pub fn of_visits(size: usize) -> Self {
        Self { allowed: (1 << 30) + 8 * size, spent: 0, unit: "dependencies and operands" }
    }

    pub fn spend(&mut self, amount: usize) -> Result<(), Fault> {
        self.spent = self.spent.saturating_add(amount);
        if self.spent <= self.allowed {
            return Ok(());
        }
        let Self { allowed, unit, .. } = self;
        let message = format!("too complex to verify: it takes following over {allowed} {unit}");
        Err(Fault::new(FaultKind::TooComplex, message))
    }
}
