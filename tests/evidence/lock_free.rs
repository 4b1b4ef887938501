//! A frozen thread holds up nobody. See `freeze`.

use std::collections::VecDeque;
use std::pin::{Pin, pin};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};
use std::time::Duration;
use std::{iter, thread};

use hazq::channel;
use hazq::hazard::{Atomic, Domain};

use crate::common::{Drops, watchdog};
use crate::freeze::{HeldUpBy, Victim, freeze};

/// Far longer than a busy machine keeps a thread waiting.
const PATIENCE: Duration = Duration::from_secs(20);
/// The victim's items. The witness counts from 1.
pub const FILLER: u64 = 0;

pub fn assert_lock_free(round: impl FnMut(&Victim<'_>), witness: impl FnMut() + Send) {
    let _watchdog = watchdog();
    assert_eq!(freeze(PATIENCE, round, witness), Ok(()));
}

/// Pushes items, often enough to fill and retire nodes, and must get them all back in order.
/// Returns how many of the victim's it popped too.
pub fn pass_through(push: impl Fn(u64), pop: impl Fn() -> Option<u64>) -> u64 {
    let own = 1..=1 << fastrand::u32(..10);
    own.clone().for_each(push);
    let (fillers, popped): (Vec<_>, Vec<_>) = iter::from_fn(pop).partition(|&it| it == FILLER);
    assert!(popped.into_iter().eq(own));
    fillers.len() as u64
}

#[test]
fn a_mutex_queue_is_caught() {
    let _watchdog = watchdog();
    let queue = Mutex::new(VecDeque::new());
    let push = |item| queue.lock().unwrap().push_back(item);
    let pop = || queue.lock().unwrap().pop_front();
    let round = |victim: &Victim<'_>| {
        victim.during("push", || push(FILLER));
        pop();
    };
    let witness = || drop(queue.lock().unwrap());
    let verdict = freeze(Duration::from_secs(1), round, witness);
    assert_eq!(verdict, Err(HeldUpBy("push")));
}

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
fn the_cell_and_its_reclamation() {
    let (domain, drops, made) = (Domain::new(), Drops::default(), AtomicU64::new(0));
    let value = || (made.fetch_add(1, SeqCst), drops.token());
    let cell = Atomic::new_in(value(), &domain);
    assert_lock_free(
        |victim| {
            let seen = victim.during("load", || cell.load());
            let _ = victim.during("compare_exchange", || cell.compare_exchange(&seen, value()));
            victim.during("store", || cell.store(value()));
            victim.during("swap", || cell.swap(value()));
            victim.during("update", || cell.update(|_| value()));
            if fastrand::u8(..) == 0 {
                victim.during("reclaim", || domain.reclaim());
            }
        },
        || {
            for _ in 0..1 << fastrand::u32(..9) {
                let new = value();
                let number = new.0;
                assert!(cell.compare_exchange(&cell.load(), new).is_ok());
                assert_eq!(cell.load().0, number);
            }
            let alive = made.load(SeqCst) - drops.count() as u64;
            assert!(alive < 1000, "{alive} values are waiting to be dropped");
        },
    );
    drop((cell, domain));
    assert_eq!(drops.count() as u64, made.load(SeqCst));
}

#[test]
#[cfg(feature = "timer")]
fn schedule_cancel_and_reschedule() {
    const LATER: Duration = Duration::from_secs(3600);
    let scheduler = hazq::timer::Scheduler::new(1).unwrap();
    let (ran, wait) = channel::unbounded();
    let soon = || Duration::from_micros(fastrand::u64(..200));
    assert_lock_free(
        |victim| {
            let delay = if fastrand::bool() { soon() } else { LATER };
            let timer = victim.during("schedule", || scheduler.schedule_after(delay, || ()));
            let (timer, delay) = (timer.unwrap(), soon());
            victim.during("reschedule", || timer.reschedule_after(delay));
            victim.during("cancel", || timer.cancel());
        },
        || {
            assert!(scheduler.schedule_after(LATER, || ()).unwrap().cancel());
            let ran = ran.clone();
            let timer = scheduler.schedule_after(LATER, move || ran.send(()).unwrap());
            assert!(timer.unwrap().reschedule_after(Duration::ZERO));
            wait.recv().unwrap();
        },
    );
}
