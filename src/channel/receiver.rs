//! The receiving end.

use std::borrow::Cow;
use std::fmt;
use std::time::{Duration, Instant};

use super::error::{RecvError, RecvTimeoutError, TryRecvError};
use super::future::RecvFut;
use super::iter::{Iter, TryIter};
use super::shared::{Shared, observers};
use super::wait::{Patience, Streak};
use crate::sync::Arc;

/// The receiving end of a channel. Clone it or share it: each message goes to one receiver.
///
/// When the last one is dropped, so are the queued messages, and sends fail from then on.
pub struct Receiver<T> {
    pub(super) shared: Arc<Shared<T>>,
}

impl<T> Receiver<T> {
    /// Takes the oldest message, if there is one. Lock-free.
    ///
    /// ```
    /// use hazq::channel::{self, TryRecvError};
    ///
    /// let (sender, receiver) = channel::unbounded();
    /// assert_eq!(receiver.try_recv(), Err(TryRecvError::Empty));
    /// sender.send(1).unwrap();
    /// drop(sender);
    /// assert_eq!(receiver.try_recv(), Ok(1));
    /// assert_eq!(receiver.try_recv(), Err(TryRecvError::Disconnected));
    /// ```
    #[inline]
    pub fn try_recv(&self) -> Result<T, TryRecvError> {
        self.shared.try_recv()
    }

    /// Takes the oldest message, waiting for one. Fails once the channel is empty and every sender
    /// is gone.
    ///
    /// ```
    /// let (sender, receiver) = hazq::channel::unbounded();
    /// std::thread::spawn(move || sender.send("only"));
    /// assert_eq!(receiver.recv(), Ok("only"));
    /// assert!(receiver.recv().is_err());
    /// ```
    #[inline]
    pub fn recv(&self) -> Result<T, RecvError> {
        self.recv_with(Patience::Forever).map_err(|_| RecvError)
    }

    /// Like [`recv`](Self::recv), but waits for at most `timeout`.
    ///
    /// ```
    /// use hazq::channel::{self, RecvTimeoutError};
    /// use std::time::Duration;
    ///
    /// let (_sender, receiver) = channel::unbounded::<u8>();
    /// let nothing = receiver.recv_timeout(Duration::from_millis(1));
    /// assert_eq!(nothing, Err(RecvTimeoutError::Timeout));
    /// ```
    #[inline]
    pub fn recv_timeout(&self, timeout: Duration) -> Result<T, RecvTimeoutError> {
        self.recv_with(Patience::For(timeout))
    }

    /// Like [`recv`](Self::recv), but waits only until `deadline`. It tries even if that has passed.
    #[inline]
    pub fn recv_deadline(&self, deadline: Instant) -> Result<T, RecvTimeoutError> {
        self.recv_with(Patience::Until(deadline))
    }

    /// Like [`recv`](Self::recv), but as a future. Dropped before it completes, it takes nothing.
    ///
    /// ```
    /// let (sender, receiver) = hazq::channel::unbounded();
    /// std::thread::spawn(move || sender.send(7));
    /// # futures_lite::future::block_on(async {
    /// assert_eq!(receiver.recv_async().await, Ok(7));
    /// # });
    /// ```
    pub fn recv_async(&self) -> RecvFut<'_, T> {
        RecvFut::new(Cow::Borrowed(self))
    }

    /// Like [`recv_async`](Self::recv_async), but the future owns the receiver.
    pub fn into_recv_async<'a>(self) -> RecvFut<'a, T> {
        RecvFut::new(Cow::Owned(self))
    }

    /// Iterates by [`recv`](Self::recv): waits for each message, and ends at disconnection.
    pub fn iter(&self) -> Iter<'_, T> {
        Iter(self)
    }

    /// Iterates by [`try_recv`](Self::try_recv): ends as soon as the channel is empty.
    ///
    /// ```
    /// let (sender, receiver) = hazq::channel::unbounded();
    /// sender.send(1).unwrap();
    /// sender.send(2).unwrap();
    /// assert_eq!(receiver.try_iter().collect::<Vec<_>>(), [1, 2]);
    /// ```
    pub fn try_iter(&self) -> TryIter<'_, T> {
        TryIter(self)
    }

    observers!();

    #[inline]
    fn recv_with(&self, patience: Patience) -> Result<T, RecvTimeoutError> {
        match self.shared.try_recv() {
            Ok(message) => {
                Streak::Receives.extend();
                Ok(message)
            }
            Err(TryRecvError::Empty) => self.wait_for_message(patience),
            Err(TryRecvError::Disconnected) => Err(RecvTimeoutError::Disconnected),
        }
    }

    #[cold]
    fn wait_for_message(&self, patience: Patience) -> Result<T, RecvTimeoutError> {
        let mut received = None;
        let attempt = &mut || self.shared.attempt_recv(&mut received);
        let pause = Streak::Receives.end(self.capacity());
        let in_time = self
            .shared
            .receivers
            .waiting
            .block(patience, pause, attempt);
        match received {
            Some(message) => Ok(message),
            None if in_time => Err(RecvTimeoutError::Disconnected),
            None => Err(RecvTimeoutError::Timeout),
        }
    }
}

impl<T> Clone for Receiver<T> {
    fn clone(&self) -> Self {
        let shared = Arc::clone(&self.shared);
        shared.receivers.add_handle();
        Self { shared }
    }
}

impl<T> Drop for Receiver<T> {
    fn drop(&mut self) {
        self.shared.remove_receiver();
    }
}

impl<T> fmt::Debug for Receiver<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Receiver").finish_non_exhaustive()
    }
}
