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
mod memory;
mod model;
mod reentrancy;
mod threads;
