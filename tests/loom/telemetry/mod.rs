//! Models of the telemetry.

mod mailbox;
mod metrics;
