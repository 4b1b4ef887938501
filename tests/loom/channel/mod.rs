//! Models of the channel. A lost wake-up shows as a deadlock, or as a task that was never woken.
//!
//! Threads park only where they are spawned and not joining: loom lets a late `unpark` end a `join`.

mod rendezvous;
mod select;
mod waiting;
mod whole;

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, Wake, Waker};

use crate::channel::{Receiver, Sender, bounded_for_threads};
use crate::sync::thread;

/// A task that is polled by hand. Its flag is not loom's, so a wake-up orders nothing.
#[derive(Default)]
struct Task(AtomicBool);

impl Task {
    fn new() -> (Arc<Self>, Waker) {
        let task = Arc::new(Self::default());
        (Arc::clone(&task), task.into())
    }

    fn is_woken(&self) -> bool {
        self.0.load(Relaxed)
    }
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

/// A channel that already has its first node. The queue's models cover the race to link it.
fn used((sender, receiver): (Sender<u8>, Receiver<u8>)) -> (Sender<u8>, Receiver<u8>) {
    sender.try_send(0).unwrap();
    receiver.try_recv().unwrap();
    (sender, receiver)
}

fn full() -> (Sender<u8>, Receiver<u8>) {
    let (sender, receiver) = bounded_for_threads(1, 2);
    sender.try_send(1).unwrap();
    (sender, receiver)
}

/// Polls `future` while `other` runs, and again afterwards if it was woken. Returns its output, and
/// whether the first poll gave it.
fn poll_against<F: Future + Unpin, R: Send + 'static>(
    mut future: F,
    other: impl FnOnce() -> R + Send + 'static,
) -> (F::Output, bool) {
    let other = thread::spawn(other);
    let (first, task) = poll_once(&mut future);
    let _alive = other.join().unwrap();
    match first {
        Poll::Ready(output) => (output, true),
        Poll::Pending => match (task.is_woken(), poll_once(&mut future).0) {
            (true, Poll::Ready(output)) => (output, false),
            _ => panic!("the wake-up was lost, or came too soon"),
        },
    }
}

/// Polls `future` once, for a task that is returned too.
fn poll_once<F: Future + Unpin>(future: &mut F) -> (Poll<F::Output>, Arc<Task>) {
    let (task, waker) = Task::new();
    (
        Pin::new(future).poll(&mut Context::from_waker(&waker)),
        task,
    )
}

/// Runs `first` and `second` at once, each on a thread that may park, and keeps what they return.
fn both<A: Send + 'static, B: Send + 'static>(
    first: impl FnOnce() -> A + Send + 'static,
    second: impl FnOnce() -> B + Send + 'static,
) -> (A, B) {
    let (first, second) = (thread::spawn(first), thread::spawn(second));
    (first.join().unwrap(), second.join().unwrap())
}
