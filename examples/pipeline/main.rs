//! What a debug feed costs an order pipeline, above all when its reader stalls.
//!
//! ```text
//! 1,000 connections -> epoll thread -> queue -> workers -> queue -> publisher -> monitor
//! ```
//!
//! `cargo run --release --features telemetry --example pipeline [SECONDS [ORDERS_PER_SECOND]]`
//!
//! Each design runs with no monitor, a prompt one, and one that stops reading for half of the run.
//! Latency is taken at a fixed offered rate, from when an order should have been sent until its
//! debug line is out of the publisher's hands. Throughput is taken at saturation, in a run a
//! quarter as long.

#[cfg(all(target_os = "linux", feature = "telemetry"))]
mod trial;

#[cfg(all(target_os = "linux", feature = "telemetry"))]
fn main() -> std::io::Result<()> {
    trial::compare()
}

#[cfg(not(all(target_os = "linux", feature = "telemetry")))]
fn main() {
    eprintln!("This example needs Linux and `--features telemetry`.");
}
