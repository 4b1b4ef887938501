//! `ArrayQueue`, through its public interface.

#[path = "../common/mod.rs"]
mod common;

mod items;
mod memory;
mod model;
mod threads;
