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

// # Invariants
//
// 1. A reader sets a slot, fences, and then finds the object still linked. A scan learns that the
//    object is unlinked, fences, and then reads the slots. One of the two fences comes first, so
//    either the scan sees the slot, or the reader sees the object gone. In an asymmetric domain
//    the scan's `membarrier` supplies the reader's fence.
// 2. Every slot that is held is among those that a scan reads. A record leaves the scans only when
//    its thread has gone and its slots are free, and an extra slot only when it is released.
// 3. Each piece of garbage is in one place: a thread's retire list, a cell's backlog, or the hands
//    of the one thread that has claimed it. A thread that exits takes none in hand.
// 4. Only a record's leaseholder takes its slots, adds to its list or uses its spare blocks. It
//    looks the record up anew after any destructor, which may have moved it to another thread.
// 5. No borrow of a thread's state lasts across a call of the allocator, unless a second call can
//    do without that state.
//
// A load takes effect at its last reading of the pointer, and a write at its exchange.
//
// # Layers
//
// Each imports only from those below it.
//
// | files | job |
// |---|---|
// | `atomic`, `old_values` | the safe cell, and what becomes of the values that it replaces |
// | `builder`, `reclaimer` | making a domain, and reclaiming one in the background |
// | `domain` | the counted handle |
// | `protect`, `offload`, `stats` | what the handle gives out |
// | `scan` | when and how garbage is freed |
// | `thread/` | which records the calling thread has |
// | `state/` | what a domain stores |
// | `raw/` | slots, guests and the shared retire list, which is all that the queues need |
// | `support/`, `tagged` | building blocks |

pub(crate) mod raw;
pub(crate) mod support;
mod tagged;

pub(crate) use support::announce::announce_and_validate;
pub use tagged::{AtomicTagged, Tagged};

#[cfg(feature = "hazard")]
mod atomic;
#[cfg(feature = "hazard")]
mod builder;
#[cfg(feature = "hazard")]
mod domain;
#[cfg(feature = "hazard")]
mod offload;
#[cfg(feature = "hazard")]
mod old_values;
#[cfg(feature = "hazard")]
mod protect;
#[cfg(feature = "hazard")]
mod reclaimer;
#[cfg(feature = "hazard")]
mod scan;
#[cfg(feature = "hazard")]
mod state;
#[cfg(feature = "hazard")]
mod stats;
#[cfg(feature = "hazard")]
mod thread;

#[cfg(all(doctest, feature = "hazard"))]
mod misuse;

#[cfg(feature = "hazard")]
pub use {
    atomic::{Atomic, Guard},
    builder::DomainBuilder,
    domain::Domain,
    offload::Offload,
    protect::Hazard,
    reclaimer::Reclaimer,
    stats::{FenceMode, Stats},
};
