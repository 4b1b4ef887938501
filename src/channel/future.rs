//! Sending and receiving from async code.
//!
//! A message moves only inside the `poll` that completes, so dropping a future undoes nothing.

use std::borrow::Cow;
use std::fmt;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::sender::outcome;
use super::wait::Ticket;
use super::{Receiver, RecvError, SendError, Sender};

/// The future of [`Sender::send_async`].
#[must_use = "nothing is sent unless this future is awaited"]
pub struct SendFut<'a, T> {
    sender: Cow<'a, Sender<T>>,
    unsent: Option<T>,
    ticket: Option<Ticket>,
}

impl<'a, T> SendFut<'a, T> {
    pub(super) fn new(sender: Cow<'a, Sender<T>>, message: T) -> Self {
        Self {
            sender,
            unsent: Some(message),
            ticket: None,
        }
    }

    /// Cancels the send and returns its message, or `None` if it has completed.
    ///
    /// ```
    /// let (sender, receiver) = hazq::channel::bounded(1);
    /// assert_eq!(sender.send_async("kept").into_inner(), Some("kept"));
    /// assert!(receiver.is_empty());
    /// ```
    pub fn into_inner(mut self) -> Option<T> {
        self.unsent.take()
    }
}

// The message is never pinned.
impl<T> Unpin for SendFut<'_, T> {}

impl<T> Future for SendFut<'_, T> {
    type Output = Result<(), SendError<T>>;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        let shared = &this.sender.shared;
        let attempt = || shared.attempt_send(&mut this.unsent);
        let waiting = &shared.senders.waiting;
        ready!(waiting.poll(&mut this.ticket, context.waker(), attempt));
        Poll::Ready(outcome(&mut this.unsent, SendError))
    }
}

impl<T> Drop for SendFut<'_, T> {
    fn drop(&mut self) {
        self.sender.shared.senders.waiting.abandon(&mut self.ticket);
    }
}

impl<T> fmt::Debug for SendFut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SendFut").finish_non_exhaustive()
    }
}

/// The future of [`Receiver::recv_async`].
#[must_use = "nothing is received unless this future is awaited"]
pub struct RecvFut<'a, T> {
    receiver: Cow<'a, Receiver<T>>,
    ticket: Option<Ticket>,
}

impl<'a, T> RecvFut<'a, T> {
    pub(super) fn new(receiver: Cow<'a, Receiver<T>>) -> Self {
        Self {
            receiver,
            ticket: None,
        }
    }
}

impl<T> Future for RecvFut<'_, T> {
    type Output = Result<T, RecvError>;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        let shared = &this.receiver.shared;
        let mut received = None;
        let attempt = || shared.attempt_recv(&mut received);
        let waiting = &shared.receivers.waiting;
        ready!(waiting.poll(&mut this.ticket, context.waker(), attempt));
        Poll::Ready(received.ok_or(RecvError))
    }
}

impl<T> Drop for RecvFut<'_, T> {
    fn drop(&mut self) {
        let waiting = &self.receiver.shared.receivers.waiting;
        waiting.abandon(&mut self.ticket);
    }
}

impl<T> fmt::Debug for RecvFut<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RecvFut").finish_non_exhaustive()
    }
}
