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
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            check: false,
            stall: Duration::from_secs(60),
            window: 64,
            tags: 1024,
            progress_thread: false,
        }
    }
}
