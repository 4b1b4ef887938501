//! The one word that a thread sleeps on, whatever it waits for.
//!
//! A signal carries no data, and a wake-up may be stale: the thread always looks for itself. A thread
//! that waits for one end of a buffered channel keeps its signal in the wait list. One that selects,
//! or waits at a rendezvous, shares its own as a `Waker`.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::task::{Poll, Wake, Waker};

use super::{Deadline, Side, pace};
use crate::sync::{AtomicU32, in_model};
use crate::sys::park::{Parked, park};

const WOKEN: u32 = 1;
/// The thread has gone to sleep, or is about to.
const ASLEEP: u32 = 2;
/// A rendezvous has chosen one of the operations that the thread waits for.
const CLAIMED: u32 = 4;

pub(crate) struct Signal {
    state: AtomicU32,
    thread: Parked,
}

impl Signal {
    /// For the calling thread.
    pub(crate) fn new() -> Self {
        let (state, thread) = (AtomicU32::new(0), Parked::current());
        Self { state, thread }
    }

    pub(crate) fn reset(&self) {
        // Partner: `notify`. If this erases a wake-up, the thread sees that it has been notified.
        self.state.swap(0, Acquire);
    }

    pub(super) fn notify(&self) {
        // Partner: `reset`.
        if self.state.fetch_or(WOKEN, Release) & ASLEEP != 0 {
            self.thread.unpark(&self.state);
        }
    }

    /// Sleeps until it is woken, or `deadline` has passed. `side` is as for [`pace::spin`].
    pub(crate) fn sleep(&self, side: Option<Side<'_>>, deadline: Deadline) {
        pace::time_sleep(side, &mut || {
            // Either this sees the wake-up, or the notifier sees `ASLEEP`.
            let mut state = self.state.fetch_or(ASLEEP, Relaxed);
            while state & WOKEN == 0 && !deadline.has_passed() {
                park(&self.state, state | ASLEEP, deadline.remaining());
                state = self.state.fetch_or(ASLEEP, Relaxed);
            }
        });
    }

    /// Like `sleep`, but spins first if that is likely to pay.
    pub(crate) fn spin_or_sleep(&self, deadline: Deadline) {
        let is_woken = &mut || self.state.load(Relaxed) & WOKEN != 0;
        if !pace::spin(None, deadline, is_woken) {
            self.sleep(None, deadline);
        }
    }

    /// Succeeds at most once after each reset. It fails if the thread has been woken, since that
    /// may be for an operation that it prefers.
    pub(crate) fn claim(&self) -> bool {
        let claim = |state| (state & (WOKEN | CLAIMED) == 0).then_some(state | CLAIMED);
        self.state.fetch_update(Relaxed, Relaxed, claim).is_ok()
    }

    pub(crate) fn can_be_claimed(&self) -> bool {
        self.state.load(Relaxed) & (WOKEN | CLAIMED) == 0
    }

    /// Makes every later claim fail, and returns whether there has been one.
    pub(crate) fn stop_claims(&self) -> bool {
        self.state.fetch_or(WOKEN, Relaxed) & CLAIMED != 0
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.notify();
    }
}

/// Calls `poll` again after each wake-up, until it is ready. Returns `false` if time ran out first.
pub(crate) fn block_on(deadline: Deadline, poll: &mut dyn FnMut(&Waker) -> Poll<()>) -> bool {
    with_own_signal(|signal| {
        let waker = Arc::clone(signal).into();
        loop {
            signal.reset();
            let is_ready = poll(&waker).is_ready();
            if is_ready || deadline.has_passed() {
                return is_ready;
            }
            signal.spin_or_sleep(deadline);
        }
    })
}

/// Lends `wait` a signal for the calling thread, which keeps it so as to allocate only its first.
pub(crate) fn with_own_signal<R>(wait: impl FnOnce(&Arc<Signal>) -> R) -> R {
    let signal = replace_spare(None).unwrap_or_else(|| Arc::new(Signal::new()));
    let result = wait(&signal);
    replace_spare(Some(signal));
    result
}

/// Not inlined, so that no caller keeps the thread-local's address while a coroutine moves.
#[inline(never)]
fn replace_spare(signal: Option<Arc<Signal>>) -> Option<Arc<Signal>> {
    thread_local! {
        static SPARE: Cell<Option<Arc<Signal>>> = const { Cell::new(None) };
    }
    // The threads of a model share one real thread.
    if in_model() {
        return None;
    }
    SPARE.try_with(|spare| spare.replace(signal)).ok()?
}
