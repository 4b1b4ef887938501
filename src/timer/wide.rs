//! The 128-bit atomic of the slots and the free list.

#[cfg(all(test, loom))]
#[path = "../../tests/loom/timer/wide.rs"]
mod model;
#[cfg(all(test, loom))]
pub(crate) use model::AtomicU128;
#[cfg(not(all(test, loom)))]
pub(crate) use portable_atomic::AtomicU128;
