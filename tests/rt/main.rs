//! Real-time set-up, checked against the kernel's own account.

#![cfg(all(not(loom), feature = "timer"))]

#[path = "../common/mod.rs"]
mod common;
#[cfg(not(target_os = "linux"))]
mod elsewhere;
#[cfg(target_os = "linux")]
mod memory;
#[cfg(target_os = "linux")]
mod privilege;
#[cfg(target_os = "linux")]
mod threads;
