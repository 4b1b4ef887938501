//! The telemetry suite.

use peers::Suite;

pub fn run(_suite: &mut Suite) {}
