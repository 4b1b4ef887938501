//! Metrics and the debug server, over real sockets on loopback and temporary paths.

#![cfg(all(not(loom), target_os = "linux", feature = "telemetry"))]

mod limits;
mod listening;
mod messages;
mod metrics;
mod prometheus;
mod resources;
mod snapshots;
mod support;
