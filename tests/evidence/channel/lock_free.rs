//! A thread that is frozen in a channel holds up no `try_send` or `try_recv`, and no wake-up.

use std::pin::{Pin, pin};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::task::{Context, Wake, Waker};
use std::thread;
use std::time::Duration;

use hazq::channel::{self, select};

use crate::lock_free::{FILLER, assert_lock_free, pass_through};

#[test]
fn try_send_and_try_recv() {
    for (sender, receiver) in [channel::unbounded(), channel::bounded(520)] {
        let send = |item| sender.try_send(item).unwrap();
        assert_lock_free(
            |victim| {
                victim.during("try_send", || send(FILLER));
                let _ = victim.during("try_recv", || receiver.try_recv());
            },
            || _ = pass_through(send, || receiver.try_recv().ok()),
        );
    }
}

#[test]
fn try_send_and_try_recv_while_another_selects() {
    for (sender, receiver) in [channel::unbounded(), channel::bounded(520)] {
        let (_keeps_open, idle) = channel::unbounded::<u64>();
        let receive = |timeout| {
            select! {
                recv(receiver) -> item => item.ok(),
                recv(idle) -> item => item.ok(),
                default(timeout) => None,
            }
        };
        let witness = || {
            let send = |item| sender.try_send(item).unwrap();
            pass_through(send, || receiver.try_recv().ok());
        };
        assert_lock_free(
            |victim| {
                victim.during("selected send", || {
                    select! {
                        send(sender, FILLER) -> sent => sent.unwrap(),
                        recv(idle) -> _ => unreachable!(),
                    }
                });
                victim.during("selected receive", || receive(Duration::ZERO));
            },
            witness,
        );
        // Apart, since a round that sleeps is seldom frozen in its brief calls.
        let wait = || receive(Duration::from_micros(3));
        assert_lock_free(
            |victim| _ = victim.during("select that waits", wait),
            witness,
        );
    }
}

#[test]
fn force_send() {
    let (sender, receiver) = channel::bounded(2);
    assert_lock_free(
        |victim| _ = victim.during("force_send", || sender.force_send(FILLER).unwrap()),
        || {
            (1..=3).for_each(|item| _ = sender.force_send(item).unwrap());
            assert!(receiver.try_iter().eq([2, 3]));
        },
    );
}

#[derive(Default)]
struct Task {
    woken: AtomicBool,
}

impl Task {
    fn wait_on(self: &Arc<Self>, future: Pin<&mut impl Future>) {
        self.woken.store(false, SeqCst);
        let waker = Waker::from(Arc::clone(self));
        assert!(future.poll(&mut Context::from_waker(&waker)).is_pending());
    }
}

impl Wake for Task {
    fn wake(self: Arc<Self>) {
        self.woken.store(true, SeqCst);
    }
}

#[test]
fn try_send_with_a_task_to_wake() {
    let ((sender, receiver), task) = (channel::unbounded(), Arc::<Task>::default());
    assert_lock_free(
        |victim| {
            let waiting = pin!(receiver.recv_async());
            task.wait_on(waiting);
            victim.during("try_send", || sender.try_send(()).unwrap());
            receiver.try_iter().for_each(drop);
        },
        || {
            sender.try_send(()).unwrap();
            assert!(task.woken.load(SeqCst));
        },
    );
}

#[test]
fn try_recv_with_a_task_to_wake() {
    let ((sender, receiver), task) = (channel::bounded(2), Arc::<Task>::default());
    assert_lock_free(
        |victim| {
            while sender.try_send(()).is_ok() {}
            let waiting = pin!(sender.send_async(()));
            task.wait_on(waiting);
            victim.during("try_recv", || receiver.try_recv().unwrap());
        },
        || {
            receiver.try_recv().unwrap();
            assert!(task.woken.load(SeqCst));
        },
    );
}

/// Freezes `wake`, which ends another thread's wait in `block`. When the witness calls `wake` too,
/// that thread must get through. `block` returns `false` once `wake` has been dropped.
fn freeze_waking(wake: impl Fn() + Sync, block: impl Fn() -> bool + Send) {
    // Long enough for the thread to have given up spinning.
    const TIME_TO_FALL_ASLEEP: Duration = Duration::from_micros(15);
    let (wakes, passes) = (AtomicU64::new(0), &AtomicU64::new(0));
    let wait_for_sleeper = || {
        while passes.load(SeqCst) < wakes.load(SeqCst) {
            thread::sleep(Duration::from_micros(1));
        }
    };
    thread::scope(|scope| {
        scope.spawn(move || {
            while block() {
                passes.fetch_add(1, SeqCst);
            }
        });
        let wake = wake;
        assert_lock_free(
            |victim| {
                wait_for_sleeper();
                thread::sleep(TIME_TO_FALL_ASLEEP);
                victim.aim();
                victim.during("wake", &wake);
                wakes.fetch_add(1, SeqCst);
            },
            || {
                wake();
                wakes.fetch_add(1, SeqCst);
                wait_for_sleeper();
            },
        );
    });
}

#[test]
fn try_send_with_a_thread_to_wake() {
    let (sender, receiver) = channel::unbounded();
    freeze_waking(
        move || sender.try_send(()).unwrap(),
        move || receiver.recv().is_ok(),
    );
}

#[test]
fn try_recv_with_a_thread_to_wake() {
    let (sender, receiver) = channel::bounded(2);
    while sender.try_send(()).is_ok() {}
    freeze_waking(
        move || receiver.try_recv().unwrap(),
        move || sender.send(()).is_ok(),
    );
}

#[test]
fn try_send_with_a_select_to_wake() {
    let (sender, receiver) = channel::unbounded();
    freeze_waking(
        move || sender.try_send(()).unwrap(),
        move || select! { recv(receiver) -> message => message.is_ok() },
    );
}

#[test]
fn try_recv_with_a_select_to_wake() {
    let (sender, receiver) = channel::bounded(2);
    while sender.try_send(()).is_ok() {}
    freeze_waking(
        move || receiver.try_recv().unwrap(),
        move || select! { send(sender, ()) -> sent => sent.is_ok() },
    );
}
