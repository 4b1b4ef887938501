//! The bounded queue from any thread to the I/O thread.

use super::{Counter, Dropped};
use crate::array_queue::{ArrayQueue, Pushed};
use crate::sys::doorbell::Doorbell;

pub(crate) struct Mailbox<T> {
    pub(crate) queue: ArrayQueue<T>,
    pub(crate) dropped: Counter,
    pub(crate) doorbell: Doorbell,
}

impl<T> Mailbox<T> {
    pub(crate) fn new(capacity: usize, dropped: Counter) -> Self {
        Self {
            queue: ArrayQueue::new(capacity),
            dropped,
            doorbell: Doorbell::default(),
        }
    }

    /// Queues a message, or counts it as dropped. Both are news for the I/O thread, so either way
    /// `wake` is called if that thread sleeps.
    pub(crate) fn post(
        &self,
        message: Result<T, Dropped>,
        wake: impl FnOnce(),
    ) -> Result<(), Dropped> {
        let outcome = message.and_then(|message| match self.queue.offer(&mut Some(message)) {
            Pushed::Done => Ok(()),
            Pushed::Full => Err(Dropped::Full),
            Pushed::Closed => Err(Dropped::ShutDown),
        });
        if outcome.is_err() {
            self.dropped.increment();
        }
        self.doorbell.ring(wake);
        outcome
    }

    /// Whether the I/O thread, which has told its clients of `reported` drops, may wait for `wake`.
    pub(crate) fn may_sleep(&self, reported: u64) -> bool {
        self.doorbell.arm();
        self.queue.is_empty() && self.dropped.get() == reported
    }
}
