//! The sending end.

use std::ptr::NonNull;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};

use super::spares::OwnHolder;
use super::{Feed, Receiver, SendError};
use crate::sync::Arc;

/// Sends to every [`Receiver`]. Clone it, or share it by reference.
pub struct Sender<T> {
    shared: Arc<Feed<T>>,
    /// An entry of `shared`'s table, which is this sender's alone.
    holder: NonNull<OwnHolder>,
}

// SAFETY: as for `shared`, which owns what `holder` points to.
unsafe impl<T: Send + Sync> Send for Sender<T> {}
// SAFETY: as above.
unsafe impl<T: Send + Sync> Sync for Sender<T> {}

impl<T> Sender<T> {
    #[track_caller]
    pub(super) fn new(shared: Arc<Feed<T>>) -> Self {
        let holder = NonNull::from(shared.buffer.add_sender());
        shared.senders.fetch_add(1, Relaxed);
        Self { shared, holder }
    }

    #[inline]
    fn holder(&self) -> &OwnHolder {
        // SAFETY: an entry lives as long as its table.
        unsafe { self.holder.as_ref() }
    }

    /// Sends `message`, which replaces the oldest if the channel is full. It never waits.
    ///
    /// A replaced message is dropped by a send: at capacity 1 by the one that replaces it, and
    /// otherwise `min(capacity - 1, 32)` sends later. If a [`Ref`](super::Ref) has it then, it goes
    /// within `min(capacity, 33)` sends of that being dropped. What is left goes with the last
    /// sender or receiver. If a destructor panics here, `message` has still been sent.
    ///
    /// # Errors
    ///
    /// Hands the message back if there is no receiver. Sending works again once one subscribes.
    #[inline]
    pub fn send(&self, message: T) -> Result<(), SendError<T>> {
        if self.is_disconnected() {
            return Err(SendError(message));
        }
        let Some(spare) = self.shared.buffer.spares.take(self.holder()) else {
            return self.send_by_clone(message);
        };
        let wake = || self.shared.waiters.notify_all();
        self.shared.buffer.send(spare, message, wake).resume();
        Ok(())
    }

    /// For a send that overlaps with too many others.
    #[cold]
    #[inline(never)]
    fn send_by_clone(&self, message: T) -> Result<(), SendError<T>> {
        self.clone().send(message)
    }

    /// A new receiver, whose first message is the next to be sent.
    ///
    /// # Panics
    ///
    /// If room for one more message cannot be allocated.
    #[track_caller]
    pub fn subscribe(&self) -> Receiver<T> {
        Receiver::new(&self.shared, self.shared.buffer.ring.end())
    }

    /// How many messages the channel keeps.
    pub fn capacity(&self) -> usize {
        self.shared.buffer.ring.capacity() as usize
    }

    /// How many receivers there are.
    #[inline]
    pub fn receiver_count(&self) -> usize {
        self.shared.receivers.load(Relaxed)
    }

    /// Whether there is no receiver.
    #[inline]
    pub fn is_disconnected(&self) -> bool {
        self.receiver_count() == 0
    }
}

impl<T> Clone for Sender<T> {
    /// May allocate room for one more message.
    #[track_caller]
    fn clone(&self) -> Self {
        Self::new(Arc::clone(&self.shared))
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        self.holder().release();
        // Partner: `Receiver::is_disconnected`, which then sees every message. SeqCst, so that a
        // waiter either sees this or is woken.
        if self.shared.senders.fetch_sub(1, SeqCst) == 1 {
            self.shared.waiters.notify_all().resume();
        }
    }
}

crate::std_traits::opaque_debug!(Sender);
