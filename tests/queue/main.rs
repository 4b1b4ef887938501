//! `Queue`, through its public interface.

#[path = "../common/mod.rs"]
mod common;

mod allocation;
mod items;
mod memory;
mod model;
mod threads;
