//! `ArrayQueue` is linearizable, and frozen threads cost the others no progress and no room.

use std::iter;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use hazq::ArrayQueue;

use crate::history::Event::{self, *};
use crate::interrupter::Interrupter;
use crate::linearizable::assert_linearizable;
use crate::lock_free::assert_lock_free;
use crate::recorder::{Call, Subject, record};
use common::{heap, watchdog};

/// Some of the calls for many become forced pushes, and some questions become `is_full`.
fn calls(queue: &ArrayQueue<u32>) -> impl Subject {
    move |call, events: &mut Vec<Event>| match call {
        Call::Push(value) => events.push(queue.push(value).map_or(Full, |()| Pushed(value))),
        Call::PushMany(values) if values.len() > 2 => {
            let count = queue.push_batch(&mut values.clone().collect());
            events.extend(values.clone().take(count).map(Pushed));
            events.extend((count < values.len()).then_some(Full));
        }
        Call::PushMany(values) => {
            if let Some(oldest) = queue.force_push(values.start) {
                events.extend([Full, Popped(oldest)]);
            }
            events.push(Pushed(values.start));
        }
        Call::Pop => events.push(queue.pop().map_or(Empty, Popped)),
        Call::PopMany(max) => {
            let mut values = Vec::new();
            let count = queue.pop_batch(&mut values, max);
            events.extend(values.into_iter().map(Popped));
            events.extend((count < max).then_some(Empty));
        }
        Call::Len => events.push(Len(queue.len())),
        Call::IsEmpty if fastrand::bool() => events.extend(queue.is_full().then_some(Full)),
        Call::IsEmpty => events.push(IsEmpty(queue.is_empty())),
        Call::HangUp => {}
    }
}

#[test]
fn histories_are_linearizable() {
    assert_linearizable(&[Popped(0), Empty, Full], || {
        let capacity = fastrand::usize(1..=6);
        let queue = ArrayQueue::with_threads(capacity, fastrand::usize(1..=2));
        record(calls(&queue), Some(capacity))
    });
}

/// While every other thread is frozen, the whole capacity must be there to use, in order.
fn go_round<const WORDS: usize>(queue: &ArrayQueue<[usize; WORDS]>) {
    let capacity = queue.capacity();
    while queue.pop().is_some() {}
    for _ in 0..2 {
        let accepted = (0..).take_while(|&id| queue.push([id; WORDS]).is_ok());
        assert_eq!((accepted.count(), queue.len()), (capacity, capacity));
        assert!(iter::from_fn(|| queue.pop()).eq((0..capacity).map(|id| [id; WORDS])));
    }
}

#[test]
fn a_frozen_thread_holds_up_nobody() {
    let (queue, item) = (ArrayQueue::with_threads(2, 1), [usize::MAX; 8]);
    assert_lock_free(
        |victim| {
            for _ in 0..2 {
                let _ = victim.during("push", || queue.push(item));
            }
            victim.during("force_push", || queue.force_push(item));
            victim.during("len", || queue.len());
            while victim.during("pop", || queue.pop()).is_some() {}
        },
        || assert_eq!(heap::calls_during(|| go_round(&queue)), 0),
    );
}

/// Freezes `victims` threads at once, most of them halfway through copying an item. Returns how
/// often another thread then calls the allocator, to use the whole of a new queue.
fn allocations_beside_frozen(victims: usize) -> usize {
    struct Thaw<'a>(&'a AtomicBool);

    impl Drop for Thaw<'_> {
        fn drop(&mut self) {
            self.0.store(true, SeqCst);
        }
    }

    let queue = ArrayQueue::<[usize; 2048]>::new(3);
    let (frozen, thawed) = (AtomicUsize::new(0), AtomicBool::new(false));
    let stay_frozen = || {
        frozen.fetch_add(1, SeqCst);
        while !thawed.load(SeqCst) {
            thread::sleep(Duration::from_millis(1));
        }
    };
    let victim = || {
        Interrupter::run(&stay_frozen, |interrupter| {
            let mut batch = Vec::with_capacity(1);
            while !thawed.load(SeqCst) {
                batch.resize(1, [0; 2048]);
                interrupter.during(|| queue.push_batch(&mut batch));
                queue.pop();
            }
        });
    };
    thread::scope(|threads| {
        let _thaw = Thaw(&thawed);
        for started in 1..=victims {
            threads.spawn(victim);
            while frozen.load(SeqCst) < started {
                thread::sleep(Duration::from_micros(50));
            }
        }
        heap::calls_during(|| go_round(&queue))
    })
}

#[test]
fn eight_frozen_threads_cause_no_allocation() {
    let _watchdog = watchdog();
    (0..50).for_each(|_| assert_eq!(allocations_beside_frozen(8), 0));
}
