//! Hazard pointers: memory reclamation for lock-free structures.

// The queue is the only user of the crate-private part.
#![allow(dead_code)]

mod chain;
mod domain;
mod local;
mod protect;
mod record;
mod registry;
mod slot;
mod tagged;

pub use domain::Domain;
pub use protect::Hazard;
pub use tagged::{AtomicTagged, Tagged};
