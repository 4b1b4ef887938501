//! Running things on time, to the microsecond.
//!
//! | To | Use |
//! |---|---|
//! | run closures at deadlines or periodically, on a pool of threads | [`Scheduler`] |
//! | cancel or move one of them | [`Timer`] |
//! | keep timeouts in your own event loop | [`Timers`] |
//! | pace a loop on your own thread | [`Ticker`] |
//! | sleep in async code, on any executor | [`Handle::sleep`] |
//! | test code that uses these, without waiting | [`ManualClock`] |
//!
//! # Guarantees
//!
//! - Nothing runs early.
//! - An accepted job runs exactly once, unless it is cancelled or reported by a shutdown.
//! - Jobs with equal deadlines are dispatched in the order in which they were scheduled.
//! - Scheduling, cancelling and rescheduling take no lock, on Linux. Elsewhere they take one to
//!   wake a thread, and the precision is that of the system's condition variables.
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

// The public types are here. Under them a job passes through three layers:
//
// | folder | job |
// |---|---|
// | `store` | holds pending jobs, and lets any thread add, cancel or move one without a lock |
// | `dispatch` | orders them by deadline, and sleeps until the first is due |
// | `workers` | the threads of a `Scheduler`, which take turns to dispatch, and run what is due |

// Visible to the loom models.
pub(crate) mod clock;
pub(crate) mod dispatch;
pub(crate) mod error;
pub(crate) mod store;
pub(crate) mod workers;

mod handle;
mod manual_clock;
mod observer;
mod report;
mod scheduler;
mod sleep;
mod tick;
mod ticker;
mod timer_handle;
mod timers;

pub use error::ScheduleError;
pub use handle::{Handle, Shutdown};
pub use manual_clock::ManualClock;
pub use observer::Observation;
pub use report::{ShutdownReport, Stats};
pub use scheduler::{Builder, Scheduler};
pub use sleep::Sleep;
pub use store::key::MAX_CAPACITY;
pub use tick::{MissedTicks, Periodic, Tick};
pub use ticker::Ticker;
pub use timer_handle::{CancelOnDrop, Timer};
pub use timers::{Entry, Timers, TimersBuilder};

use crate::sync::lock;

/// Not inlined, since a stackful coroutine may be on another thread at its next call.
#[inline(never)]
fn current_thread_id() -> std::thread::ThreadId {
    std::thread::current().id()
}
