//! The wait list alone, over a counter that stands for the messages, or the room, in a queue.

use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::task::{Wake, Waker};
use std::time::Instant;

use super::Task;
use crate::channel::wait::{Ticket, WaitList};
use crate::models::Depth::Exhaustive;
use crate::models::{assert_outcomes, explore};
use crate::sync::{AtomicUsize, thread};

struct Permits {
    count: AtomicUsize,
    list: WaitList,
}

/// A task that has been polled once.
struct Polled {
    task: Arc<Task>,
    ticket: Option<Ticket>,
    ready: bool,
}

impl Permits {
    fn new(slots: usize) -> Arc<Self> {
        Arc::new(Self {
            count: AtomicUsize::new(0),
            list: WaitList::with_capacity(slots),
        })
    }

    fn give(&self) {
        self.count.fetch_add(1, SeqCst);
        self.list.wake_one();
    }

    fn take(&self) -> bool {
        let less = |count: usize| count.checked_sub(1);
        self.count.fetch_update(SeqCst, SeqCst, less).is_ok()
    }

    /// Waits as a thread whose time runs out as soon as it is listed.
    fn time_out(&self) -> bool {
        self.list
            .sleep_between(Some(Instant::now()), &mut || self.take())
    }

    fn poll(&self) -> Polled {
        let (task, waker) = Task::new();
        let mut ticket = None;
        let ready = self.list.poll(&mut ticket, &waker, || self.take());
        Polled {
            task,
            ticket,
            ready: ready.is_ready(),
        }
    }

    /// Runs `first` and `second` at once.
    fn race<A: 'static + Send, B: 'static + Send>(
        self: &Arc<Self>,
        first: impl FnOnce(&Self) -> A + Send + 'static,
        second: impl FnOnce(&Self) -> B + Send + 'static,
    ) -> (A, B) {
        let other = self.spawn(first);
        let second = second(self);
        (other.join().unwrap(), second)
    }

    fn spawn<R: Send + 'static>(
        self: &Arc<Self>,
        body: impl FnOnce(&Self) -> R + Send + 'static,
    ) -> thread::JoinHandle<R> {
        let permits = Arc::clone(self);
        thread::spawn(move || body(&permits))
    }
}

#[test]
fn a_thread_going_to_sleep_is_woken() {
    for slots in [0, 1] {
        assert_outcomes(Exhaustive, [true], move || {
            let permits = Permits::new(slots);
            let sleeper = permits.spawn(|p| p.list.sleep_between(None, &mut || p.take()));
            permits.give();
            sleeper.join().unwrap()
        });
    }
}

#[test]
fn a_task_is_ready_or_woken() {
    for slots in [0, 1] {
        assert_outcomes(Exhaustive, [true, false], move || {
            let permits = Permits::new(slots);
            let (polled, ()) = permits.race(Permits::poll, Permits::give);
            assert!(polled.ready || polled.task.is_woken());
            polled.ready
        });
    }
}

#[test]
fn a_task_polled_again_is_ready_or_woken_through_its_new_waker() {
    assert_outcomes(Exhaustive, [true, false], || {
        let permits = Permits::new(2);
        let mut ticket = permits.poll().ticket;
        let (task, waker) = Task::new();
        let again = move |p: &Permits| p.list.poll(&mut ticket, &waker, || p.take()).is_ready();
        let (ready, ()) = permits.race(again, Permits::give);
        assert!(ready || task.is_woken());
        ready
    });
}

#[test]
fn a_dropped_task_hands_its_wake_up_on() {
    assert_outcomes(Exhaustive, [true, false], || {
        let permits = Permits::new(2);
        let (mut quitter, stayer) = (permits.poll(), permits.poll());
        let quit = move |p: &Permits| p.list.abandon(&mut quitter.ticket);
        permits.race(quit, Permits::give);
        assert!(stayer.task.is_woken());
        quitter.task.is_woken()
    });
}

#[test]
fn a_thread_that_times_out_takes_the_permit_or_leaves_the_wake_up() {
    assert_outcomes(Exhaustive, [true, false], || {
        let permits = Permits::new(2);
        // Leaves the first slot, where the search starts, to the thread.
        let (mut placeholder, stayer) = (permits.poll(), permits.poll());
        permits.list.abandon(&mut placeholder.ticket);
        let quitter = permits.spawn(Permits::time_out);
        permits.give();
        let took = quitter.join().unwrap();
        assert!(took || stayer.task.is_woken());
        took
    });
}

#[test]
fn a_waiter_that_serves_itself_hands_its_wake_up_on() {
    assert_outcomes(Exhaustive, [true], || {
        let permits = Permits::new(2);
        let (mut placeholder, stayer) = (permits.poll(), permits.poll());
        permits.list.abandon(&mut placeholder.ticket);
        // A permit whose wake-up is still to come, or went elsewhere.
        permits.count.store(1, Relaxed);
        let (took, ()) = permits.race(Permits::time_out, Permits::give);
        assert!(stayer.task.is_woken());
        took
    });
}

#[test]
fn two_wakers_wake_two_tasks() {
    explore(Exhaustive, || {
        let permits = Permits::new(2);
        let tasks = [permits.poll(), permits.poll()];
        permits.race(Permits::give, Permits::give);
        assert!(tasks.iter().all(|polled| polled.task.is_woken()));
    });
}

#[test]
fn a_waker_never_counts_on_one_that_has_stalled() {
    explore(Exhaustive, || {
        let permits = Permits::new(1);
        let task = permits.poll().task;
        let give = move |p: &Permits| {
            p.give();
            assert!(task.is_woken());
        };
        permits.race(give.clone(), give);
    });
}

#[test]
fn a_waiter_half_enlisted_does_not_hide_another() {
    explore(Exhaustive, || {
        // Enough slots for the tier to keep a count of its own.
        let permits = Permits::new(3);
        let (mut placeholder, stayer) = (permits.poll(), permits.poll());
        permits.list.abandon(&mut placeholder.ticket);
        let enlist = |p: &Permits| p.list.poll(&mut None, Waker::noop(), || false);
        let _ = permits.race(enlist, move |p| {
            p.list.wake_one();
            p.list.wake_one();
            assert!(stayer.task.is_woken());
        });
    });
}

#[test]
fn waiters_that_grow_the_list_together_are_all_woken() {
    for slots in [0, 1] {
        explore(Exhaustive, move || {
            let permits = Permits::new(slots);
            let (first, second) = permits.race(Permits::poll, Permits::poll);
            permits.list.wake_all();
            assert!(first.task.is_woken() && second.task.is_woken());
        });
    }
}

#[test]
fn a_slot_passes_from_one_waiter_to_the_next() {
    explore(Exhaustive, || {
        let permits = Permits::new(2);
        let (mut leaver, stayer) = (permits.poll(), permits.poll());
        let leave = move |p: &Permits| p.list.abandon(&mut leaver.ticket);
        let ((), first) = permits.race(leave, Permits::poll);
        let second = permits.poll();
        permits.list.wake_all();
        assert!([stayer, first, second].iter().all(|p| p.task.is_woken()));
        assert_eq!(Arc::strong_count(&leaver.task), 1, "its waker is dropped");
    });
}

#[test]
fn a_waker_is_not_dropped_while_it_is_in_use() {
    /// Waking reads the cell and dropping writes it, so loom reports any overlap.
    struct Canary(crate::sync::UnsafeCell<()>);
    // SAFETY: loom checks every access to the cell.
    unsafe impl Sync for Canary {}
    impl Wake for Canary {
        fn wake(self: Arc<Self>) {
            unreachable!("the list wakes by reference");
        }
        fn wake_by_ref(self: &Arc<Self>) {
            self.0.with(|_| ());
        }
    }
    impl Drop for Canary {
        fn drop(&mut self) {
            self.0.with_mut(|_| ());
        }
    }
    explore(Exhaustive, || {
        let wait_briefly = |p: &Permits| {
            let waker = Waker::from(Arc::new(Canary(Default::default())));
            let mut ticket = None;
            assert!(p.list.poll(&mut ticket, &waker, || false).is_pending());
            drop(waker);
            p.list.abandon(&mut ticket);
        };
        Permits::new(1).race(wait_briefly, |p| p.list.wake_one());
    });
}

#[test]
fn a_wake_up_survives_two_tasks_that_quit_at_once() {
    assert_outcomes(Exhaustive, [true, false], || {
        let permits = Permits::new(3);
        let (first, second, stayer) = (permits.poll(), permits.poll(), permits.poll());
        permits.give();
        let handed_to = Arc::clone(&second.task);
        let quit = |mut task: Polled| move |p: &Permits| p.list.abandon(&mut task.ticket);
        permits.race(quit(first), quit(second));
        assert!(stayer.task.is_woken());
        handed_to.is_woken()
    });
}

#[test]
fn a_waiter_that_finds_itself_claimed_sees_the_reason() {
    assert_outcomes(Exhaustive, [true, false], || {
        let permits = Permits::new(1);
        let mut ticket = permits.poll().ticket;
        let waker = permits.spawn(Permits::give);
        let claimed = permits.list.leave(&mut ticket);
        assert!(!claimed || permits.count.load(Relaxed) == 1);
        waker.join().unwrap();
        claimed
    });
}
