//! `ArrayQueue`, through its public interface.

#![cfg(not(loom))]

#[path = "../common/mod.rs"]
mod common;

mod items;
mod memory;
mod model;
mod threads;
