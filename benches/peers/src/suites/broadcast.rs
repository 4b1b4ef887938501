//! The broadcast channel.

pub fn run(_: &mut peers::Suite) {}
