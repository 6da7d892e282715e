//! The progress engine: runs the schedules of all outstanding operations, over any transport.
#![allow(unsafe_code)]

mod arrivals;
mod cache;
mod caller;
mod check;
mod context;
mod core;
mod deferred;
mod drive;
mod execute;
mod failure;
mod group;
mod identity;
mod inbound;
mod lifecycle;
mod operation;
mod outbound;
mod peers;
mod plan;
mod program;
mod routing;
mod scratch;
mod settings;
mod shared;
mod shutdown;
mod status;
mod thread;
mod watchdog;
mod window;

pub(crate) use cache::PlanKey;
pub(crate) use caller::ThreadMark;
pub(crate) use context::ContextKey;
pub(crate) use group::Group;
pub(crate) use identity::{Agreement, Call, Element, Kind, Label, hash};
pub(crate) use lifecycle::{Launch, Outcome, Steps};
pub(crate) use operation::OpKey;
pub(crate) use plan::Blueprint;
pub use program::CallbackContext;
pub(crate) use program::{CallbackFn, Inbox, Landing, Program, Stage};
pub(crate) use settings::Settings;
pub(crate) use shared::Shared;
pub use status::{Status, StepState};
