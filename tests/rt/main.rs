//! Real-time set-up, checked against the kernel's own account.

#![cfg(all(not(loom), feature = "timer"))]

#[cfg(any(not(target_os = "linux"), miri))]
mod elsewhere;
#[cfg(all(target_os = "linux", not(miri)))]
mod memory;
#[cfg(all(target_os = "linux", not(miri)))]
mod privilege;
#[cfg(all(target_os = "linux", not(miri)))]
mod threads;
