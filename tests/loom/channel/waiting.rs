//! The wait list alone, over a counter that stands for the messages, or the room, in a queue.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::task::{Wake, Waker};

use super::Task;
use crate::channel::wait::{Deadline, End, Kind, Side, WaitList, Waitable, Waiter};
use crate::models::Depth::{Exhaustive, ThreePreemptions};
use crate::models::{assert_outcomes, explore};
use crate::sync::{AtomicUsize, thread};

/// Its receivers wait for a permit. Its senders never do.
struct Permits {
    count: AtomicUsize,
    lists: [WaitList; 2],
}

impl Waitable for Permits {
    fn is_ready(&self, _: End) -> bool {
        self.len() != 0
    }

    fn progress(&self) -> usize {
        0
    }

    fn len(&self) -> usize {
        self.count.load(SeqCst)
    }

    fn limit(&self) -> usize {
        usize::MAX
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
            lists: [WaitList::new(), WaitList::new()],
        })
    }

    /// With its first tier held by waiters that have been woken, so that the next go to a later one.
    fn crowded() -> Arc<Self> {
        let permits = Self::new();
        let _never_leave = [permits.poll(), permits.poll()];
        permits.wake_all();
        permits
    }

    fn side(&self) -> Side<'_> {
        let (lists, end) = (&self.lists, End::Recv);
        Side {
            channel: self,
            lists,
            end,
        }
    }

    fn list(&self) -> &WaitList {
        &self.lists[End::Recv as usize]
    }

    fn give(&self) {
        self.count.fetch_add(1, SeqCst);
        self.list().wake(1).resume();
    }

    fn wake_all(&self) {
        self.list().wake(usize::MAX).resume();
    }

    fn take(&self) -> bool {
        let less = |count: usize| count.checked_sub(1);
        self.count.fetch_update(SeqCst, SeqCst, less).is_ok()
    }

    fn block(&self) -> bool {
        self.side().block(Deadline::Never, &mut || self.take())
    }

    /// Waits as one whose time runs out as soon as it is listed.
    fn time_out(&self) -> bool {
        let mut waiter = Waiter::default();
        waiter.enlist(self.side(), Waker::noop().clone(), Kind::Task);
        let took = waiter.attempt(self.side(), || self.take());
        waiter.abandon(self.side());
        took
    }

    fn poll(&self) -> Polled {
        self.poll_as(Waiter::default())
    }

    fn poll_as(&self, mut waiter: Waiter) -> Polled {
        let (task, waker) = Task::new();
        let ready = waiter
            .poll(self.side(), &waker, false, &mut || self.take())
            .is_ready();
        Polled {
            task,
            waiter,
            ready,
        }
    }

    /// A task that waits in the second slot, so that the next waiter is first in the search.
    fn poll_second(&self) -> Polled {
        let (placeholder, second) = (self.poll(), self.poll());
        self.quit(placeholder);
        second
    }

    fn quit(&self, mut polled: Polled) {
        polled.waiter.abandon(self.side());
    }

    /// A task that has been woken and then beaten to its permit.
    fn overtaken(&self) -> Polled {
        let polled = self.poll();
        self.give();
        assert!(self.take());
        self.poll_as(polled.waiter)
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

const EITHER_TIER: [fn() -> Arc<Permits>; 2] = [Permits::new, Permits::crowded];

#[test]
fn a_thread_going_to_sleep_is_woken() {
    for new in EITHER_TIER {
        assert_outcomes(Exhaustive, [true], move || {
            let permits = new();
            let sleeper = permits.spawn(Permits::block);
            permits.give();
            sleeper.join().unwrap()
        });
    }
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
    for (new, depth) in EITHER_TIER.into_iter().zip([Exhaustive, ThreePreemptions]) {
        assert_outcomes(depth, [true, false], move || {
            let (polled, ()) = new().race(Permits::poll, Permits::give);
            assert!(polled.ready || polled.task.is_woken());
            polled.ready
        });
    }
}

#[test]
fn a_task_polled_again_is_ready_or_woken_through_its_new_waker() {
    assert_outcomes(Exhaustive, [true, false], || {
        let permits = Permits::new();
        let waiter = permits.poll().waiter;
        let (polled, ()) = permits.race(|p| p.poll_as(waiter), Permits::give);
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
fn a_waiter_that_times_out_takes_the_permit_or_leaves_the_wake_up() {
    assert_outcomes(Exhaustive, [true, false], || {
        let permits = Permits::new();
        let stayer = permits.poll_second();
        let (took, ()) = permits.race(Permits::time_out, Permits::give);
        assert!(took || stayer.task.is_woken());
        took
    });
}

#[test]
fn two_wakers_wake_two_tasks() {
    explore(Exhaustive, || {
        let permits = Permits::new();
        let tasks = [permits.poll(), permits.poll()];
        permits.race(Permits::give, Permits::give);
        assert!(tasks.iter().all(|polled| polled.task.is_woken()));
    });
}

#[test]
fn a_waker_never_counts_on_one_that_has_stalled() {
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
fn a_waiter_half_enlisted_does_not_hide_another() {
    explore(ThreePreemptions, || {
        // A later tier keeps a count of its own.
        let permits = Permits::crowded();
        let stayer = permits.poll_second();
        permits.race(Permits::poll, move |p| {
            p.list().wake(1).resume();
            p.list().wake(1).resume();
            assert!(stayer.task.is_woken());
        });
    });
}

#[test]
fn waiters_that_enlist_or_grow_the_list_together_are_all_woken() {
    for new in EITHER_TIER {
        explore(Exhaustive, move || {
            let permits = new();
            let (first, second) = permits.race(Permits::poll, Permits::poll);
            permits.wake_all();
            assert!(first.task.is_woken() && second.task.is_woken());
        });
    }
}

#[test]
fn a_slot_passes_from_one_waiter_to_the_next() {
    explore(Exhaustive, || {
        let permits = Permits::new();
        let (leaver, stayer) = (permits.poll(), permits.poll());
        let leavers_task = Arc::clone(&leaver.task);
        let ((), first) = permits.race(|p| p.quit(leaver), Permits::poll);
        let second = permits.poll();
        permits.wake_all();
        assert!([stayer, first, second].iter().all(|p| p.task.is_woken()));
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
    let wait_briefly = |p: &Permits| {
        let (waker, mut waiter) = (Arc::new(Canary(Default::default())), Waiter::default());
        waiter.enlist(p.side(), waker.into(), Kind::Task);
        waiter.leave(p.side());
    };
    explore(Exhaustive, move || {
        Permits::new().race(wait_briefly, |p| p.list().wake(1).resume());
    });
    // The waker may have seen the slot listed for the waiter before.
    explore(Exhaustive, move || {
        let permits = Permits::new();
        let earlier = permits.poll();
        let replace = move |p: &Permits| (p.quit(earlier), p.poll());
        permits.race(replace, |p| p.list().wake(1).resume());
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
fn a_task_that_holds_back_for_a_senior_is_never_left_asleep() {
    assert_outcomes(Exhaustive, [true, false], || {
        let permits = Permits::new();
        let senior = permits.overtaken();
        permits.give();
        let (newcomer, ()) = permits.race(Permits::poll, |p| p.quit(senior));
        assert!(newcomer.ready || newcomer.task.is_woken());
        newcomer.ready
    });
}

#[test]
fn a_thread_gets_past_a_senior_that_is_never_polled() {
    assert_outcomes(ThreePreemptions, [true], || {
        let permits = Permits::new();
        let _senior = permits.overtaken();
        let sleeper = permits.spawn(Permits::block);
        permits.give();
        sleeper.join().unwrap()
    });
}

#[test]
fn a_permit_that_is_there_for_a_senior_is_left_to_it() {
    assert_outcomes(Exhaustive, [true], || {
        let permits = Permits::new();
        let senior = permits.overtaken();
        permits.give();
        let mut newcomer = Waiter::default();
        let arrive = move |p: &Permits| newcomer.attempt(p.side(), || p.take());
        let (overtook, senior) = permits.race(arrive, |p| p.poll_as(senior.waiter));
        senior.ready && !overtook
    });
}
