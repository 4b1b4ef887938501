//! The wait list alone, over a counter that stands for the messages, or the room, in a queue.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Wake, Waker};

use super::Task;
use crate::channel::wait::{Deadline, End, Kind, Side, WaitList, Waitable, Waiter};
use crate::models::Depth::{Exhaustive, OnePreemption, ThreePreemptions, TwoPreemptions};
use crate::models::{assert_outcomes, explore};
use crate::sync::{AtomicUsize, thread};

/// Its receivers wait for a permit. Its senders never do.
struct Permits {
    count: AtomicUsize,
    list: WaitList,
}

impl Waitable for Permits {
    fn is_ready(&self, end: End) -> bool {
        self.has_more_than(end, 0)
    }

    fn limit(&self) -> usize {
        usize::MAX
    }

    fn progress(&self) -> usize {
        0
    }

    fn has_more_than(&self, _: End, count: usize) -> bool {
        self.count.load(SeqCst) > count
    }
}

/// A task that has been polled.
struct Polled {
    task: Arc<Task>,
    waiter: Waiter,
    ready: bool,
}

impl Permits {
    fn new() -> Arc<Self> {
        Arc::new(Self {
            count: AtomicUsize::new(0),
            list: WaitList::default(),
        })
    }

    fn side(&self) -> Side<'_> {
        let (list, end) = (&self.list, End::Recv);
        Side {
            channel: self,
            list,
            end,
        }
    }

    fn notify(&self, count: usize) {
        self.list.notify(End::Recv, count).resume();
    }

    fn give(&self) {
        self.count.fetch_add(1, SeqCst);
        self.notify(1);
    }

    fn take(&self) -> bool {
        let less = |count: usize| count.checked_sub(1);
        self.count.fetch_update(SeqCst, SeqCst, less).is_ok()
    }

    fn block(&self) -> bool {
        self.side().block(Deadline::Never, &mut || self.take())
    }

    fn poll(&self) -> Polled {
        self.poll_as(Kind::Future)
    }

    fn poll_as(&self, kind: Kind) -> Polled {
        self.poll_with(Task::new().0, Waiter::default(), kind)
    }

    fn poll_with(&self, task: Arc<Task>, mut waiter: Waiter, kind: Kind) -> Polled {
        task.0.store(false, SeqCst);
        let waker = Arc::clone(&task).into();
        let poll = waiter.poll(self.side(), kind, &waker, &mut || self.take());
        let ready = poll.is_ready();
        Polled {
            task,
            waiter,
            ready,
        }
    }

    fn poll_again(&self, polled: Polled) -> Polled {
        self.poll_with(polled.task, polled.waiter, Kind::Future)
    }

    fn quit(&self, mut polled: Polled) {
        polled.waiter.leave(self.side());
    }

    /// A task that has been woken, and whose permit has been taken since.
    fn beaten(&self, kind: Kind) -> Polled {
        let polled = self.poll_as(kind);
        self.give();
        assert!(self.take());
        polled
    }

    /// A thread that is owed a permit, as a select that sleeps would be.
    fn owed_thread(&self) -> (Waiter, Arc<Task>) {
        let (mut waiter, (task, waker)) = (Waiter::default(), Task::new());
        assert!(waiter.prepare_to_sleep(self.side(), Some(&waker), true));
        self.notify(1);
        task.0.store(false, SeqCst);
        assert!(waiter.prepare_to_sleep(self.side(), Some(&waker), true));
        (waiter, task)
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
    assert_outcomes(Exhaustive, [true], || {
        let permits = Permits::new();
        let sleeper = permits.spawn(Permits::block);
        permits.give();
        sleeper.join().unwrap()
    });
}

#[test]
fn a_thread_that_was_woken_in_vain_is_woken_again() {
    assert_outcomes(ThreePreemptions, [true], || {
        let permits = Permits::new();
        let sleeper = permits.spawn(Permits::block);
        permits.notify(1);
        permits.give();
        sleeper.join().unwrap()
    });
}

#[test]
fn a_thread_is_woken_although_a_task_is_too() {
    assert_outcomes(Exhaustive, [true], || {
        let permits = Permits::new();
        let _never_polled = permits.poll();
        let sleeper = permits.spawn(Permits::block);
        permits.give();
        sleeper.join().unwrap()
    });
}

#[test]
fn a_task_is_ready_or_woken() {
    // With no other waiter, with one, and with so many that the list has to grow.
    for (others, depth) in [(0, Exhaustive), (1, TwoPreemptions), (2, TwoPreemptions)] {
        assert_outcomes(depth, [true, false], move || {
            let permits = Permits::new();
            let _idle = Vec::from_iter((0..others).map(|_| permits.poll_as(Kind::Stream)));
            let (polled, ()) = permits.race(Permits::poll, Permits::give);
            assert!(polled.ready || polled.task.is_woken());
            polled.ready
        });
    }
}

#[test]
fn a_task_that_sleeps_again_is_ready_or_woken() {
    assert_outcomes(Exhaustive, [true, false], || {
        let permits = Permits::new();
        let beaten = permits.beaten(Kind::Future);
        let (polled, ()) = permits.race(|p| p.poll_again(beaten), Permits::give);
        assert!(polled.ready || polled.task.is_woken());
        polled.ready
    });
}

#[test]
fn a_task_polled_again_is_ready_or_woken_through_its_new_waker() {
    assert_outcomes(ThreePreemptions, [true, false], || {
        let permits = Permits::new();
        let waiter = permits.poll().waiter;
        let poll = |p: &Permits| p.poll_with(Task::new().0, waiter, Kind::Future);
        let (polled, ()) = permits.race(poll, Permits::give);
        assert!(polled.ready || polled.task.is_woken());
        polled.ready
    });
}

#[test]
fn a_dropped_task_hands_its_wake_up_on() {
    assert_outcomes(Exhaustive, [true, false], || {
        let permits = Permits::new();
        let (quitter, stayer) = (permits.poll(), permits.poll());
        let quitters_task = Arc::clone(&quitter.task);
        permits.race(|p| p.quit(quitter), Permits::give);
        assert!(stayer.task.is_woken());
        quitters_task.is_woken()
    });
}

#[test]
fn a_task_that_has_its_permit_hands_on_the_wake_up_for_another() {
    explore(Exhaustive, || {
        let permits = Permits::new();
        let (first, second) = (permits.poll(), permits.poll());
        // As if its wake-up had gone to a waiter that has left since.
        permits.count.store(1, SeqCst);
        let give_once_it_is_taken = |p: &Permits| {
            let is_taken = !p.is_ready(End::Recv);
            is_taken.then(|| p.give()).is_some()
        };
        let (first, has_given) = permits.race(|p| p.poll_again(first), give_once_it_is_taken);
        assert!(first.ready && second.task.is_woken() == has_given);
    });
}

#[test]
fn two_notifiers_wake_two_tasks() {
    explore(Exhaustive, || {
        let permits = Permits::new();
        let tasks = [permits.poll(), permits.poll()];
        permits.race(Permits::give, Permits::give);
        assert!(tasks.iter().all(|polled| polled.task.is_woken()));
    });
}

#[test]
fn a_notifier_never_counts_on_one_that_has_stalled() {
    explore(Exhaustive, || {
        let permits = Permits::new();
        let task = permits.poll().task;
        let give = move |p: &Permits| {
            p.give();
            assert!(task.is_woken());
        };
        permits.race(give.clone(), give);
    });
}

#[test]
fn a_notifier_that_follows_another_finds_a_waiter_that_has_just_enlisted() {
    explore(OnePreemption, || {
        let permits = Permits::new();
        // The list has to grow for the newcomer, and a notifier has to see that.
        let _older = [permits.poll(), permits.poll()];
        let notifiers = [2, 1].map(|count| permits.spawn(move |p| p.notify(count)));
        let newcomer = permits.poll();
        notifiers.into_iter().for_each(|it| it.join().unwrap());
        permits.notify(3);
        assert!(newcomer.task.is_woken());
    });
}

#[test]
fn a_younger_waiter_that_gets_the_same_slot_does_not_use_up_a_notification() {
    explore(Exhaustive, || {
        let permits = Permits::new();
        let (leaver, stayer) = (permits.poll(), permits.poll());
        let leavers_task = Arc::clone(&leaver.task);
        let replace = |p: &Permits| (p.quit(leaver), p.poll()).1;
        let (newcomer, ()) = permits.race(replace, |p| p.notify(1));
        assert!(leavers_task.is_woken() || stayer.task.is_woken());
        permits.notify(usize::MAX);
        assert!(stayer.task.is_woken() && newcomer.task.is_woken());
        assert_eq!(Arc::strong_count(&leavers_task), 1, "its waker is dropped");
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
            let mut waiter = Waiter::default();
            waiter.prepare_to_sleep(p.side(), Some(&waker), true);
            drop(waker);
            waiter.leave(p.side());
        };
        Permits::new().race(wait_briefly, |p| p.notify(1));
    });
}

#[test]
fn a_wake_up_survives_two_tasks_that_quit_at_once() {
    assert_outcomes(Exhaustive, [true, false], || {
        let permits = Permits::new();
        let (first, second, stayer) = (permits.poll(), permits.poll(), permits.poll());
        permits.give();
        let handed_to = Arc::clone(&second.task);
        permits.race(|p| p.quit(first), |p| p.quit(second));
        assert!(stayer.task.is_woken());
        handed_to.is_woken()
    });
}

#[test]
fn a_stream_that_is_polled_meanwhile_keeps_no_permit_from_a_future() {
    explore(ThreePreemptions, || {
        let permits = Permits::new();
        let (stream, future) = (permits.poll_as(Kind::Stream), permits.poll());
        let poll = |p: &Permits| p.poll_with(stream.task, stream.waiter, Kind::Stream);
        let (stream, ()) = permits.race(poll, Permits::give);
        assert!(stream.ready || future.task.is_woken());
    });
}

#[test]
fn a_task_that_defers_is_never_left_asleep() {
    assert_outcomes(Exhaustive, [true, false], || {
        let permits = Permits::new();
        let owed = permits.poll_again(permits.beaten(Kind::Future));
        permits.give();
        let (newcomer, ()) = permits.race(Permits::poll, |p| p.quit(owed));
        assert!(newcomer.ready || newcomer.task.is_woken());
        newcomer.ready
    });
}

#[test]
fn a_thread_leaves_a_permit_to_an_older_one_that_is_owed_it() {
    explore(TwoPreemptions, || {
        let permits = Permits::new();
        let (mut owed, task) = permits.owed_thread();
        let newcomer = permits.spawn(Permits::block);
        permits.give();
        assert!(task.is_woken() && permits.take());
        // This one's wake-up may come before the older thread has left.
        permits.give();
        owed.leave(permits.side());
        assert!(newcomer.join().unwrap());
    });
}

#[test]
fn a_thread_that_defers_is_woken_when_the_older_one_gives_up() {
    explore(Exhaustive, || {
        let permits = Permits::new();
        let (mut owed, _) = permits.owed_thread();
        permits.give();
        let newcomer = permits.spawn(Permits::block);
        owed.leave(permits.side());
        assert!(newcomer.join().unwrap());
    });
}
