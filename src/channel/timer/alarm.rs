//! Waking a task that awaits a timer channel. A task cannot sleep, so one thread does it for all.
//! That thread starts with the first alarm, and ends when a wait leaves it with none.

use std::collections::BTreeMap;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Condvar, Mutex, PoisonError};
use std::task::Waker;
use std::time::{Duration, Instant};
use std::{ptr, thread};

use crate::panics::Panics;
use crate::sync::{lock, now};
use crate::sys::{fork::Origin, nice};

const LONGEST_IDLE: Duration = Duration::from_secs(1);

/// The alarms of one process. A forked child makes its own, since it has no thread for its copy of
/// the parent's, whose lock may be held for good.
struct AlarmClock {
    origin: Origin,
    /// No waker is called or dropped under this lock.
    alarms: Mutex<Alarms>,
    earlier_alarm: Condvar,
}

#[derive(Default)]
struct Alarms {
    /// By time, and then by a number that tells equal times apart.
    pending: BTreeMap<(Instant, u64), Waker>,
    numbered: u64,
    has_thread: bool,
}

impl AlarmClock {
    fn of_this_process() -> &'static Self {
        static CURRENT: AtomicPtr<AlarmClock> = AtomicPtr::new(ptr::null_mut());
        // Partner: the exchange below. Loom cannot see this: the alarms use std's threads.
        let seen = CURRENT.load(Acquire);
        // SAFETY: it is null or a leaked box, which the load has seen initialised.
        if let Some(clock) = unsafe { seen.as_ref() }.filter(|it| !it.origin.has_forked()) {
            return clock;
        }
        let new = Box::into_raw(Box::new(Self {
            origin: Origin::this_process(),
            alarms: Mutex::default(),
            earlier_alarm: Condvar::new(),
        }));
        // Partner: the load above. Loom cannot see this: the alarms use std's threads.
        let installed = CURRENT.compare_exchange(seen, new, Release, Relaxed);
        if installed.is_err() {
            // SAFETY: the box was never shared.
            drop(unsafe { Box::from_raw(new) });
        }
        Self::of_this_process()
    }

    /// The life of the thread.
    fn run(&self) {
        let mut alarms = lock(&self.alarms);
        loop {
            let wait = match alarms.pending.first_entry() {
                None => LONGEST_IDLE,
                Some(first) if first.key().0 > now() => first.key().0 - now(),
                Some(first) => {
                    let waker = first.remove();
                    drop(alarms);
                    Panics::default().catch(|| waker.wake());
                    alarms = lock(&self.alarms);
                    continue;
                }
            };
            let waited = self.earlier_alarm.wait_timeout(alarms, wait);
            let (guard, outcome) = waited.unwrap_or_else(PoisonError::into_inner);
            alarms = guard;
            if outcome.timed_out() && alarms.pending.is_empty() {
                alarms.has_thread = false;
                return;
            }
        }
    }
}

/// Cancelled when dropped.
pub(in crate::channel) struct Alarm(&'static AlarmClock, (Instant, u64));

impl Alarm {
    pub(in crate::channel) fn set(time: Instant, waker: Waker) -> Self {
        let clock = AlarmClock::of_this_process();
        let mut alarms = lock(&clock.alarms);
        if !alarms.has_thread {
            let builder = thread::Builder::new().name("hazq-alarms".into());
            let thread = builder.spawn(|| clock.run());
            nice::release(&thread.expect("cannot start the thread for timer channels"));
            alarms.has_thread = true;
        }
        alarms.numbered += 1;
        let key = (time, alarms.numbered);
        alarms.pending.insert(key, waker);
        if alarms.pending.keys().next() == Some(&key) {
            clock.earlier_alarm.notify_one();
        }
        Self(clock, key)
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        if !self.0.origin.has_forked() {
            let waker = lock(&self.0.alarms).pending.remove(&self.1);
            drop(waker);
        }
    }
}
