//! Running things on time, to the microsecond.
//!
//! | To | Use |
//! |---|---|
//! | run closures at deadlines or periodically, on a pool of threads | [`Scheduler`] |
//! | cancel or move one of them | [`Timer`] |
//! | keep timeouts in your own event loop | [`Timers`], and [`ManualClock`] in tests |
//! | pace a loop on your own thread | [`Ticker`] |
//! | sleep in async code, on any executor | [`Handle::sleep`] |
//!
//! # Guarantees
//!
//! - Nothing runs early.
//! - An accepted job runs exactly once, unless it is cancelled or reported by a shutdown.
//! - Jobs with equal deadlines are dispatched in the order in which they were scheduled.
//! - Scheduling, cancelling and rescheduling take no lock.
//! - An idle scheduler never wakes up.
//! - A closure of up to three words (one, if it is periodic) needs no allocation of its own.
//!
//! ```
//! use hazq::timer::Scheduler;
//! use std::time::{Duration, Instant};
//!
//! let scheduler = Scheduler::new(1)?;
//! let (done, wait) = std::sync::mpsc::channel();
//! let deadline = Instant::now() + Duration::from_micros(500);
//! scheduler.schedule_at(deadline, move || done.send(Instant::now()).unwrap())?;
//! assert!(wait.recv().unwrap() >= deadline);
//! # Ok::<(), std::io::Error>(())
//! ```

// A job's way: `handle` puts it in a `slot` of the `slab` and lists that in the `inbox`, which
// together are the `agenda`. The `dispatcher` files it in the `heap`. When it is due, a thread of
// the `pool` moves it to the ready queue, and the `engine` claims and runs it.

// The lock-free core. The models reach into it.
pub(crate) mod agenda;
mod backoff;
pub(crate) mod chunks;
pub(crate) mod clock;
pub(crate) mod dispatcher;
pub(crate) mod driver;
pub(crate) mod engine;
pub(crate) mod heap;
pub(crate) mod inbox;
pub(crate) mod job;
pub(crate) mod key;
pub(crate) mod pool;
pub(crate) mod role;
pub(crate) mod signal;
pub(crate) mod slab;
pub(crate) mod slot;
mod wide;

mod error;
mod handle;
mod lead;
mod manual;
mod observer;
mod pending;
mod report;
mod scheduler;
mod sleep;
mod tick;
mod ticker;
mod timers;

pub use error::ScheduleError;
pub use handle::{Handle, Shutdown};
pub use key::MAX_CAPACITY;
pub use manual::ManualClock;
pub use observer::Observation;
pub use pending::{CancelOnDrop, Timer};
pub use report::{ShutdownReport, Stats};
pub use scheduler::{Builder, Scheduler};
pub use sleep::Sleep;
pub use tick::{MissedTicks, Periodic, Tick};
pub use ticker::Ticker;
pub use timers::{Entry, Timers, TimersBuilder};
