//! Receives that wait, as a thread or as a task.

use std::panic::catch_unwind;
use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::task::{Context, Poll, Wake, Waker};
use std::thread;
use std::time::{Duration, Instant};

use futures_lite::future::block_on;
use hazq::broadcast::{self, RecvError, RecvTimeoutError, Ref};

use common::watchdog;

#[derive(Default)]
struct Wakes(AtomicUsize);

impl Wake for Wakes {
    fn wake(self: Arc<Self>) {
        self.0.fetch_add(1, SeqCst);
    }
}

fn poll<'a>(
    future: Pin<&mut impl Future<Output = Result<Ref<'a, u8>, RecvError>>>,
    waker: impl Into<Waker>,
) -> Poll<Result<u8, RecvError>> {
    let polled = future.poll(&mut Context::from_waker(&waker.into()));
    polled.map_ok(|message| *message)
}

/// Each message is sent only when all have answered the last, so a lost wake-up is a hang.
#[test]
fn every_thread_and_task_is_woken_by_each_message_and_by_the_end() {
    const RECEIVERS: usize = 12;
    let _watchdog = watchdog();
    let (sender, receiver) = broadcast::channel(1);
    let (answer, answers) = std::sync::mpsc::channel();
    thread::scope(|threads| {
        for index in 0..RECEIVERS {
            let (mut receiver, answer) = (receiver.clone(), answer.clone());
            threads.spawn(move || {
                while let Ok(id) = match index % 3 {
                    0 => receiver.recv().map_err(Into::into),
                    1 => block_on(receiver.recv_async()).map_err(Into::into),
                    _ => receiver.recv_timeout(Duration::MAX),
                } {
                    answer.send(*id).unwrap();
                }
            });
        }
        for id in 0..if cfg!(miri) { 3 } else { 100 } {
            sender.send(id).unwrap();
            assert!(answers.iter().take(RECEIVERS).eq([id; RECEIVERS]));
        }
        drop(sender);
    });
}

#[test]
fn a_timeout_comes_no_sooner_than_asked_and_after_all_that_is_there() {
    let (sender, mut receiver) = broadcast::channel(1);
    let (start, timeout) = (Instant::now(), Duration::from_millis(3));
    assert_eq!(
        receiver.recv_timeout(timeout).err(),
        Some(RecvTimeoutError::Timeout)
    );
    assert!(start.elapsed() >= timeout);
    (1..=3).for_each(|id| sender.send(id).unwrap());
    assert_eq!(
        receiver.recv_deadline(start).err(),
        Some(RecvTimeoutError::Lagged(2))
    );
    assert_eq!(*receiver.recv_timeout(Duration::ZERO).unwrap(), 3);
    assert_eq!(
        receiver.recv_deadline(start).err(),
        Some(RecvTimeoutError::Timeout)
    );
    drop(sender);
    assert_eq!(
        receiver.recv_deadline(start).err(),
        Some(RecvTimeoutError::Disconnected)
    );
}

#[test]
fn a_future_wakes_its_latest_waker_once_and_loses_nothing_when_dropped() {
    let (sender, mut receiver) = broadcast::channel(2);
    let [old, new] = [(); 2].map(|()| Arc::new(Wakes::default()));
    let mut next = Box::pin(receiver.recv_async());
    assert!(
        poll(next.as_mut(), old.clone()).is_pending()
            && poll(next.as_mut(), new.clone()).is_pending()
    );
    (1..=2).for_each(|id| sender.send(id).unwrap());
    assert_eq!([&old, &new].map(|wakes| wakes.0.load(SeqCst)), [0, 1]);
    drop(next);
    for id in 1..=2 {
        assert_eq!(
            poll(pin!(receiver.recv_async()), old.clone()),
            Poll::Ready(Ok(id))
        );
    }
    assert!(poll(pin!(receiver.recv_async()), old.clone()).is_pending());
    drop((receiver, sender));
    assert_eq!((old.0.load(SeqCst), Arc::strong_count(&old)), (0, 1));
}

#[test]
fn a_waker_that_panics_costs_the_others_nothing() {
    struct Bomb;

    impl Wake for Bomb {
        fn wake(self: Arc<Self>) {
            panic!("in a waker");
        }
    }

    let (sender, mut first) = broadcast::channel(1);
    let (mut second, wakes) = (first.clone(), Arc::new(Wakes::default()));
    let (mut first, mut second) = (pin!(first.recv_async()), pin!(second.recv_async()));
    assert!(poll(first.as_mut(), Arc::new(Bomb)).is_pending());
    assert!(poll(second.as_mut(), wakes.clone()).is_pending());
    assert!(catch_unwind(|| sender.send(1)).is_err());
    assert_eq!(wakes.0.load(SeqCst), 1);
    assert_eq!(poll(second.as_mut(), wakes), Poll::Ready(Ok(1)));
}

#[test]
#[cfg(feature = "futures")]
fn a_stream_gives_clones_and_counts_and_then_ends() {
    use futures_lite::{StreamExt, future::poll_once};

    let (sender, mut stream) = broadcast::channel(2);
    assert_eq!(block_on(poll_once(stream.next())), None);
    (1..=3).for_each(|id| sender.send(id).unwrap());
    drop(sender);
    let items: Vec<_> = block_on(stream.collect());
    assert_eq!(items, [Err(RecvError::Lagged(1)), Ok(2), Ok(3)]);
}
