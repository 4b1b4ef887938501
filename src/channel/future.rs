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
use super::wait::Kind;
use super::{Receiver, RecvError, SendError, Sender};
use crate::std_traits::opaque_debug;

/// The future of [`Sender::send_async`].
#[must_use = "nothing is sent unless this future is awaited"]
pub struct SendFut<'a, T> {
    pub(super) sender: Cow<'a, Sender<T>>,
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

    #[inline]
    pub(super) fn poll_as(
        &mut self,
        kind: Kind,
        context: &Context<'_>,
    ) -> Poll<Result<(), SendError<T>>> {
        ready!(self.state.poll(&self.sender.shared, context.waker(), kind));
        Poll::Ready(outcome(&mut self.state.unsent, SendError))
    }
}

// The message is never pinned.
impl<T> Unpin for SendFut<'_, T> {}

impl<T> Future for SendFut<'_, T> {
    type Output = Result<(), SendError<T>>;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        self.get_mut().poll_as(Kind::Future, context)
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
    state: Receiving,
    /// Whether its latest poll was ready. In a stream, whether that has ended.
    pub(super) is_done: bool,
}

impl<'a, T> RecvFut<'a, T> {
    #[inline]
    pub(super) fn new(receiver: Cow<'a, Receiver<T>>) -> Self {
        let state = Receiving::new();
        let is_done = false;
        Self {
            receiver,
            state,
            is_done,
        }
    }

    #[inline]
    pub(super) fn poll_as(&mut self, kind: Kind, context: &Context<'_>) -> Poll<Option<T>> {
        self.state
            .poll(&self.receiver.source, context.waker(), kind)
    }
}

impl<T> Future for RecvFut<'_, T> {
    type Output = Result<T, RecvError>;

    #[inline]
    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.get_mut();
        let poll = this.poll_as(Kind::Future, context);
        this.is_done = poll.is_ready();
        poll.map(|received| received.ok_or(RecvError))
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
    pub(super) first: RecvFut<'a, T>,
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
            first.is_done = true;
            return Poll::Ready(Ok(0));
        }
        let message = ready!(Pin::new(&mut *first).poll(context))?;
        Poll::Ready(Ok(first.receiver.complete_batch(message, out, *max)))
    }
}

/// Gives a future, stream or sink the methods that describe the channel of its sender or receiver.
macro_rules! describe_channel {
    ($name:ident, $($end:tt).+) => {
        impl<T> $name<'_, T> {
            /// The number of messages in the channel.
            pub fn len(&self) -> usize {
                self.$($end).+.len()
            }

            /// Whether the channel holds no message.
            pub fn is_empty(&self) -> bool {
                self.$($end).+.is_empty()
            }

            /// Whether the channel is at its capacity. An unbounded one never is.
            pub fn is_full(&self) -> bool {
                self.$($end).+.is_full()
            }

            /// The most messages that the channel holds, or `None` if it is unbounded.
            pub fn capacity(&self) -> Option<usize> {
                self.$($end).+.capacity()
            }

            /// Whether the channel is closed, or every handle of its other end is gone.
            pub fn is_disconnected(&self) -> bool {
                self.$($end).+.is_disconnected()
            }
        }
    };
}
#[cfg(feature = "futures")]
pub(super) use describe_channel;

describe_channel!(SendFut, sender);
describe_channel!(RecvFut, receiver);
opaque_debug!(SendFut<'_>, RecvFut<'_>, RecvBatchFut<'_>);
