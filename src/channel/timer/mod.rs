//! Channels whose messages are made by the passing of time: [`after`], [`at`], [`tick`] and
//! [`never()`]. No thread sends them: a receiver reads the clock, and sleeps until one is due.

mod alarm;

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use super::Receiver;
use super::source::Source;
use super::wait::Deadline;
use super::wait::clock::now;
use crate::sync::AtomicU64;
pub(super) use alarm::Alarm;

const SPENT: u64 = u64::MAX;

pub(super) struct Timer<T> {
    first: Instant,
    period: Option<Duration>,
    /// When the next message is due, in nanoseconds after `first`, or `SPENT`. It orders nothing.
    next: AtomicU64,
    /// The identity, which shows that `T` is `Instant`.
    message: fn(Instant) -> T,
}

impl<T> Timer<T> {
    fn time_of(&self, next: u64) -> Option<Instant> {
        (next != SPENT).then(|| self.first.checked_add(Duration::from_nanos(next)))?
    }

    pub(super) fn due(&self) -> Deadline {
        self.time_of(self.next.load(Relaxed)).into()
    }

    pub(super) fn try_recv(&self, received: &mut Option<T>) -> bool {
        let take = |next| {
            let (due, now) = (self.time_of(next)?, now());
            let following = || {
                let period = self.period?;
                let start = if now - due < period { due } else { now };
                u64::try_from((start.checked_add(period)? - self.first).as_nanos()).ok()
            };
            (due <= now).then(|| following().unwrap_or(SPENT))
        };
        let taken = self.next.fetch_update(Relaxed, Relaxed, take).ok();
        *received = taken.and_then(|next| self.time_of(next)).map(self.message);
        received.is_some()
    }
}

/// A time beyond the clock's range never comes.
fn timer(first: Option<Instant>, period: Option<Duration>) -> Receiver<Instant> {
    let Some(first) = first else {
        return never();
    };
    let source = Source::Timer(Arc::new(Timer {
        first,
        period,
        next: AtomicU64::new(0),
        message: |time| time,
    }));
    Receiver { source }
}

/// Creates a receiver that gets one message after `duration`: the time at which it fell due.
///
/// It has a capacity of 1, and is never disconnected.
///
/// ```
/// use hazq::channel::{after, select, unbounded};
/// use std::time::Duration;
///
/// let (_sender, replies) = unbounded::<u32>();
/// select! {
///     recv(replies) -> _ => unreachable!(),
///     recv(after(Duration::from_millis(1))) -> _ => println!("no reply"),
/// }
/// ```
pub fn after(duration: Duration) -> Receiver<Instant> {
    timer(now().checked_add(duration), None)
}

/// Like [`after`], but the message is due at `when`.
pub fn at(when: Instant) -> Receiver<Instant> {
    timer(Some(when), None)
}

/// Creates a receiver that gets a message every `period`: the time at which it fell due.
///
/// Ticks do not drift, and do not pile up: if one is received a whole period late, the next is due
/// a period after that. It has a capacity of 1, and is never disconnected.
///
/// ```
/// use std::time::Duration;
///
/// let ticks = hazq::channel::tick(Duration::from_millis(1));
/// let (first, second) = (ticks.recv().unwrap(), ticks.recv().unwrap());
/// assert!(second - first >= Duration::from_millis(1));
/// ```
pub fn tick(period: Duration) -> Receiver<Instant> {
    timer(now().checked_add(period), Some(period))
}

/// Creates a receiver that never gets a message and is never disconnected, to switch off one arm
/// of a [`select!`](super::select).
pub const fn never<T>() -> Receiver<T> {
    Receiver {
        source: Source::Never,
    }
}
