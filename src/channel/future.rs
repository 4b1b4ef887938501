//! Sending and receiving from async code.
//!
//! Except at capacity 0, a message moves only inside the `poll` that completes, so dropping a
//! future undoes nothing.

use std::borrow::Cow;
use std::mem;
use std::pin::Pin;
use std::task::{Context, Poll, Waker, ready};

use super::buffer::{Popped, Pushed};
use super::rendezvous::Id;
use super::sender::outcome;
use super::timer::Alarm;
use super::wait::{End, Kind, Waiter};
use super::{Receiver, RecvError, SendError, Sender};
use crate::std_traits::opaque_debug;

/// The future of [`Sender::send_async`].
#[must_use = "nothing is sent unless this future is awaited"]
pub struct SendFut<'a, T> {
    pub(super) sender: Cow<'a, Sender<T>>,
    pub(super) unsent: Option<T>,
    waiter: Waiter,
    /// At capacity 0 it waits with this offer instead, which holds the message meanwhile.
    offer: Id,
}

impl<'a, T> SendFut<'a, T> {
    #[inline]
    pub(super) fn new(sender: Cow<'a, Sender<T>>, unsent: Option<T>) -> Self {
        Self {
            sender,
            unsent,
            waiter: Waiter::default(),
            offer: 0,
        }
    }

    /// Cancels the send and returns its message, or `None` if that has been sent.
    ///
    /// ```
    /// let (sender, receiver) = hazq::channel::bounded(1);
    /// assert_eq!(sender.send_async("kept").into_inner(), Some("kept"));
    /// assert!(receiver.is_empty());
    /// ```
    pub fn into_inner(mut self) -> Option<T> {
        self.cancel();
        self.unsent.take()
    }

    /// Whether it has a message that has yet to be sent or refused.
    #[inline]
    pub(super) fn is_under_way(&self) -> bool {
        self.unsent.is_some() || self.offer != 0
    }

    #[inline]
    pub(super) fn poll_as(
        &mut self,
        kind: Kind,
        context: &Context<'_>,
    ) -> Poll<Result<(), SendError<T>>> {
        assert!(self.is_under_way(), "this send has already completed");
        if self.waiter.is_waiting() || !self.sender.shared.send_at_once(&mut self.unsent, kind) {
            ready!(self.wait(kind, context.waker()));
        }
        Poll::Ready(outcome(&mut self.unsent, SendError))
    }

    #[inline(never)]
    fn wait(&mut self, kind: Kind, waker: &Waker) -> Poll<()> {
        let shared = &*self.sender.shared;
        if let Some(mut call) = shared.rendezvous(End::Send, &mut self.unsent) {
            return call.poll_send(&mut self.offer, waker, kind);
        }
        let attempt = &mut || shared.push(&mut self.unsent) != Pushed::Full;
        self.waiter
            .poll(shared.side(End::Send), kind, waker, attempt)
    }

    /// Stops waiting. The message is then in `unsent`, unless it has been received.
    #[cold]
    fn cancel(&mut self) {
        let shared = &*self.sender.shared;
        match shared.rendezvous(End::Send, &mut self.unsent) {
            Some(mut call) => _ = call.withdraw(mem::take(&mut self.offer)),
            None => self.waiter.leave(shared.side(End::Send)),
        }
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
        if self.waiter.is_waiting() || self.offer != 0 {
            self.cancel();
        }
    }
}

/// The future of [`Receiver::recv_async`].
#[must_use = "nothing is received unless this future is awaited"]
pub struct RecvFut<'a, T> {
    pub(super) receiver: Cow<'a, Receiver<T>>,
    waiter: Waiter,
    /// At capacity 0: whether senders know that it waits.
    is_counted: bool,
    /// For a timer, which has no wait list.
    alarm: Option<Box<Alarm>>,
    /// Whether its latest poll was ready. In a stream, whether that has ended.
    pub(super) is_done: bool,
}

impl<'a, T> RecvFut<'a, T> {
    #[inline]
    pub(super) fn new(receiver: Cow<'a, Receiver<T>>) -> Self {
        Self {
            receiver,
            waiter: Waiter::default(),
            is_counted: false,
            alarm: None,
            is_done: false,
        }
    }

    /// Ready with no message if the channel is disconnected.
    #[inline]
    pub(super) fn poll_as(&mut self, kind: Kind, context: &Context<'_>) -> Poll<Option<T>> {
        let mut received = None;
        if self.waiter.is_waiting() || !self.receiver.source.recv_at_once(&mut received, kind) {
            ready!(self.wait(&mut received, kind, context.waker()));
        }
        Poll::Ready(received)
    }

    #[inline(never)]
    fn wait(&mut self, received: &mut Option<T>, kind: Kind, waker: &Waker) -> Poll<()> {
        let source = &self.receiver.source;
        let Some(shared) = source.channel() else {
            self.alarm = None;
            if source.try_recv(received) == Popped::Done {
                return Poll::Ready(());
            }
            self.alarm = (source.due().time()).map(|due| Box::new(Alarm::set(due, waker.clone())));
            return Poll::Pending;
        };
        let attempt = &mut || {
            if let Some(mut call) = shared.rendezvous(End::Recv, received) {
                return call.attempt_as_task(&mut self.is_counted);
            }
            shared.pop(received) != Popped::Empty
        };
        self.waiter
            .poll(shared.side(End::Recv), kind, waker, attempt)
    }

    /// Stops waiting, having taken nothing.
    #[cold]
    fn cancel(&mut self) {
        if let Some(shared) = self.receiver.source.channel() {
            if let (true, Some(mut call)) =
                (self.is_counted, shared.rendezvous(End::Recv, &mut None))
            {
                call.uncount_task();
            }
            self.waiter.leave(shared.side(End::Recv));
        }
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
        if self.waiter.is_waiting() || self.is_counted {
            self.cancel();
        }
    }
}

/// The future of [`Receiver::recv_batch_async`].
#[must_use = "nothing is received unless this future is awaited"]
pub struct RecvBatchFut<'a, T> {
    pub(super) first: RecvFut<'a, T>,
    pub(super) out: &'a mut Vec<T>,
    pub(super) max: usize,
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
