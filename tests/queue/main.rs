//! `Queue`, through its public interface.

#![cfg(not(loom))]

mod allocation;
mod capacity;
mod ends;
mod items;
// These start processes.
#[cfg(not(miri))]
mod memory;
mod model;
#[cfg(not(miri))]
mod reentrancy;
mod threads;
