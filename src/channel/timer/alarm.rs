//! Waking a task that awaits a timer channel. A task cannot sleep, so one thread does it for all.
//! That thread starts with the first alarm, and ends when a wait leaves it with none.

use std::collections::BTreeMap;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::task::Waker;
use std::time::{Duration, Instant};
use std::{process, thread};

use crate::channel::wait::clock::now;
use crate::panics::Panics;

const LONGEST_IDLE: Duration = Duration::from_secs(1);

struct Alarms {
    /// By time, and then by a number that tells equal times apart.
    pending: BTreeMap<(Instant, u64), Waker>,
    numbered: u64,
    /// The process in which the thread runs, if it does. A child of `fork` has to start its own.
    served_process: Option<u32>,
}

static ALARMS: Mutex<Alarms> = Mutex::new(Alarms {
    pending: BTreeMap::new(),
    numbered: 0,
    served_process: None,
});
static EARLIER_ALARM: Condvar = Condvar::new();

/// No waker is called or dropped under this lock.
fn lock() -> MutexGuard<'static, Alarms> {
    ALARMS.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Cancelled when dropped.
pub(in crate::channel) struct Alarm((Instant, u64));

impl Alarm {
    pub(in crate::channel) fn set(time: Instant, waker: Waker) -> Self {
        let mut alarms = lock();
        let this_process = Some(process::id());
        if alarms.served_process != this_process {
            let thread = thread::Builder::new()
                .name("hazq-alarms".into())
                .spawn(ring);
            thread.expect("cannot start the thread that wakes tasks for timer channels");
            alarms.served_process = this_process;
        }
        alarms.numbered += 1;
        let key = (time, alarms.numbered);
        if alarms
            .pending
            .keys()
            .next()
            .is_none_or(|&first| key < first)
        {
            EARLIER_ALARM.notify_one();
        }
        alarms.pending.insert(key, waker);
        Self(key)
    }
}

impl Drop for Alarm {
    fn drop(&mut self) {
        let waker = lock().pending.remove(&self.0);
        drop(waker);
    }
}

fn ring() {
    let mut alarms = lock();
    loop {
        let wait = match alarms.pending.first_entry() {
            None => LONGEST_IDLE,
            Some(first) if first.key().0 > now() => first.key().0.saturating_duration_since(now()),
            Some(first) => {
                let waker = first.remove();
                drop(alarms);
                Panics::default().catch(|| waker.wake());
                alarms = lock();
                continue;
            }
        };
        let waited = EARLIER_ALARM.wait_timeout(alarms, wait);
        let (guard, outcome) = waited.unwrap_or_else(PoisonError::into_inner);
        alarms = guard;
        if outcome.timed_out() && alarms.pending.is_empty() {
            alarms.served_process = None;
            return;
        }
    }
}
