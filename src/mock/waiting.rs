//! Sleep, time and chance, such that each replay of a schedule takes the same course.
//!
//! Each thread of a model has a clock of its own, which moves only when that thread sleeps with a
//! timeout. Such a sleep ends at once: being woken in time is another of the schedules.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use super::in_model;

#[path = "../sys/park.rs"]
mod real_park;

#[derive(Default)]
struct Sleeper {
    /// Loom's `unpark` would end any other wait too, such as a `join`.
    is_parked: Arc<AtomicBool>,
    slept: Cell<Duration>,
    draws: Cell<u64>,
}

loom::thread_local! {
    static SLEEPER: Sleeper = Sleeper::default();
}

pub(crate) enum Parked {
    Real(real_park::Parked),
    Modelled(loom::thread::Thread, Arc<AtomicBool>),
}

impl Parked {
    pub(crate) fn current() -> Self {
        if !in_model() {
            return Self::Real(real_park::Parked::current());
        }
        let is_parked = SLEEPER.with(|sleeper| Arc::clone(&sleeper.is_parked));
        Self::Modelled(loom::thread::current(), is_parked)
    }

    pub(crate) fn unpark(&self, word: &AtomicU32) {
        match self {
            Self::Real(thread) => thread.unpark(word),
            Self::Modelled(thread, is_parked) => {
                if in_model() && is_parked.swap(false, Relaxed) {
                    thread.unpark();
                }
            }
        }
    }
}

pub(crate) fn park(word: &AtomicU32, expected: u32, timeout: Option<Duration>) {
    if !in_model() {
        return real_park::park(word, expected, timeout);
    }
    SLEEPER.with(|sleeper| match timeout {
        _ if word.load(Relaxed) != expected => {}
        None => {
            sleeper.is_parked.store(true, Relaxed);
            loom::thread::park();
            sleeper.is_parked.store(false, Relaxed);
        }
        // A yield lets a loop of timeouts end, but hides the schedules in which this thread goes
        // straight on. So the first has none.
        Some(timeout) => {
            if !(sleeper.slept.replace(sleeper.slept.get() + timeout)).is_zero() {
                loom::thread::yield_now();
            }
        }
    });
}

pub(crate) fn now() -> Instant {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    match in_model() {
        true => *START + SLEEPER.with(|sleeper| sleeper.slept.get()),
        false => Instant::now(),
    }
}

/// Replaces `seed` in a model, with how many this thread has asked for.
pub(crate) fn replayable(seed: u64) -> u64 {
    match in_model() {
        true => SLEEPER.with(|sleeper| sleeper.draws.replace(sleeper.draws.get() + 1)),
        false => seed,
    }
}
