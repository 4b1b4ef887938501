//! Sending and receiving from async code.
//!
//! Except at capacity 0, a message moves only inside the `poll` that completes, so dropping a
//! future undoes nothing.

use std::borrow::Cow;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::receiving::Receiving;
use super::sender::outcome;
use super::sending::Sending;
use super::{Receiver, RecvError, SendError, Sender};
use crate::std_traits::opaque_debug;

/// The future of [`Sender::send_async`].
#[must_use = "nothing is sent unless this future is awaited"]
pub struct SendFut<'a, T> {
    sender: Cow<'a, Sender<T>>,
    pub(super) state: Sending<T>,
}

impl<'a, T> SendFut<'a, T> {
    #[inline]
    pub(super) fn new(sender: Cow<'a, Sender<T>>, message: Option<T>) -> Self {
        let state = Sending::new(message);
        Self { sender, state }
    }

    /// Cancels the send and returns its message, or `None` if that has been sent.
    ///
    /// ```
    /// let (sender, receiver) = hazq::channel::bounded(1);
    /// assert_eq!(sender.send_async("kept").into_inner(), Some("kept"));
    /// assert!(receiver.is_empty());
    /// ```
    pub fn into_inner(mut self) -> Option<T> {
        self.state.cancel(&self.sender.shared);
        self.state.unsent.take()
    }
}

// The message is never pinned.
impl<T> Unpin for SendFut<'_, T> {}

impl<T> Future for SendFut<'_, T> {
    type Output = Result<(), SendError<T>>;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { sender, state } = self.get_mut();
        ready!(state.poll(&sender.shared, context.waker()));
        Poll::Ready(outcome(&mut state.unsent, SendError))
    }
}

impl<T> Drop for SendFut<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.state.cancel(&self.sender.shared);
    }
}

/// The future of [`Receiver::recv_async`].
#[must_use = "nothing is received unless this future is awaited"]
pub struct RecvFut<'a, T> {
    pub(super) receiver: Cow<'a, Receiver<T>>,
    state: Receiving<T>,
}

impl<'a, T> RecvFut<'a, T> {
    #[inline]
    pub(super) fn new(receiver: Cow<'a, Receiver<T>>) -> Self {
        let state = Receiving::new();
        Self { receiver, state }
    }
}

impl<T> Future for RecvFut<'_, T> {
    type Output = Result<T, RecvError>;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { receiver, state } = self.get_mut();
        let received = ready!(state.poll(&receiver.source, context.waker()));
        Poll::Ready(received.ok_or(RecvError))
    }
}

impl<T> Drop for RecvFut<'_, T> {
    #[inline]
    fn drop(&mut self) {
        self.state.cancel(&self.receiver.source);
    }
}

/// The future of [`Receiver::recv_batch_async`].
#[must_use = "nothing is received unless this future is awaited"]
pub struct RecvBatchFut<'a, T> {
    first: RecvFut<'a, T>,
    out: &'a mut Vec<T>,
    max: usize,
}

impl<'a, T> RecvBatchFut<'a, T> {
    pub(super) fn new(first: RecvFut<'a, T>, out: &'a mut Vec<T>, max: usize) -> Self {
        Self { first, out, max }
    }
}

impl<T> Future for RecvBatchFut<'_, T> {
    type Output = Result<usize, RecvError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let Self { first, out, max } = self.get_mut();
        if *max == 0 {
            return Poll::Ready(Ok(0));
        }
        let message = ready!(Pin::new(&mut *first).poll(context))?;
        Poll::Ready(Ok(first.receiver.complete_batch(message, out, *max)))
    }
}

opaque_debug!(SendFut<'_>, RecvFut<'_>, RecvBatchFut<'_>);
