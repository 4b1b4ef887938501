//! An eventcount: blocking until a condition holds, where those who make it hold take no lock.

use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use crate::sync::AtomicU32;
use crate::sys::event::Futex;

/// A counter that threads can sleep on.
pub(crate) trait WaitWord: Default {
    /// Whoever sees a new turn also sees what came before the `advance`.
    fn turn(&self) -> u32;
    /// Sleeps while it is still `turn`, or less. Returns false if `deadline` has passed.
    fn sleep(&self, turn: u32, deadline: u64) -> bool;
    /// Starts the next turn and wakes every sleeper.
    fn advance(&self);
}

impl WaitWord for Futex {
    fn turn(&self) -> u32 {
        self.value()
    }

    fn sleep(&self, turn: u32, deadline: u64) -> bool {
        self.wait_until(turn, deadline)
    }

    fn advance(&self) {
        self.increment_and_wake_all();
    }
}

/// A waiter counts itself and then checks the condition. A notifier changes the condition and then
/// reads the count. Each does both with `SeqCst`, so one of them sees the other.
#[derive(Default)]
pub(crate) struct EventCount<G = Futex> {
    waiters: AtomicU32,
    word: G,
}

impl<G: WaitWord> EventCount<G> {
    /// Returns the first `Some` from `check`, or `None` once `deadline` has passed.
    pub(crate) fn wait<R>(&self, deadline: u64, mut check: impl FnMut() -> Option<R>) -> Option<R> {
        self.waiters.fetch_add(1, SeqCst);
        let outcome = loop {
            let turn = self.word.turn();
            let outcome = check();
            if outcome.is_some() || !self.word.sleep(turn, deadline) {
                break outcome;
            }
        };
        self.waiters.fetch_sub(1, Relaxed);
        outcome
    }

    #[inline]
    pub(crate) fn notify(&self) {
        if self.waiters.load(SeqCst) > 0 {
            self.word.advance();
        }
    }
}
