//! The queues and the async channel on wasm32-unknown-unknown, where a clock or a sleep is a trap.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::task::{Context, Poll, Wake, Waker};

use hazq::channel::{self, Receiver, RecvError, Sender};

#[derive(Default)]
struct Task(AtomicBool);

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        self.0.store(true, Relaxed);
    }
}

impl Task {
    fn poll<F: Future + ?Sized>(self: &Arc<Self>, future: Pin<&mut F>) -> Poll<F::Output> {
        future.poll(&mut Context::from_waker(&Waker::from(Arc::clone(self))))
    }

    fn was_woken(&self) -> bool {
        self.0.swap(false, Relaxed)
    }
}

/// Polls each future when it has been woken, and fails if they all sleep before their end.
fn run_all(futures: Vec<Pin<Box<dyn Future<Output = ()> + '_>>>) {
    let woken = |future| (Arc::new(Task(AtomicBool::new(true))), future);
    let mut tasks: Vec<_> = futures.into_iter().map(woken).collect();
    while !tasks.is_empty() {
        assert!(tasks.iter().any(|(task, _)| task.0.load(Relaxed)));
        tasks.retain_mut(|(task, it)| !task.was_woken() || task.poll(it.as_mut()).is_pending());
    }
}

fn tasks_pass_messages((sender, receiver): (Sender<u32>, Receiver<u32>)) {
    let total = std::cell::Cell::new(0);
    let mut tasks: Vec<Pin<Box<dyn Future<Output = ()>>>> = Vec::new();
    for _ in 0..4 {
        let (sender, receiver, total) = (sender.clone(), receiver.clone(), &total);
        tasks.push(Box::pin(async move {
            while let Ok(message) = receiver.recv_async().await {
                total.set(total.get() + message);
            }
        }));
        tasks.push(Box::pin(async move {
            for message in 1..=1000 {
                sender.send_async(message).await.unwrap();
            }
        }));
    }
    drop(sender);
    run_all(tasks);
    assert_eq!(total.get(), 4 * 500_500);
}

fn a_woken_task_whose_message_was_taken_waits_on() {
    let (sender, receiver) = channel::unbounded();
    let (task, mut receiving) = (Arc::<Task>::default(), pin!(receiver.recv_async()));
    for message in 0..20 {
        assert!(task.poll(receiving.as_mut()).is_pending());
        sender.try_send(message).unwrap();
        assert!(task.was_woken());
        assert_eq!(receiver.try_recv(), Ok(message));
    }
    drop(sender);
    assert_eq!(task.poll(receiving), Poll::Ready(Err(RecvError)));
}

fn main() {
    bare::check_queues();
    tasks_pass_messages(channel::unbounded());
    for capacity in [0, 1, 16] {
        tasks_pass_messages(channel::bounded(capacity));
    }
    a_woken_task_whose_message_was_taken_waits_on();
}
