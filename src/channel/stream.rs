//! The ends as a `Stream` and a `Sink`. Each is a future that is used again for every message.

use std::borrow::Cow;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_core::{FusedFuture, FusedStream, Stream};
use futures_sink::Sink;

use super::future::describe_channel;
use super::wait::Kind;
use super::{Receiver, RecvBatchFut, RecvFut, SendError, SendFut, Sender};

/// The messages of a channel, until it is empty and disconnected. From [`Receiver::stream`].
#[must_use = "nothing is received unless this stream is polled"]
pub struct RecvStream<'a, T>(RecvFut<'a, T>);

/// Sends to a channel. From [`Sender::sink`].
///
/// It holds one message until it is flushed. Closing it flushes, and then gives up its sender, as
/// dropping it would. From then on it acts as the sink of an empty channel that is disconnected.
#[must_use = "nothing is sent unless this sink is polled"]
pub struct SendSink<'a, T> {
    send: SendFut<'a, T>,
    is_closed: bool,
}

impl<T> Receiver<T> {
    /// This receiver as a [`Stream`]. Needs the feature `futures`.
    ///
    /// ```
    /// # use futures_lite::{StreamExt, future::block_on};
    /// let (sender, receiver) = hazq::channel::unbounded();
    /// std::thread::spawn(move || sender.send_batch(1..=3));
    /// assert_eq!(block_on(receiver.stream().collect::<Vec<_>>()), [1, 2, 3]);
    /// ```
    pub fn stream(&self) -> RecvStream<'_, T> {
        RecvStream(self.recv_async())
    }

    /// Like [`stream`](Self::stream), but the stream owns the receiver.
    pub fn into_stream<'a>(self) -> RecvStream<'a, T> {
        RecvStream(self.into_recv_async())
    }
}

impl<T> Sender<T> {
    /// This sender as a [`Sink`]. Needs the feature `futures`.
    pub fn sink(&self) -> SendSink<'_, T> {
        SendSink::new(Cow::Borrowed(self), false)
    }

    /// Like [`sink`](Self::sink), but the sink owns the sender.
    pub fn into_sink<'a>(self) -> SendSink<'a, T> {
        SendSink::new(Cow::Owned(self), false)
    }
}

impl<T> RecvStream<'_, T> {
    /// Whether `other` belongs to the same channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        self.0.receiver.same_channel(&other.0.receiver)
    }
}

impl<T> Clone for RecvStream<'_, T> {
    fn clone(&self) -> Self {
        Self(RecvFut::new(self.0.receiver.clone()))
    }
}

impl<T> Stream for RecvStream<'_, T> {
    type Item = T;

    #[inline]
    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<T>> {
        if self.0.is_done {
            return Poll::Ready(None);
        }
        let message = ready!(self.0.poll_as(Kind::Stream, context));
        self.0.is_done = message.is_none();
        Poll::Ready(message)
    }
}

impl<T> FusedStream for RecvStream<'_, T> {
    fn is_terminated(&self) -> bool {
        self.0.is_done
    }
}

impl<'a, T> SendSink<'a, T> {
    fn new(sender: Cow<'a, Sender<T>>, is_closed: bool) -> Self {
        let send = SendFut::new(sender, None);
        Self { send, is_closed }
    }

    /// The sender that it sends with.
    pub fn sender(&self) -> &Sender<T> {
        &self.send.sender
    }

    /// Whether `other` belongs to the same channel.
    pub fn same_channel(&self, other: &Self) -> bool {
        self.sender().same_channel(other.sender())
    }
}

/// A message that has yet to be flushed stays with the original.
impl<T> Clone for SendSink<'_, T> {
    fn clone(&self) -> Self {
        Self::new(self.send.sender.clone(), self.is_closed)
    }
}

type Flushed<T> = Poll<Result<(), SendError<T>>>;

impl<T> Sink<T> for SendSink<'_, T> {
    type Error = SendError<T>;

    #[inline]
    fn poll_ready(self: Pin<&mut Self>, context: &mut Context<'_>) -> Flushed<T> {
        self.poll_flush(context)
    }

    #[inline]
    fn start_send(mut self: Pin<&mut Self>, message: T) -> Result<(), SendError<T>> {
        if self.is_closed {
            return Err(SendError(message));
        }
        assert!(
            !self.send.is_under_way(),
            "`poll_ready` must succeed before each `start_send`"
        );
        self.send.unsent = Some(message);
        Ok(())
    }

    #[inline]
    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Flushed<T> {
        match self.send.is_under_way() {
            true => self.send.poll_as(Kind::Stream, context),
            false => Poll::Ready(Ok(())),
        }
    }

    fn poll_close(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Flushed<T> {
        let flushed = ready!(self.as_mut().poll_flush(context));
        if !self.is_closed {
            let (disconnected, _) = super::bounded(0);
            *self = Self::new(Cow::Owned(disconnected), true);
        }
        Poll::Ready(flushed)
    }
}

impl<T> FusedFuture for SendFut<'_, T> {
    fn is_terminated(&self) -> bool {
        !self.is_under_way()
    }
}

impl<T> FusedFuture for RecvFut<'_, T> {
    fn is_terminated(&self) -> bool {
        self.is_done
    }
}

impl<T> FusedFuture for RecvBatchFut<'_, T> {
    fn is_terminated(&self) -> bool {
        self.first.is_done
    }
}

describe_channel!(RecvStream, 0.receiver);
describe_channel!(SendSink, send.sender);
crate::std_traits::opaque_debug!(RecvStream<'_>, SendSink<'_>);
