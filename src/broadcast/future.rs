//! Receiving in a task. A receiver stays enlisted until it is polled again, woken or dropped.

use std::future::poll_fn;
use std::task::{Context, Poll};

use super::{Receiver, RecvError, Ref};

impl<T> Receiver<T> {
    /// Like [`recv`](Self::recv), for a task on any executor. Dropping the future loses no message.
    pub async fn recv_async(&mut self) -> Result<Ref<'_, T>, RecvError> {
        poll_fn(|context| self.poll_ready(context)).await;
        self.recv_ready()
    }

    fn poll_ready(&mut self, context: &Context<'_>) -> Poll<()> {
        let mut listener = std::mem::take(&mut self.listener);
        let poll = (self.shared.waiters).poll(&mut listener, context.waker(), &|| self.is_ready());
        self.listener = listener;
        poll
    }
}

/// Gives a clone of each message, or [`RecvError::Lagged`], and ends at the disconnection.
#[cfg(feature = "futures")]
impl<T: Clone> futures_core::Stream for Receiver<T> {
    type Item = Result<T, RecvError>;

    fn poll_next(
        mut self: std::pin::Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Self::Item>> {
        self.poll_ready(context).map(|()| match self.recv_ready() {
            Err(RecvError::Disconnected) => None,
            result => Some(result.map(|message| T::clone(&message))),
        })
    }
}
