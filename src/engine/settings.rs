//! The settings that the engine itself reads.

use std::time::Duration;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Settings {
    /// Whether ranks compare their calls before they move data.
    pub check: bool,
    /// How long an operation may stand still before it is reported.
    pub stall: Duration,
    /// The most operations that run at once on one communicator.
    pub window: usize,
    /// The most bulk receives that are posted at once, each under its own tag.
    pub tags: u32,
    pub progress_thread: bool,
    /// Whether operations stand still in blocking MPI calls for want of `MPI_THREAD_MULTIPLE`.
    pub lacks_thread_level: bool,
    pub limits: Limits,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            check: false,
            stall: Duration::from_secs(60),
            window: 64,
            tags: 1024,
            progress_thread: false,
            lacks_thread_level: true,
            limits: Limits::DEFAULT,
        }
    }
}

/// The sizes of the engine's own lists, caches and batches. They bound time and memory, and no
/// result or verdict depends on them, which the simulator shows by shrinking them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Limits {
    /// The plans kept for each communicator.
    pub plans: usize,
    /// Their bytes. The latest is kept whatever its size.
    pub plan_bytes: usize,
    /// The scratch kept between operations. The latest buffer is kept whatever its size.
    pub scratch_bytes: usize,
    /// The operations whose slots keep their memory.
    pub slots: usize,
    /// The bytes from one peer that may wait for their receives before it is told to offer.
    pub early_bytes: usize,
    /// The dropped communicators for which a stray message is reported at once, not at the end.
    pub closed: usize,
    /// The runs of like calls that can still be put into words after they have ended.
    pub history: usize,
    /// The generations of a communicator's descent that one query names.
    pub generations: usize,
    /// The ranks that hear of a failure at once.
    pub first_notices: usize,
    /// The operations that one look of the watchdog visits.
    pub visits: usize,
    /// The frames that one pass takes from one lane or network.
    pub frames: usize,
    /// The operators, callbacks, stages and long copies that one pass runs.
    pub jobs: usize,
    /// Among so few ranks, a frame for each pair costs an exchange less than NBX does.
    pub all_pairs_ranks: usize,
    /// Where the counters start that name operations and posts, and that wrap.
    pub first_serial: u32,
}

impl Limits {
    pub const DEFAULT: Self = Self {
        plans: 512,
        plan_bytes: 64 << 20,
        scratch_bytes: 256 << 20,
        slots: 1024,
        early_bytes: 1 << 20,
        closed: 1024,
        history: 1024,
        generations: 64,
        first_notices: 16,
        visits: 256,
        frames: 32,
        jobs: 16,
        all_pairs_ranks: 8,
        first_serial: 1,
    };

    /// Limits that a short program crosses. `draw` picks a number from 1 up to the one given.
    pub fn tight(mut draw: impl FnMut(usize) -> usize) -> Self {
        Self {
            plans: draw(3),
            plan_bytes: draw(4 << 10),
            scratch_bytes: draw(64 << 10),
            slots: draw(3),
            early_bytes: draw(1 << 10),
            closed: draw(2),
            history: draw(2),
            generations: draw(2),
            first_notices: draw(2),
            visits: draw(3),
            frames: draw(2),
            jobs: draw(2),
            all_pairs_ranks: 1,
            first_serial: u32::MAX - draw(16) as u32,
        }
    }
}
