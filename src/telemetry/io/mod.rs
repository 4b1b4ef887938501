//! The I/O thread. Nothing here is touched by any other thread once that one has started.

mod clients;
mod connection;
mod listener;
mod reactor;
mod scrapers;

pub(super) use listener::{Listener, Protocol};
pub(super) use reactor::Reactor;
