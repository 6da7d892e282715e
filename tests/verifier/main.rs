//! The verifier finds each kind of fault, and schedule files load or say why not.

mod collectives;
mod files;
mod interpreter;
mod local;
mod messages;
mod mutations;
mod properties;
mod results;
mod support;
