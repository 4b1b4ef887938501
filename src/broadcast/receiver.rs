//! The receiving end, and the messages that it lends.

use std::fmt::{self, Debug, Display, Formatter};
use std::ops::Deref;
use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::time::{Duration, Instant};

use super::cells::Cell;
use super::hazards::Hazard;
use super::{Feed, RecvError, RecvTimeoutError, TryRecvError};
use crate::channel::wait::{Listener, Timeout};
use crate::hazard::support::table::Entry;
use crate::sync::Arc;

/// Receives every message, or learns how many it missed. A clone goes on from the same place.
pub struct Receiver<T> {
    pub(super) shared: Arc<Feed<T>>,
    /// An entry of `shared`'s table, which is this receiver's alone.
    hazard: NonNull<Entry<Hazard>>,
    /// The position of the next message.
    next: u64,
    pub(super) listener: Listener,
}

// SAFETY: as for `shared`, which owns what `hazard` points to.
unsafe impl<T: Send + Sync> Send for Receiver<T> {}
// SAFETY: as above.
unsafe impl<T: Send + Sync> Sync for Receiver<T> {}

impl<T> Receiver<T> {
    #[track_caller]
    pub(super) fn new(shared: &Arc<Feed<T>>, next: u64) -> Self {
        let hazard = NonNull::from(shared.buffer.add_receiver());
        shared.receivers.fetch_add(1, Relaxed);
        let shared = Arc::clone(shared);
        Self {
            shared,
            hazard,
            next,
            listener: Listener::default(),
        }
    }

    #[inline]
    fn hazard(&self) -> &Entry<Hazard> {
        // SAFETY: an entry lives as long as its table.
        unsafe { self.hazard.as_ref() }
    }

    /// Lends the next message, without waiting. While there is none, it writes no memory.
    #[inline]
    pub fn try_recv(&mut self) -> Result<Ref<'_, T>, TryRecvError> {
        let ring = &self.shared.buffer.ring;
        let cell = match ring.read(self.next) {
            Ok(cell) => cell,
            Err(_) if !self.is_disconnected() => return Err(TryRecvError::Empty),
            // The last sender may have sent since the first look.
            Err(_) => ring.read(self.next).or(Err(TryRecvError::Disconnected))?,
        };
        // SAFETY: an entry lives as long as its table.
        let hazard = unsafe { self.hazard.as_ref() };
        if let Some(cell) = self.shared.buffer.protect(hazard, self.next, cell) {
            self.next += 1;
            return Ok(Ref { cell, hazard });
        }
        Err(TryRecvError::Lagged(ring.skip_replaced(&mut self.next)))
    }

    /// Lends the next message, and waits for one if need be.
    #[inline]
    pub fn recv(&mut self) -> Result<Ref<'_, T>, RecvError> {
        self.wait(Timeout::Forever);
        self.recv_ready()
    }

    /// Like [`recv`](Self::recv), but gives up after `timeout`.
    pub fn recv_timeout(&mut self, timeout: Duration) -> Result<Ref<'_, T>, RecvTimeoutError> {
        self.recv_within(Timeout::For(timeout))
    }

    /// Like [`recv`](Self::recv), but gives up at `deadline`.
    pub fn recv_deadline(&mut self, deadline: Instant) -> Result<Ref<'_, T>, RecvTimeoutError> {
        self.recv_within(Timeout::Until(deadline))
    }

    fn recv_within(&mut self, timeout: Timeout) -> Result<Ref<'_, T>, RecvTimeoutError> {
        match self.wait(timeout) {
            true => Ok(self.recv_ready()?),
            false => Err(RecvTimeoutError::Timeout),
        }
    }

    /// Returns whether the receiver became ready in time.
    #[inline]
    fn wait(&self, timeout: Timeout) -> bool {
        self.is_ready() || (self.shared.waiters).block(timeout.deadline(), &mut || self.is_ready())
    }

    /// Whether a receive would not find it empty. Only a receive of its own can make that untrue.
    #[inline]
    pub(super) fn is_ready(&self) -> bool {
        !self.is_empty() || self.is_disconnected()
    }

    #[inline]
    pub(super) fn recv_ready(&mut self) -> Result<Ref<'_, T>, RecvError> {
        self.try_recv().map_err(|error| match error {
            TryRecvError::Lagged(missed) => RecvError::Lagged(missed),
            TryRecvError::Disconnected => RecvError::Disconnected,
            TryRecvError::Empty => unreachable!("the receiver was ready"),
        })
    }

    /// Skips to the newest message and lends it, even if this receiver has had it already, or
    /// subscribed after it was sent. Returns `None` only if nothing was ever sent.
    #[inline]
    pub fn latest(&mut self) -> Option<Ref<'_, T>> {
        let buffer = &self.shared.buffer;
        // SAFETY: an entry lives as long as its table.
        let hazard = unsafe { self.hazard.as_ref() };
        loop {
            self.next = buffer.ring.end_from(self.next);
            if self.next == buffer.ring.start() {
                return None;
            }
            let newest = self.next - 1;
            let cell = buffer.ring.read(newest).ok();
            if let Some(cell) = cell.and_then(|cell| buffer.protect(hazard, newest, cell)) {
                return Some(Ref { cell, hazard });
            }
        }
    }

    /// How many messages this receiver has yet to see, not counting those that it has missed.
    pub fn len(&self) -> usize {
        let ring = &self.shared.buffer.ring;
        (ring.end_from(self.next) - self.next).min(ring.capacity()) as usize
    }

    /// Whether this receiver has seen the newest message.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.shared.buffer.ring.read(self.next).is_err()
    }

    /// Whether every sender is gone. There may still be messages to receive.
    #[inline]
    pub fn is_disconnected(&self) -> bool {
        // Partner: the drop of a `Sender`.
        // Loom cannot see this: a waiter's load of its link has brought the fence for SeqCst.
        self.shared.senders.load(SeqCst) == 0
    }
}

impl<T> Clone for Receiver<T> {
    /// May allocate room for one more message.
    #[track_caller]
    fn clone(&self) -> Self {
        Self::new(&self.shared, self.next)
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        // Its last `Ref` may have been leaked.
        self.hazard().clear();
        self.hazard().release();
        self.shared.receivers.fetch_sub(1, Relaxed);
        self.shared.waiters.cancel(&mut self.listener);
    }
}

crate::std_traits::opaque_debug!(Receiver);

/// A borrowed message. It may be kept for any time, and holds up no sender.
pub struct Ref<'a, T> {
    /// Not a `&T`, which would have to stay valid until the end of a function that drops this.
    cell: &'a Cell<T>,
    hazard: &'a Hazard,
}

// SAFETY: it stands for a `&T`, and any thread may clear the hazard.
unsafe impl<T: Sync> Send for Ref<'_, T> {}
// SAFETY: as above.
unsafe impl<T: Sync> Sync for Ref<'_, T> {}

impl<T> Deref for Ref<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the hazard protects the message, and its receiver is borrowed while this lives.
        self.cell.with(|message| unsafe { &*message.cast() })
    }
}

impl<T> Drop for Ref<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.hazard.clear();
    }
}

impl<T: Debug> Debug for Ref<'_, T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}

impl<T: Display> Display for Ref<'_, T> {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        T::fmt(self, f)
    }
}
