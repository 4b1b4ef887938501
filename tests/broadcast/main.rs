//! The broadcast channel, as its users see it.

#![cfg(not(loom))]

mod api;
#[path = "../common/mod.rs"]
mod common;
mod messages;
mod model;
mod threads;
mod waiting;
