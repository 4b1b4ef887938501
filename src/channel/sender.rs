//! The sending end.

use std::borrow::Cow;
use std::iter::Chain;
use std::time::{Duration, Instant};
use std::vec;

use super::buffer::Pushed;
use super::error::{SendError, SendTimeoutError, TrySendError};
use super::future::SendFut;
use super::shared::Channel;
use super::wait::{End, Timeout};
use crate::sync::Arc;

/// The most messages that a batch sends at once, and the most bytes that they may take.
const CHUNK: (usize, usize) = (256, 16 << 10);

/// The rest of a batch that [`Sender::send_batch`] could not send, in order.
pub type Unsent<I> = Chain<vec::IntoIter<<I as Iterator>::Item>, I>;

/// The sending end of a channel. Clone it or share it to send from many threads.
///
/// When the last one is dropped, receivers get what was sent and then a disconnection error.
pub struct Sender<T> {
    pub(super) shared: Arc<Channel<T>>,
}

impl<T> Sender<T> {
    /// Sends `message` if there is room and a receiver. Lock-free, except at capacity 0, where it
    /// succeeds only if a receiver is waiting.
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
        match self.shared.try_send(unsent) {
            Pushed::Done => Ok(()),
            Pushed::Full => outcome(unsent, TrySendError::Full),
            Pushed::Closed => outcome(unsent, TrySendError::Disconnected),
        }
    }

    /// Sends `message`, waiting for room if the channel is full. Fails once it is disconnected.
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
        self.shared.send(unsent, Timeout::Forever);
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
        self.send_with(&mut Some(message), Timeout::For(timeout))
    }

    /// Like [`send`](Self::send), but waits only until `deadline`. It tries even if that has passed.
    #[inline]
    pub fn send_deadline(&self, message: T, deadline: Instant) -> Result<(), SendTimeoutError<T>> {
        self.send_with(&mut Some(message), Timeout::Until(deadline))
    }

    /// Sends `message` without waiting. If the channel is full, removes the oldest message to make
    /// room, and returns that. Lock-free, except at capacity 0.
    ///
    /// If the channel is full and yet holds no message, `message` itself is what comes back. That
    /// is so at capacity 0 while no receiver waits, and while selected sends hold all the room.
    ///
    /// ```
    /// let (sender, receiver) = hazq::channel::bounded(1);
    /// assert_eq!(sender.force_send("stale"), Ok(None));
    /// assert_eq!(sender.force_send("fresh"), Ok(Some("stale")));
    /// assert_eq!(receiver.recv(), Ok("fresh"));
    /// ```
    pub fn force_send(&self, message: T) -> Result<Option<T>, SendError<T>> {
        let (shared, mut in_hand) = (&*self.shared, Some(message));
        let pushed = match shared.buffer.force(&mut in_hand) {
            Pushed::Full => shared.try_send_at_full(&mut in_hand),
            pushed => pushed,
        };
        match pushed {
            Pushed::Done => {
                // To displace a message it may have overfilled the channel, and turned a send away.
                if in_hand.is_some() {
                    shared.side(End::Send).notify_if_ready();
                }
                shared.waiters.notify(End::Recv, 1).ignore();
            }
            Pushed::Full => {}
            Pushed::Closed => outcome(&mut in_hand, SendError)?,
        }
        Ok(in_hand)
    }

    /// Sends the `messages` in order, waiting for room as [`send`](Self::send) does. If the channel
    /// is disconnected, the error holds an iterator over all that were not sent.
    ///
    /// Other senders' messages may land between them. An unbounded channel takes up to 256 from
    /// the iterator and then sends them for about the price of one, so an iterator that blocks holds
    /// back those that it has yielded, and one that panics drops them.
    ///
    /// ```
    /// let (sender, receiver) = hazq::channel::unbounded();
    /// sender.send_batch(1..=3).unwrap();
    /// assert!(receiver.drain().eq([1, 2, 3]));
    /// drop(receiver);
    /// assert!(sender.send_batch(4..=5).unwrap_err().into_inner().eq([4, 5]));
    /// ```
    pub fn send_batch<I: IntoIterator<Item = T>>(
        &self,
        messages: I,
    ) -> Result<(), SendError<Unsent<I::IntoIter>>> {
        let mut rest = messages.into_iter();
        let refused = match self.capacity() {
            None => self.send_in_chunks(&mut rest),
            Some(_) => (rest.try_for_each(|message| self.send(message))).map_err(|e| vec![e.0]),
        };
        refused.map_err(|taken| SendError(taken.into_iter().chain(rest)))
    }

    /// The error holds the messages that it took and could not send.
    fn send_in_chunks(&self, messages: &mut impl Iterator<Item = T>) -> Result<(), Vec<T>> {
        let most = (CHUNK.1 / size_of::<T>().max(1)).clamp(1, CHUNK.0);
        let mut chunk = Vec::new();
        loop {
            chunk.extend(messages.take(most));
            let sent = self.shared.buffer.push_many(&mut chunk);
            let panics = self.shared.waiters.notify(End::Recv, sent);
            if !chunk.is_empty() {
                return Err(chunk);
            }
            panics.resume();
            if sent < most {
                return Ok(());
            }
        }
    }

    /// Like [`send`](Self::send), but as a future. Dropped before it completes, it sends nothing,
    /// unless the capacity is 0 and a receiver has already taken the message.
    ///
    /// ```
    /// # futures_lite::future::block_on(async {
    /// let (sender, receiver) = hazq::channel::bounded(1);
    /// sender.send_async(7).await.unwrap();
    /// assert_eq!(receiver.recv(), Ok(7));
    /// # });
    /// ```
    pub fn send_async(&self, message: T) -> SendFut<'_, T> {
        SendFut::new(Cow::Borrowed(self), Some(message))
    }

    /// Like [`send_async`](Self::send_async), but the future owns the sender.
    pub fn into_send_async<'a>(self, message: T) -> SendFut<'a, T> {
        SendFut::new(Cow::Owned(self), Some(message))
    }

    /// Disconnects the channel, though handles remain: sends fail, and receivers get what was sent
    /// and then an error. Returns whether it was connected until now.
    pub fn close(&self) -> bool {
        self.shared.close()
    }

    /// The number of messages in the channel.
    pub fn len(&self) -> usize {
        self.shared.buffer.len()
    }

    /// Whether the channel holds no message.
    pub fn is_empty(&self) -> bool {
        self.shared.buffer.is_empty()
    }

    /// Whether the channel is at its capacity. An unbounded one never is.
    pub fn is_full(&self) -> bool {
        self.capacity().is_some_and(|limit| self.len() >= limit)
    }

    /// The most messages that the channel holds, or `None` if it is unbounded.
    pub fn capacity(&self) -> Option<usize> {
        self.shared.buffer.capacity()
    }

    /// Whether the channel is closed, or every receiver is gone.
    pub fn is_disconnected(&self) -> bool {
        self.shared.buffer.is_closed()
    }

    /// A handle that does not keep the channel connected.
    ///
    /// ```
    /// let (sender, receiver) = hazq::channel::unbounded();
    /// let weak = sender.downgrade();
    /// weak.upgrade().unwrap().send(1).unwrap();
    /// drop(sender);
    /// assert!(weak.upgrade().is_none() && receiver.iter().eq([1]));
    /// ```
    pub fn downgrade(&self) -> WeakSender<T> {
        WeakSender(Arc::clone(&self.shared))
    }

    /// The number of senders, this one included.
    pub fn sender_count(&self) -> usize {
        self.shared.handles(End::Send)
    }

    /// The number of receivers.
    pub fn receiver_count(&self) -> usize {
        self.shared.handles(End::Recv)
    }

    /// Whether `other` belongs to the same channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        self.shared.address() == other.shared.address()
    }

    #[inline]
    fn send_with(
        &self,
        unsent: &mut Option<T>,
        timeout: Timeout,
    ) -> Result<(), SendTimeoutError<T>> {
        if self.shared.send(unsent, timeout) {
            outcome(unsent, SendTimeoutError::Disconnected)
        } else {
            outcome(unsent, SendTimeoutError::Timeout)
        }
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
        self.shared.add_handle(End::Send);
        let shared = Arc::clone(&self.shared);
        Self { shared }
    }
}

impl<T> Drop for Sender<T> {
    #[inline]
    fn drop(&mut self) {
        self.shared.remove_handle(End::Send);
    }
}

/// A way to get a [`Sender`] for as long as another exists. From [`Sender::downgrade`].
pub struct WeakSender<T>(Arc<Channel<T>>);

impl<T> WeakSender<T> {
    /// A new sender, or `None` if the last one has been dropped.
    pub fn upgrade(&self) -> Option<Sender<T>> {
        let shared = self.0.try_add_sender().then(|| Arc::clone(&self.0))?;
        Some(Sender { shared })
    }
}

impl<T> Clone for WeakSender<T> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

crate::std_traits::opaque_debug!(Sender, WeakSender);
