//! A thread that waits for the first of several things, as a `Waker` that each of them can hold.
//!
//! A signal carries no data, and a wake-up may be stale: the thread always looks for itself. It
//! resets the signal before it hands the waker out, through a lock or a wait list, and that orders
//! the reset before the wake-up. Hence no access here needs an ordering.

use std::cell::Cell;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::task::{Poll, Wake, Waker};
use std::time::Duration;

use super::{Deadline, Pace};
use crate::sync::{AtomicU32, in_model};
use crate::sys::park::{Parked, park};

const WOKEN: u32 = 1;
/// The thread has gone to sleep, or is about to.
const ASLEEP: u32 = 2;
/// A rendezvous has chosen one of the operations that the thread selects among.
const CLAIMED: u32 = 4;

pub(crate) struct Signal {
    state: AtomicU32,
    thread: Parked,
}

impl Signal {
    pub(crate) fn reset(&self) {
        self.state.store(0, Relaxed);
    }

    fn is_woken(&self) -> bool {
        self.state.load(Relaxed) & WOKEN != 0
    }

    /// Sleeps until woken, for at most `timeout`. May return early.
    pub(crate) fn sleep(&self, timeout: Option<Duration>) {
        // Either this sees the wake-up, or the waker sees `ASLEEP`.
        let before = self.state.fetch_or(ASLEEP, Relaxed);
        if before & WOKEN == 0 {
            park(&self.state, before | ASLEEP, timeout);
        }
    }

    /// Like `sleep`, but lingers first.
    pub(crate) fn wait(&self, pace: &mut Pace, deadline: Deadline) {
        if !pace.linger(deadline, || 0, || self.is_woken()) {
            pace.sleep(deadline, |timeout| self.sleep(timeout));
        }
    }

    /// Succeeds for one caller after each reset.
    pub(crate) fn claim(&self) -> bool {
        self.state.fetch_or(CLAIMED, Relaxed) & CLAIMED == 0
    }

    pub(crate) fn is_claimed(&self) -> bool {
        self.state.load(Relaxed) & CLAIMED != 0
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.wake_by_ref();
    }

    fn wake_by_ref(self: &Arc<Self>) {
        if self.state.fetch_or(WOKEN, Relaxed) & ASLEEP != 0 {
            self.thread.unpark(&self.state);
        }
    }
}

/// Calls `poll` again after each wake-up, until it is ready. Returns `false` if time ran out first.
pub(crate) fn block_on(deadline: Deadline, poll: &mut dyn FnMut(&Waker) -> Poll<()>) -> bool {
    let signal = OwnSignal::new();
    let waker = signal.waker();
    loop {
        signal.reset();
        if poll(&waker).is_ready() {
            return true;
        }
        if deadline.has_passed() {
            return false;
        }
        signal.wait(&mut Pace::new(), deadline);
    }
}

/// The calling thread's signal, for the length of one call. Only a thread's first is allocated.
pub(crate) struct OwnSignal(Option<Arc<Signal>>);

impl OwnSignal {
    pub(crate) fn new() -> Self {
        let fresh = || {
            let (state, thread) = (AtomicU32::new(0), Parked::current());
            Arc::new(Signal { state, thread })
        };
        Self(Some(replace_spare(None).unwrap_or_else(fresh)))
    }

    pub(crate) fn waker(&self) -> Waker {
        Arc::clone(self).into()
    }
}

impl Deref for OwnSignal {
    type Target = Arc<Signal>;

    fn deref(&self) -> &Arc<Signal> {
        self.0.as_ref().expect("it is taken only when dropped")
    }
}

impl Drop for OwnSignal {
    fn drop(&mut self) {
        replace_spare(self.0.take());
    }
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
