//! The broadcast channel, as its users see it.

#![cfg(not(loom))]

mod api;
mod messages;
mod model;
mod threads;
mod waiting;
