//! `Queue`, through its public interface.

#![cfg(not(loom))]

#[path = "../common/mod.rs"]
mod common;

mod allocation;
mod items;
mod memory;
mod model;
mod threads;
