//! A lock-free queue, channel and scheduler for threads that must never wait on each other.

mod sync;
mod sys;

pub mod channel;
pub mod hazard;
mod queue;
#[cfg(all(target_os = "linux", feature = "timer"))]
pub mod rt;
#[cfg(all(target_os = "linux", feature = "telemetry"))]
pub mod telemetry;
#[cfg(all(target_os = "linux", feature = "timer"))]
pub mod timer;

pub use queue::{IntoIter, Queue, prepare_thread};

// Mounted here because an integration test would link the std build and model nothing.
#[cfg(all(test, loom))]
#[path = "../tests/loom/mod.rs"]
mod models;
