//! Receiving in a task.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use super::{Receiver, RecvError, Ref};
use crate::channel::wait::Listener;

/// From [`Receiver::recv_async`]. Dropping it loses no message.
#[must_use = "nothing is received unless this future is polled"]
pub struct RecvFut<'a, T> {
    /// `None` once it is ready.
    receiver: Option<&'a mut Receiver<T>>,
    listener: Listener,
}

impl<T> Receiver<T> {
    /// Like [`recv`](Self::recv), for a task on any executor.
    pub fn recv_async(&mut self) -> RecvFut<'_, T> {
        let (receiver, listener) = (Some(self), Listener::default());
        RecvFut { receiver, listener }
    }

    pub(super) fn poll_ready(&self, listener: &mut Listener, context: &Context<'_>) -> Poll<()> {
        (self.shared.waiters).poll(listener, context.waker(), &mut || self.is_ready())
    }
}

impl<'a, T> Future for RecvFut<'a, T> {
    type Output = Result<Ref<'a, T>, RecvError>;

    #[inline]
    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        const DONE: &str = "a `RecvFut` was polled after it was ready";
        let Self { receiver, listener } = &mut *self;
        ready!(receiver.as_ref().expect(DONE).poll_ready(listener, context));
        Poll::Ready(receiver.take().expect(DONE).recv_ready())
    }
}

impl<T> Drop for RecvFut<'_, T> {
    fn drop(&mut self) {
        if let Some(receiver) = &self.receiver {
            receiver.shared.waiters.cancel(&mut self.listener);
        }
    }
}

#[cfg(feature = "futures")]
impl<T> futures_core::FusedFuture for RecvFut<'_, T> {
    fn is_terminated(&self) -> bool {
        self.receiver.is_none()
    }
}

crate::std_traits::opaque_debug!(RecvFut<'_>);
