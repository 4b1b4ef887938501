//! `ArrayQueue`, through its public interface.

#![cfg(not(loom))]

mod items;
mod memory;
mod model;
#[cfg(all(target_os = "linux", not(any(miri, hazq_tsan))))]
mod signals;
mod threads;
