//! One suite for each part of hazq, behind the feature that holds its rivals.

#[cfg(feature = "array_queue")]
mod array_queue;
#[cfg(feature = "broadcast")]
mod broadcast;
#[cfg(feature = "channel")]
mod channel;
#[cfg(feature = "concurrent_queue")]
mod concurrent_queue;
#[cfg(feature = "hazard")]
mod hazard;
#[cfg(feature = "queue-short")]
mod queue;
#[cfg(feature = "telemetry")]
mod telemetry;
#[cfg(feature = "timer")]
mod timer;

use peers::Suite;

type Run = fn(&mut Suite);

pub const SUITES: &[(&str, Run)] = &[
    #[cfg(feature = "queue-short")]
    ("queue", queue::run),
    #[cfg(feature = "array_queue")]
    ("array_queue", array_queue::run),
    #[cfg(feature = "concurrent_queue")]
    ("concurrent_queue", concurrent_queue::run),
    #[cfg(feature = "channel")]
    ("channel", channel::run),
    #[cfg(feature = "broadcast")]
    ("broadcast", broadcast::run),
    #[cfg(feature = "hazard")]
    ("hazard", hazard::run),
    #[cfg(feature = "timer")]
    ("timer", timer::run),
    #[cfg(feature = "telemetry")]
    ("telemetry", telemetry::run),
];
