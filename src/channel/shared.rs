//! What the ends of a channel share: the queue, and who waits on either side of it.

use std::panic::{RefUnwindSafe, UnwindSafe};
use std::sync::atomic::Ordering::{AcqRel, Relaxed};

use super::buffer::{Buffer, Popped, Pushed};
use super::error::TryRecvError;
use super::wait::WaitList;
use crate::sync::AtomicUsize;

pub(super) struct Shared<T> {
    /// Closed when either side loses its last handle.
    pub(super) queue: Buffer<T>,
    pub(super) senders: Side,
    pub(super) receivers: Side,
}

// A message is either in the queue or out of it, so a panic leaves nothing half-changed.
impl<T> UnwindSafe for Shared<T> {}
impl<T> RefUnwindSafe for Shared<T> {}

/// All the senders, or all the receivers.
pub(super) struct Side {
    handles: AtomicUsize,
    pub(super) waiting: WaitList,
}

impl Side {
    fn new(waiters: usize) -> Self {
        Self {
            handles: AtomicUsize::new(1),
            waiting: WaitList::with_capacity(waiters),
        }
    }

    /// Cannot overflow: each handle also holds the `Arc`, which aborts first.
    pub(super) fn add_handle(&self) {
        self.handles.fetch_add(1, Relaxed);
    }

    /// Returns whether that was the last handle.
    fn remove_handle(&self) -> bool {
        // Pairs with itself: what every handle did comes before the last one closes the queue.
        // Loom cannot see this: the fence that stands for the close's SeqCst acquires as well.
        self.handles.fetch_sub(1, AcqRel) == 1
    }
}

impl<T> Shared<T> {
    pub(super) fn new(queue: Buffer<T>, waiters: usize) -> Self {
        Self {
            queue,
            senders: Side::new(waiters),
            receivers: Side::new(waiters),
        }
    }

    /// One attempt to send. Returns whether there is no point in another: the message has left
    /// `unsent`, or the channel is disconnected.
    ///
    /// Callers lend the message because, unoptimised, each move takes its size in stack.
    #[inline]
    pub(super) fn attempt_send(&self, unsent: &mut Option<T>) -> bool {
        let pushed = self.queue.push(unsent);
        if pushed == Pushed::Done {
            self.receivers.waiting.wake_one();
        }
        pushed != Pushed::Full
    }

    #[inline]
    pub(super) fn try_recv(&self) -> Result<T, TryRecvError> {
        let mut received = None;
        if self.queue.pop(&mut received) == Popped::Closed {
            return Err(TryRecvError::Disconnected);
        }
        if received.is_some() {
            self.senders.waiting.wake_one();
        }
        received.ok_or(TryRecvError::Empty)
    }

    /// One attempt of a receive that waits. Returns whether the wait is over, in which case no
    /// message in `received` means disconnection.
    pub(super) fn attempt_recv(&self, received: &mut Option<T>) -> bool {
        match self.try_recv() {
            Ok(message) => {
                *received = Some(message);
                true
            }
            Err(error) => error.is_disconnected(),
        }
    }

    pub(super) fn remove_sender(&self) {
        if self.senders.remove_handle() {
            self.queue.close();
            self.receivers.waiting.wake_all();
        }
    }

    /// The last receiver drops the queued messages. Left to the last sender they might never go,
    /// since a message can own a sender.
    pub(super) fn remove_receiver(&self) {
        if self.receivers.remove_handle() {
            self.queue.close();
            // Carries on if a waker or a message's destructor panics.
            let rest = DiscardOnDrop(&self.queue);
            self.senders.waiting.wake_all();
            rest.discard();
        }
    }
}

struct DiscardOnDrop<'a, T>(&'a Buffer<T>);

impl<T> DiscardOnDrop<'_, T> {
    fn discard(&self) {
        while self.0.pop(&mut None) == Popped::Done {}
    }
}

impl<T> Drop for DiscardOnDrop<'_, T> {
    fn drop(&mut self) {
        self.discard();
    }
}

/// The methods that read the same on a sender and on a receiver.
macro_rules! observers {
    () => {
        /// The number of messages in the channel.
        pub fn len(&self) -> usize {
            self.shared.queue.len()
        }

        /// Whether the channel holds no message.
        pub fn is_empty(&self) -> bool {
            self.shared.queue.is_empty()
        }

        /// Whether the channel is at its capacity. An unbounded one never is.
        pub fn is_full(&self) -> bool {
            self.capacity().is_some_and(|limit| self.len() >= limit)
        }

        /// The most messages that the channel holds, or `None` if it is unbounded.
        pub fn capacity(&self) -> Option<usize> {
            self.shared.queue.capacity()
        }

        /// Whether every handle of the other end is gone. What was sent can still be received.
        pub fn is_disconnected(&self) -> bool {
            self.shared.queue.is_closed()
        }

        /// Whether `other` belongs to the same channel.
        pub fn same_channel(&self, other: &Self) -> bool {
            Arc::ptr_eq(&self.shared, &other.shared)
        }
    };
}
pub(super) use observers;
