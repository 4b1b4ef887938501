//! `Queue`, through its public interface.

#![cfg(not(loom))]

#[path = "../common/mod.rs"]
mod common;

mod access;
mod actor;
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
