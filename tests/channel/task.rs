//! Futures polled by hand.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};

#[derive(Default)]
pub struct Wakes(AtomicUsize);

impl Wakes {
    pub fn count(&self) -> usize {
        self.0.load(SeqCst)
    }
}

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}

pub fn poll_with<F: Future + Unpin>(future: &mut F, waker: &Waker) -> Poll<F::Output> {
    Pin::new(future).poll(&mut Context::from_waker(waker))
}

pub struct Task<F> {
    future: F,
    /// Of the waker that the latest poll was given.
    pub wakes: Arc<Wakes>,
}

impl<F: Future + Unpin> Task<F> {
    /// Polls `future` once, and asserts that it has to wait.
    #[track_caller]
    pub fn pending(future: F) -> Self {
        let wakes = Arc::default();
        let mut task = Self { future, wakes };
        assert!(task.poll().is_pending());
        task
    }

    /// Polls with a new waker.
    pub fn poll(&mut self) -> Poll<F::Output> {
        self.wakes = Arc::default();
        poll_with(&mut self.future, &Arc::clone(&self.wakes).into())
    }

    pub fn is_woken(&self) -> bool {
        self.wakes.count() != 0
    }

    /// Asserts that the task was woken and is now ready.
    #[track_caller]
    pub fn finish(mut self) -> F::Output {
        assert!(self.is_woken(), "the task was not woken");
        match self.poll() {
            Poll::Ready(output) => output,
            Poll::Pending => panic!("the task still has to wait"),
        }
    }
}
