//! A receiver as a `Stream` of clones.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use futures_core::{FusedStream, Stream};

use super::{Lagged, Receiver, RecvError};
use crate::channel::wait::Listener;

/// A clone of each message, or a count of those that were missed, until every sender is gone. From
/// [`Receiver::into_stream`].
#[must_use = "nothing is received unless this stream is polled"]
pub struct RecvStream<T> {
    receiver: Receiver<T>,
    listener: Listener,
    has_ended: bool,
}

impl<T: Clone> Receiver<T> {
    /// This receiver as a [`Stream`]. Needs the feature `futures`.
    pub fn into_stream(self) -> RecvStream<T> {
        RecvStream {
            receiver: self,
            listener: Listener::default(),
            has_ended: false,
        }
    }
}

impl<T: Clone> Stream for RecvStream<T> {
    type Item = Result<T, Lagged>;

    #[inline]
    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Self::Item>> {
        let this = self.get_mut();
        ready!(this.receiver.poll_ready(&mut this.listener, context));
        let item = match this.receiver.recv_ready() {
            Ok(message) => Some(Ok(T::clone(&message))),
            Err(RecvError::Lagged(missed)) => Some(Err(Lagged(missed))),
            Err(RecvError::Disconnected) => None,
        };
        this.has_ended = item.is_none();
        Poll::Ready(item)
    }
}

impl<T: Clone> FusedStream for RecvStream<T> {
    fn is_terminated(&self) -> bool {
        self.has_ended
    }
}

impl<T> Drop for RecvStream<T> {
    fn drop(&mut self) {
        self.receiver.shared.waiters.cancel(&mut self.listener);
    }
}

crate::std_traits::opaque_debug!(RecvStream);
