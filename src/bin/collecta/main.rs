//! The `collecta` command.

fn main() {}
