//! Shared memory between the ranks of one node.

mod ring;
