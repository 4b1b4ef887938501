//! The scheduler's core without threads, for someone else's event loop.

use std::marker::PhantomData;
#[cfg(target_os = "linux")]
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use std::{fmt, io};

use super::clock::{Clock, NEVER, instant_at, nanos, nanos_at};
use super::dispatch::dispatcher::{Dispatcher, Next};
use super::dispatch::driver::{self, Driver};
use super::error::ScheduleError;
use super::lock;
use super::manual_clock::ManualClock;
use super::store::job_store::{JobStore, Size};
use super::store::key::Key;
use super::store::slot::JobKind;

/// Values with deadlines, for your own event loop. It starts no thread.
///
/// Wait until its descriptor is readable, with `poll`, `epoll` or any reactor, and then call
/// [`pop_due`](Self::pop_due) until that returns `None`. Meanwhile any thread may schedule, cancel
/// and reschedule, without a lock: share it by reference or in an `Arc`.
///
/// Only Linux has the descriptor, and under Miri asking for it panics. Any loop can wait until
/// [`next_deadline`](Self::next_deadline).
///
/// ```
/// use std::time::Duration;
///
/// let timers = hazq::timer::Timers::new()?;
/// let slow = timers.schedule_after(Duration::from_secs(30), "slow peer")?;
/// timers.schedule_after(Duration::ZERO, "dead peer")?;
/// assert_eq!(timers.pop_due(), Some("dead peer"));
/// assert_eq!(timers.pop_due(), None);
/// assert_eq!(slow.take(), Some("slow peer"));
/// # Ok::<(), std::io::Error>(())
/// ```
///
/// Values cross threads, so it can be shared only if they are `Send`:
///
/// ```
/// fn share(_: &impl Sync) {}
/// share(&hazq::timer::Timers::<std::sync::Arc<u8>>::new());
/// ```
/// ```compile_fail,E0277
/// fn share(_: &impl Sync) {}
/// share(&hazq::timer::Timers::<std::rc::Rc<u8>>::new());
/// ```
pub struct Timers<T> {
    store: Arc<JobStore<T>>,
    driver: Arc<dyn Driver>,
    /// With the time that the driver was last armed with.
    dispatcher: Mutex<(Dispatcher, u64)>,
    tolerance: u64,
}

impl<T> Timers<T> {
    /// Timers on the real clock, with the default capacity.
    ///
    /// # Errors
    /// As [`TimersBuilder::build`].
    pub fn new() -> io::Result<Self> {
        Self::builder().build()
    }

    /// The settings of [`new`](Self::new), to be changed.
    pub fn builder() -> TimersBuilder<T> {
        TimersBuilder {
            size: Size::default(),
            tolerance: Duration::ZERO,
            manual: None,
            values: PhantomData,
        }
    }

    /// Makes `value` due at `deadline`.
    ///
    /// # Errors
    /// [`ScheduleError::Full`] hands the value back.
    pub fn schedule_at(&self, deadline: Instant, value: T) -> Result<Entry<T>, ScheduleError<T>> {
        self.submit(nanos_at(deadline), value)
    }

    /// Makes `value` due once `delay` has passed. `Duration::MAX` means never.
    ///
    /// # Errors
    /// [`ScheduleError::Full`] hands the value back.
    pub fn schedule_after(&self, delay: Duration, value: T) -> Result<Entry<T>, ScheduleError<T>> {
        self.submit(self.store.clock.after(delay), value)
    }

    /// Removes the value with the earliest deadline, if that has come. Equal deadlines come in the
    /// order in which they were scheduled. Concurrent calls take turns.
    ///
    /// `None` also resets the descriptor, which stays readable until then. It can be readable with
    /// nothing due, when there is filing to do.
    pub fn pop_due(&self) -> Option<T> {
        let (store, clock) = (&self.store, &self.store.clock);
        let (dispatcher, armed) = &mut *lock(&self.dispatcher);
        let now = clock.now();
        let mut reset = false;
        loop {
            // While values are due, what is not can wait in the inbox.
            if reset || store.inbox.has_before(now.saturating_add(1)) {
                self.collect(dispatcher);
            }
            match dispatcher.next(store, now, &mut { usize::MAX }) {
                Next::Due(entry) => {
                    if let Some((owned, _)) = store.claim(entry) {
                        if reset {
                            // More may be due, and the alarm has not been set for it.
                            store.wake_dispatcher();
                        }
                        return Some(store.vacate(owned));
                    }
                }
                Next::Unsettled => self.collect(dispatcher),
                // The descriptor is the parent's too.
                Next::At(_) if store.has_forked() => return None,
                Next::At(deadline) if reset => {
                    let time = deadline.saturating_add(self.tolerance);
                    if let Some(manual) = &clock.manual {
                        manual.set_alarm(Arc::downgrade(&self.driver), time);
                    } else if std::mem::replace(armed, time) != time {
                        self.driver.arm(time);
                    }
                    if store.inbox.set_alarm(deadline) {
                        return None;
                    }
                }
                Next::At(_) => {
                    self.driver.clear_wakes();
                    store.doorbell.arm();
                    reset = true;
                }
            }
        }
    }

    /// The earliest deadline, which may have passed, or `None` if no value will ever be due.
    ///
    /// It is the timeout for a loop that does not wait on the descriptor. Such a loop has to be
    /// woken by whoever schedules an earlier deadline from another thread.
    ///
    /// ```
    /// use std::time::{Duration, Instant};
    ///
    /// let timers = hazq::timer::Timers::new()?;
    /// timers.schedule_after(Duration::from_millis(1), "tick")?;
    /// while let Some(deadline) = timers.next_deadline() {
    ///     std::thread::sleep(deadline.saturating_duration_since(Instant::now()));
    ///     while let Some(value) = timers.pop_due() {
    ///         println!("{value}");
    ///     }
    /// }
    /// # Ok::<(), std::io::Error>(())
    /// ```
    pub fn next_deadline(&self) -> Option<Instant> {
        let dispatcher = &mut lock(&self.dispatcher).0;
        self.collect(dispatcher);
        let earliest = dispatcher.earliest(&self.store);
        (earliest != NEVER).then(|| instant_at(earliest))
    }

    /// How many values are pending.
    pub fn len(&self) -> usize {
        self.store.slab.len() as usize
    }

    /// Whether no value is pending.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    #[inline]
    fn submit(&self, deadline: u64, value: T) -> Result<Entry<T>, ScheduleError<T>> {
        match self.store.admit() {
            Ok(mut owned) => {
                let (store, key) = (Arc::clone(&self.store), owned.key());
                owned.fill(value);
                store.submit(owned, deadline, JobKind::Once);
                Ok(Entry { store, key })
            }
            Err(refusal) => Err(refusal.with(value)),
        }
    }

    /// Files the whole inbox, so that values come out in the exact order of their deadlines.
    fn collect(&self, dispatcher: &mut Dispatcher) {
        while dispatcher.collect(&self.store) && dispatcher.has_backlog() {}
    }
}

/// Drops the pending values, even if some [`Entry`] is still around.
impl<T> Drop for Timers<T> {
    fn drop(&mut self) {
        let store = &self.store;
        if let Some(time) = &self.store.clock.manual {
            time.unwatch(store);
        }
        for (index, slot) in store.slab.slots() {
            drop(store.take(slot.latest().key(index)));
        }
    }
}

#[cfg(target_os = "linux")]
impl<T> AsFd for Timers<T> {
    fn as_fd(&self) -> BorrowedFd<'_> {
        (self.driver.descriptor()).expect("`Timers` has no descriptor under Miri")
    }
}

#[cfg(target_os = "linux")]
impl<T> AsRawFd for Timers<T> {
    fn as_raw_fd(&self) -> RawFd {
        self.as_fd().as_raw_fd()
    }
}

impl<T> fmt::Debug for Timers<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Timers").field("len", &self.len()).finish()
    }
}

/// Cancels or moves a value in [`Timers`], from any thread, as a [`Timer`](super::Timer) does a
/// job. Dropping it leaves the value alone.
pub struct Entry<T> {
    store: Arc<JobStore<T>>,
    key: Key,
}

impl<T> Entry<T> {
    /// Removes the value and returns it, unless it has been popped or removed already.
    #[inline]
    pub fn take(&self) -> Option<T> {
        self.store.take(self.key)
    }

    /// Removes the value and drops it. `true` means that it will never be popped.
    #[inline]
    pub fn cancel(&self) -> bool {
        self.take().is_some()
    }

    /// Moves the deadline. `true` means that the value will not be popped before it, and `false`
    /// that the value has gone.
    #[inline]
    pub fn reschedule(&self, deadline: Instant) -> bool {
        self.store.reschedule(self.key, nanos_at(deadline))
    }

    /// Like [`reschedule`](Self::reschedule), to `delay` from now. `Duration::MAX` means never.
    #[inline]
    pub fn reschedule_after(&self, delay: Duration) -> bool {
        self.store.slab.prefetch(self.key.index());
        let deadline = self.store.clock.after(delay);
        self.store.reschedule(self.key, deadline)
    }

    /// Whether the value is still there.
    pub fn is_pending(&self) -> bool {
        self.store.is_pending(self.key)
    }
}

impl<T> Clone for Entry<T> {
    fn clone(&self) -> Self {
        let (store, key) = (Arc::clone(&self.store), self.key);
        Self { store, key }
    }
}

impl<T> fmt::Debug for Entry<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut entry = f.debug_struct("Entry");
        entry.field("pending", &self.is_pending()).finish()
    }
}

/// The settings of [`Timers`].
#[derive(Debug)]
#[must_use]
pub struct TimersBuilder<T> {
    size: Size,
    tolerance: Duration,
    manual: Option<ManualClock>,
    values: PhantomData<fn() -> T>,
}

impl<T> TimersBuilder<T> {
    /// How many values may be pending, as [`Builder::capacity`](super::Builder::capacity).
    pub fn capacity(mut self, values: usize) -> Self {
        self.size.capacity = values;
        self
    }

    /// Allocates room for this many pending values at the start, up to the capacity.
    pub fn preallocate(mut self, values: usize) -> Self {
        self.size.preallocated = values;
        self
    }

    /// Lets the descriptor become readable up to this late, so that deadlines close together share
    /// a wake-up. The default is zero.
    pub fn tolerance(mut self, tolerance: Duration) -> Self {
        self.tolerance = tolerance;
        self
    }

    /// Goes by `clock` instead of the real time.
    pub fn clock(mut self, clock: &ManualClock) -> Self {
        self.manual = Some(clock.clone());
        self
    }

    /// Makes the timers.
    ///
    /// # Errors
    /// `InvalidInput` if the capacity is zero, or more than [`MAX_CAPACITY`](super::MAX_CAPACITY)
    /// is to be preallocated. Otherwise the system's error, if it refuses memory or a descriptor.
    pub fn build(self) -> io::Result<Timers<T>> {
        let (capacity, preallocated) = self.size.checked::<T>()?;
        let driver = driver::native()?;
        let clock = Clock::new(self.manual.map(|clock| clock.time));
        let store = JobStore::new(capacity, preallocated, clock, Arc::downgrade(&driver));
        let timers = Timers {
            store: Arc::new(store),
            driver,
            dispatcher: Mutex::new((Dispatcher::new(preallocated), NEVER)),
            tolerance: nanos(self.tolerance),
        };
        if let Some(time) = &timers.store.clock.manual {
            // SAFETY: the timers keep the store in place, and their drop begins with `unwatch`.
            unsafe { time.watch(&timers.store) };
        }
        Ok(timers)
    }
}
