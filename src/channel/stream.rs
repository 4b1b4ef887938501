//! The ends as a `Stream` and a `Sink`. Each is a future that is used again for every message.

use std::borrow::Cow;
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_core::{FusedStream, Stream};
use futures_sink::Sink;

use super::{Receiver, RecvFut, SendError, SendFut, Sender};

/// The messages of a channel, until it is empty and disconnected. From [`Receiver::stream`].
#[must_use = "nothing is received unless this stream is polled"]
pub struct RecvStream<'a, T> {
    next: RecvFut<'a, T>,
    has_ended: bool,
}

/// Sends to a channel. From [`Sender::sink`].
///
/// It holds one message until it is flushed. Closing it flushes, and leaves the channel connected
/// for the other senders.
#[must_use = "nothing is sent unless this sink is polled"]
pub struct SendSink<'a, T>(SendFut<'a, T>);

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
        RecvStream::new(self.recv_async())
    }

    /// Like [`stream`](Self::stream), but the stream owns the receiver.
    pub fn into_stream<'a>(self) -> RecvStream<'a, T> {
        RecvStream::new(self.into_recv_async())
    }
}

impl<T> Sender<T> {
    /// This sender as a [`Sink`]. Needs the feature `futures`.
    pub fn sink(&self) -> SendSink<'_, T> {
        SendSink(SendFut::new(Cow::Borrowed(self), None))
    }

    /// Like [`sink`](Self::sink), but the sink owns the sender.
    pub fn into_sink<'a>(self) -> SendSink<'a, T> {
        SendSink(SendFut::new(Cow::Owned(self), None))
    }
}

impl<'a, T> RecvStream<'a, T> {
    fn new(next: RecvFut<'a, T>) -> Self {
        let has_ended = false;
        Self { next, has_ended }
    }
}

impl<T> Stream for RecvStream<'_, T> {
    type Item = T;

    #[inline]
    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<T>> {
        if self.has_ended {
            return Poll::Ready(None);
        }
        let message = ready!(Pin::new(&mut self.next).poll(context)).ok();
        self.has_ended = message.is_none();
        Poll::Ready(message)
    }
}

impl<T> FusedStream for RecvStream<'_, T> {
    fn is_terminated(&self) -> bool {
        self.has_ended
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
        let state = &mut self.0.state;
        assert!(
            !state.is_under_way(),
            "`poll_ready` must succeed before each `start_send`"
        );
        state.unsent = Some(message);
        Ok(())
    }

    #[inline]
    fn poll_flush(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Flushed<T> {
        match self.0.state.is_under_way() {
            true => Pin::new(&mut self.0).poll(context),
            false => Poll::Ready(Ok(())),
        }
    }

    fn poll_close(self: Pin<&mut Self>, context: &mut Context<'_>) -> Flushed<T> {
        self.poll_flush(context)
    }
}

crate::std_traits::opaque_debug!(RecvStream<'_>, SendSink<'_>);
