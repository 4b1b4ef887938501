//! The receiving end.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{ptr, vec};

use super::buffer::Popped;
use super::error::{RecvError, RecvTimeoutError, TryRecvError};
use super::future::{RecvBatchFut, RecvFut};
use super::iter::{Iter, TryIter};
use super::source::Source;
use super::wait::{End, Timeout};

/// The receiving end of a channel. Clone it or share it: each message goes to one receiver.
///
/// When the last one is dropped, so are the queued messages, and sends fail from then on.
pub struct Receiver<T> {
    pub(super) source: Source<T>,
}

impl<T> Receiver<T> {
    /// Takes the oldest message, if there is one. Lock-free, except at capacity 0, where it
    /// succeeds only if a sender is waiting.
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
        let mut received = None;
        match self.source.try_recv(&mut received) {
            Popped::Closed => Err(TryRecvError::Disconnected),
            _ => received.ok_or(TryRecvError::Empty),
        }
    }

    /// Takes the oldest message, waiting for one. Fails once the channel is empty and
    /// disconnected.
    ///
    /// ```
    /// let (sender, receiver) = hazq::channel::unbounded();
    /// std::thread::spawn(move || sender.send("only"));
    /// assert_eq!(receiver.recv(), Ok("only"));
    /// assert!(receiver.recv().is_err());
    /// ```
    #[inline]
    pub fn recv(&self) -> Result<T, RecvError> {
        let mut received = None;
        self.source.recv(&mut received, Timeout::Forever);
        received.ok_or(RecvError)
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
        self.recv_with(Timeout::For(timeout))
    }

    /// Like [`recv`](Self::recv), but waits only until `deadline`. It tries even if that has passed.
    #[inline]
    pub fn recv_deadline(&self, deadline: Instant) -> Result<T, RecvTimeoutError> {
        self.recv_with(Timeout::Until(deadline))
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

    /// Appends up to `max` messages to `out`, and returns how many. It waits for the first only,
    /// and fails as [`recv`](Self::recv) does. With a `max` of 0 it returns `Ok(0)` at once.
    ///
    /// ```
    /// let (sender, receiver) = hazq::channel::unbounded();
    /// sender.send_batch(1..=5).unwrap();
    /// let mut batch = Vec::new();
    /// assert_eq!(receiver.recv_batch(&mut batch, 3), Ok(3));
    /// assert_eq!(receiver.recv_batch(&mut batch, 3), Ok(2));
    /// assert_eq!(batch, [1, 2, 3, 4, 5]);
    /// ```
    pub fn recv_batch(&self, out: &mut Vec<T>, max: usize) -> Result<usize, RecvError> {
        match max {
            0 => Ok(0),
            _ => Ok(self.complete_batch(self.recv()?, out, max)),
        }
    }

    /// Like [`recv_batch`](Self::recv_batch), but as a future. Dropped before it completes, it
    /// takes nothing.
    pub fn recv_batch_async<'a>(&'a self, out: &'a mut Vec<T>, max: usize) -> RecvBatchFut<'a, T> {
        let first = self.recv_async();
        RecvBatchFut { first, out, max }
    }

    pub(super) fn complete_batch(&self, first: T, out: &mut Vec<T>, max: usize) -> usize {
        out.push(first);
        1 + (self.source.channel()).map_or(0, |shared| shared.pop_many(out, max - 1))
    }

    /// Takes all the messages that are there now, without waiting. Unlike
    /// [`try_iter`](Self::try_iter), it ends however fast more are sent.
    ///
    /// ```
    /// let (sender, receiver) = hazq::channel::unbounded();
    /// sender.send_batch(["a", "b"]).unwrap();
    /// // From here on no send succeeds, so none that has succeeded is missed.
    /// receiver.close();
    /// assert!(receiver.drain().eq(["a", "b"]));
    /// ```
    pub fn drain(&self) -> vec::IntoIter<T> {
        let mut messages = Vec::new();
        match self.source.channel() {
            None => messages.extend(self.try_recv()),
            Some(shared) => {
                let len = shared.buffer.receivable();
                messages.reserve_exact(len);
                shared.pop_many(&mut messages, len);
            }
        }
        messages.into_iter()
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

    /// Disconnects the channel, though handles remain: sends fail, and receivers get what was sent
    /// and then an error. Returns whether it was connected until now. A timer cannot be closed.
    pub fn close(&self) -> bool {
        self.source.channel().is_some_and(|shared| shared.close())
    }

    /// The number of messages in the channel.
    pub fn len(&self) -> usize {
        match self.source.channel() {
            Some(shared) => shared.buffer.len(),
            None => self.source.due().has_passed().into(),
        }
    }

    /// Whether the channel holds no message.
    pub fn is_empty(&self) -> bool {
        (self.source.channel()).map_or_else(|| self.len() == 0, |shared| shared.buffer.is_empty())
    }

    /// Whether the channel is at its capacity. An unbounded one never is.
    pub fn is_full(&self) -> bool {
        self.capacity().is_some_and(|limit| self.len() >= limit)
    }

    /// The most messages that the channel holds, or `None` if it is unbounded.
    pub fn capacity(&self) -> Option<usize> {
        match &self.source {
            Source::Channel(shared) => shared.buffer.capacity(),
            Source::Timer(_) => Some(1),
            Source::Never => Some(0),
        }
    }

    /// Whether the channel is closed, or every sender is gone. What was sent can still be received.
    pub fn is_disconnected(&self) -> bool {
        (self.source.channel()).is_some_and(|shared| shared.buffer.is_closed())
    }

    /// The number of senders. A timer has none.
    pub fn sender_count(&self) -> usize {
        (self.source.channel()).map_or(0, |shared| shared.handles(End::Send))
    }

    /// The number of receivers, this one included. For [`never`](super::never()) it is 1.
    pub fn receiver_count(&self) -> usize {
        match &self.source {
            Source::Channel(shared) => shared.handles(End::Recv),
            Source::Timer(timer) => Arc::strong_count(timer),
            Source::Never => 1,
        }
    }

    /// Whether `other` belongs to the same channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        self.address() == other.address()
    }

    /// What tells this channel from every other that is alive.
    pub(super) fn address(&self) -> usize {
        match &self.source {
            Source::Channel(shared) => shared.address(),
            Source::Timer(timer) => ptr::from_ref(&**timer).addr(),
            Source::Never => 0,
        }
    }

    #[inline]
    fn recv_with(&self, timeout: Timeout) -> Result<T, RecvTimeoutError> {
        let mut received = None;
        match self.source.recv(&mut received, timeout) {
            true => received.ok_or(RecvTimeoutError::Disconnected),
            false => Err(RecvTimeoutError::Timeout),
        }
    }
}

impl<T> Clone for Receiver<T> {
    fn clone(&self) -> Self {
        let source = match &self.source {
            Source::Channel(shared) => {
                shared.add_handle(End::Recv);
                Source::Channel(shared.clone())
            }
            Source::Timer(timer) => Source::Timer(timer.clone()),
            Source::Never => Source::Never,
        };
        Self { source }
    }
}

impl<T> Drop for Receiver<T> {
    #[inline]
    fn drop(&mut self) {
        if let Some(shared) = self.source.channel() {
            shared.remove_handle(End::Recv);
        }
    }
}

crate::std_traits::opaque_debug!(Receiver);

#[cfg(all(test, not(loom)))]
mod tests {
    #[test]
    fn a_drain_takes_all_of_a_list_that_is_overfilled() {
        let (sender, receiver) = crate::channel::on_demand(1);
        sender.send(1).unwrap();
        // As `force_send` leaves it, between its push and its pop.
        sender.shared.buffer.push_reserved(&mut Some(2));
        receiver.close();
        assert_eq!(receiver.len(), 1);
        assert!(receiver.drain().eq([1, 2]));
    }
}
