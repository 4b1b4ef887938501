//! A fast lock-free queue, for threads that must never wait on each other.
//!
//! - **Lock-free.** A thread that is frozen anywhere in a push or pop holds up no other.
//! - **Linearizable**, first in and first out, for any number of producers and consumers.
//! - **No allocation** and no system call, within the terms of [`Queue::with_capacity`].
//!
//! ```
//! let queue = hazq::Queue::new();
//! std::thread::scope(|threads| {
//!     threads.spawn(|| queue.push("tick"));
//! });
//! assert_eq!(queue.pop(), Some("tick"));
//! ```
//!
//! | Name | What it is | Feature |
//! |---|---|---|
//! | [`Queue`] | An unbounded queue, which replaces crossbeam's `SegQueue` | |
//! | [`Producer`], [`Consumer`] | Its owned ends, which need no compare-and-swap while they have no clone | |
//! | [`ArrayQueue`] | A bounded queue, which replaces crossbeam's | |
//! | [`concurrent_queue`] | Either of them, closable, which replaces the crate of that name | |
//! | `channel` | Blocking and async channels over the queues, with `select!` | `channel` |
//! | `broadcast` | A channel whose every receiver sees every message | `broadcast` |
//! | `hazard` | A cell for shared state, and hazard pointers for your own structures | `hazard` |
//! | `timer` | A scheduler that is precise to microseconds | `timer` |
//! | `rt` | Priority, affinity and memory locking; most settings need Linux | `timer` |
//! | `telemetry` | Metrics, and a debug server that never blocks its callers; Linux only | `telemetry` |
//!
//! The default features are `std`, `channel`, `broadcast`, `hazard` and `timer`. With none, the queues
//! need only `core` and `alloc`; `std` alone makes a busy [`Queue`] faster. The feature `futures`
//! adds `Stream` and `Sink` to the channel. The feature `loom` shows the queues and the channel to
//! your own loom models, under `--cfg loom`.
//!
//! The queues are lock-free where a compare-and-swap can be two pointers wide, as on x86, x86_64
//! and aarch64. Elsewhere `portable-atomic` supplies that with a spin lock.

#![cfg_attr(not(any(feature = "std", test)), no_std)]
#![cfg_attr(
    docsrs,
    feature(doc_cfg),
    doc(auto_cfg(hide(loom, test, feature = "loom")))
)]
// The queues have parts that only these two use.
#![cfg_attr(
    not(all(feature = "channel", feature = "hazard")),
    allow(dead_code, unused_imports)
)]
// The mocks leave much of the real queues unused.
#![cfg_attr(
    all(loom, feature = "loom", not(test)),
    allow(dead_code, unused_imports)
)]

extern crate alloc;

mod backoff;
mod hash;
mod outcome;
#[cfg(any(feature = "channel", feature = "hazard"))]
mod panics;
#[cfg(any(feature = "channel", feature = "hazard"))]
mod parcel;
mod std_traits;
mod sync;
mod sys;

mod array_queue;
#[cfg(feature = "broadcast")]
pub mod broadcast;
#[cfg(feature = "channel")]
pub mod channel;
pub mod concurrent_queue;
#[cfg(feature = "hazard")]
pub mod hazard;
#[cfg(not(feature = "hazard"))]
mod hazard;
#[cfg(all(loom, feature = "loom", not(test)))]
mod mock;
mod queue;
#[cfg(feature = "timer")]
pub mod rt;
#[cfg(all(target_os = "linux", feature = "telemetry"))]
pub mod telemetry;
#[cfg(feature = "timer")]
pub mod timer;

pub use array_queue::{ArrayQueue, IntoIter as ArrayIntoIter};
pub use queue::{Consumer, IntoIter, Producer, Queue, prepare_thread};

/// Makes doctests of the manual's examples.
#[cfg(all(
    doctest,
    target_os = "linux",
    feature = "default",
    feature = "telemetry"
))]
#[doc = include_str!("../README.md")]
#[doc = include_str!("../docs/queue.md")]
#[doc = include_str!("../docs/array-queue.md")]
#[doc = include_str!("../docs/channel.md")]
#[doc = include_str!("../docs/broadcast.md")]
#[doc = include_str!("../docs/hazard.md")]
#[doc = include_str!("../docs/scheduler.md")]
#[doc = include_str!("../docs/real-time.md")]
#[doc = include_str!("../docs/telemetry.md")]
#[doc = include_str!("../docs/migrating.md")]
struct Manual;

// Mounted here because an integration test would link the std build and model nothing.
#[cfg(all(test, loom))]
#[path = "../tests/loom/mod.rs"]
mod models;
