//! Real-time set-up, checked against the kernel's own account.

#![cfg(all(target_os = "linux", feature = "timer"))]

#[path = "../common/mod.rs"]
mod common;
mod memory;
mod privilege;
mod threads;
