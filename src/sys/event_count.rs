//! An eventcount: blocking until a condition holds, where those who make it hold take no lock.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::time::{Duration, Instant};

use crate::sync::AtomicU32;

/// A waiter counts itself and then checks the condition. A notifier changes the condition and then
/// reads the count. Each does both with `SeqCst`, so one of them sees the other.
#[derive(Default)]
pub(crate) struct EventCount {
    waiters: AtomicU32,
    /// Counts the notifications that found a waiter.
    turn: AtomicU32,
    #[cfg(any(not(target_os = "linux"), all(test, loom)))]
    sleepers: crate::sync::Mutex<Vec<crate::sync::thread::Thread>>,
}

impl EventCount {
    /// Returns the first `Some` from `check`, or `None` once `timeout` has passed.
    pub(crate) fn wait<R>(
        &self,
        timeout: Duration,
        mut check: impl FnMut() -> Option<R>,
    ) -> Option<R> {
        let start = Instant::now();
        self.waiters.fetch_add(1, SeqCst);
        let outcome = loop {
            // Partner: `notify`. Whoever sees a new turn also sees the change that it announces.
            let turn = self.turn.load(Acquire);
            let outcome = check();
            let left = timeout.saturating_sub(start.elapsed());
            if outcome.is_some() || left.is_zero() {
                break outcome;
            }
            self.sleep(turn, (timeout != Duration::MAX).then_some(left));
        };
        self.waiters.fetch_sub(1, Relaxed);
        outcome
    }

    #[inline]
    pub(crate) fn notify(&self) {
        if self.waiters.load(SeqCst) > 0 {
            // Partner: the load in `wait`.
            // Loom cannot see this: the fence that stands for SeqCst at the load above covers it.
            self.turn.fetch_add(1, Release);
            self.wake_all();
        }
    }
}

#[cfg(all(target_os = "linux", not(all(test, loom))))]
impl EventCount {
    fn sleep(&self, turn: u32, timeout: Option<Duration>) {
        super::futex::wait(&self.turn, turn, timeout);
    }

    fn wake_all(&self) {
        super::futex::wake(&self.turn, i32::MAX);
    }
}

/// The same without a futex.
#[cfg(any(not(target_os = "linux"), all(test, loom)))]
impl EventCount {
    fn sleep(&self, turn: u32, timeout: Option<Duration>) {
        let me = crate::sync::thread::current();
        self.sleepers.lock().unwrap().push(me.clone());
        if self.turn.load(Relaxed) == turn {
            timeout.map_or_else(crate::sync::thread::park, std::thread::park_timeout);
        }
        (self.sleepers.lock().unwrap()).retain(|other| other.id() != me.id());
    }

    fn wake_all(&self) {
        (self.sleepers.lock().unwrap().iter()).for_each(|sleeper| sleeper.unpark());
    }
}
