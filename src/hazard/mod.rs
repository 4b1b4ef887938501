//! Hazard pointers: memory reclamation with bounded garbage, and no thread waiting on another.
//!
//! A reader announces the address that it is about to use. A writer that has unlinked an object
//! *retires* it, and a later *scan* frees the retired objects that nobody announces. A reader that
//! stalls holds back only what it announces.
//!
//! [`Atomic`] does all this behind a safe interface:
//!
//! ```
//! use hazq::hazard::Atomic;
//!
//! let gains = Atomic::new(vec![1.0, 0.5]);
//! let before = gains.load();
//! gains.store(vec![0.0, 0.0]);
//!
//! assert_eq!(*before, [1.0, 0.5]); // lives until the guard goes
//! assert_eq!(*gains.load(), [0.0, 0.0]);
//! ```
//!
//! To build a structure of your own, use [`Domain`], [`Hazard`] and [`AtomicTagged`], as
//! `examples/treiber_stack.rs` does. To keep scans and destructors off a real-time thread, use a
//! [`Reclaimer`].

mod announce;
mod atomic;
mod block;
mod builder;
mod chain;
pub(crate) mod departures;
mod domain;
mod local;
#[cfg(doctest)]
mod misuse;
mod protect;
mod reclaimer;
mod record;
mod registry;
mod retired;
mod ring;
mod scan;
mod slot;
mod stats;
mod tagged;

#[allow(unused_imports)]
pub(crate) use {announce::announce_and_validate, chain::Chain, local::attachment};

pub use atomic::{Atomic, Guard};
pub use builder::DomainBuilder;
pub use domain::Domain;
pub use protect::Hazard;
pub use reclaimer::{Offload, Reclaimer};
pub use stats::{FenceMode, Stats};
pub use tagged::{AtomicTagged, Tagged};
