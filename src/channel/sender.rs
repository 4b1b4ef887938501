//! The sending end.

use std::borrow::Cow;
use std::fmt;
use std::time::{Duration, Instant};

use super::error::{SendError, SendTimeoutError, TrySendError};
use super::future::SendFut;
use super::shared::{Shared, observers};
use super::wait::{Patience, Streak};
use crate::sync::Arc;

/// The sending end of a channel. Clone it or share it to send from many threads.
///
/// When the last one is dropped, receivers get what was sent and then a disconnection error.
pub struct Sender<T> {
    pub(super) shared: Arc<Shared<T>>,
}

impl<T> Sender<T> {
    /// Sends `message` if there is room and a receiver. Lock-free.
    ///
    /// ```
    /// use hazq::channel::{self, TrySendError};
    ///
    /// let (sender, receiver) = channel::bounded(1);
    /// assert_eq!(sender.try_send(1), Ok(()));
    /// assert_eq!(sender.try_send(2), Err(TrySendError::Full(2)));
    /// drop(receiver);
    /// assert_eq!(sender.try_send(3), Err(TrySendError::Disconnected(3)));
    /// ```
    #[inline]
    pub fn try_send(&self, message: T) -> Result<(), TrySendError<T>> {
        let unsent = &mut Some(message);
        if self.shared.attempt_send(unsent) {
            outcome(unsent, TrySendError::Disconnected)
        } else {
            outcome(unsent, TrySendError::Full)
        }
    }

    /// Sends `message`, waiting for room if the channel is full. Fails once every receiver is gone.
    ///
    /// ```
    /// let (sender, receiver) = hazq::channel::bounded(1);
    /// std::thread::spawn(move || receiver.iter().count());
    /// sender.send("fills the channel").unwrap();
    /// sender.send("waits for the receiver").unwrap();
    /// ```
    #[inline]
    pub fn send(&self, message: T) -> Result<(), SendError<T>> {
        let unsent = &mut Some(message);
        self.send_from(unsent, Patience::Forever);
        outcome(unsent, SendError)
    }

    /// Like [`send`](Self::send), but waits for at most `timeout`.
    ///
    /// ```
    /// use hazq::channel::{self, SendTimeoutError};
    /// use std::time::Duration;
    ///
    /// let (sender, _receiver) = channel::bounded(1);
    /// assert_eq!(sender.send_timeout(1, Duration::ZERO), Ok(()));
    /// let late = sender.send_timeout(2, Duration::from_millis(1));
    /// assert_eq!(late, Err(SendTimeoutError::Timeout(2)));
    /// ```
    #[inline]
    pub fn send_timeout(&self, message: T, timeout: Duration) -> Result<(), SendTimeoutError<T>> {
        self.send_with(&mut Some(message), Patience::For(timeout))
    }

    /// Like [`send`](Self::send), but waits only until `deadline`. It tries even if that has passed.
    #[inline]
    pub fn send_deadline(&self, message: T, deadline: Instant) -> Result<(), SendTimeoutError<T>> {
        self.send_with(&mut Some(message), Patience::Until(deadline))
    }

    /// Like [`send`](Self::send), but as a future. Dropped before it completes, it sends nothing.
    ///
    /// ```
    /// # futures_lite::future::block_on(async {
    /// let (sender, receiver) = hazq::channel::bounded(1);
    /// sender.send_async(7).await.unwrap();
    /// assert_eq!(receiver.recv(), Ok(7));
    /// # });
    /// ```
    pub fn send_async(&self, message: T) -> SendFut<'_, T> {
        SendFut::new(Cow::Borrowed(self), message)
    }

    /// Like [`send_async`](Self::send_async), but the future owns the sender.
    pub fn into_send_async<'a>(self, message: T) -> SendFut<'a, T> {
        SendFut::new(Cow::Owned(self), message)
    }

    observers!();

    #[inline]
    fn send_with(
        &self,
        unsent: &mut Option<T>,
        patience: Patience,
    ) -> Result<(), SendTimeoutError<T>> {
        if self.send_from(unsent, patience) {
            outcome(unsent, SendTimeoutError::Disconnected)
        } else {
            outcome(unsent, SendTimeoutError::Timeout)
        }
    }

    /// Returns `false` if time ran out.
    #[inline]
    fn send_from(&self, unsent: &mut Option<T>, patience: Patience) -> bool {
        if self.shared.attempt_send(unsent) {
            Streak::Sends.extend();
            return true;
        }
        self.wait_for_room(unsent, patience)
    }

    #[cold]
    fn wait_for_room(&self, unsent: &mut Option<T>, patience: Patience) -> bool {
        let attempt = &mut || self.shared.attempt_send(unsent);
        let pause = Streak::Sends.end(self.capacity());
        self.shared.senders.waiting.block(patience, pause, attempt)
    }
}

/// The result of a send: `error` of the message, if that is still `unsent`.
#[inline]
pub(super) fn outcome<T, E>(unsent: &mut Option<T>, error: impl FnOnce(T) -> E) -> Result<(), E> {
    match unsent.take() {
        None => Ok(()),
        Some(message) => Err(error(message)),
    }
}

impl<T> Clone for Sender<T> {
    fn clone(&self) -> Self {
        let shared = Arc::clone(&self.shared);
        shared.senders.add_handle();
        Self { shared }
    }
}

impl<T> Drop for Sender<T> {
    fn drop(&mut self) {
        self.shared.remove_sender();
    }
}

impl<T> fmt::Debug for Sender<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Sender").finish_non_exhaustive()
    }
}
